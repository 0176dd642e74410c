package desired

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
)

// DefaultBatchPercent is how much of a pool changes at once, unless the spec says otherwise.
const DefaultBatchPercent = 25

// Task is one or two task folders with their settings.
type Task struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	dag.Work
	dag.Policy
	// Parts run in order, each only if the one before has succeeded.
	Parts   []Part   `json:"parts"`
	Params  []Param  `json:"params,omitempty"`
	Uploads []Upload `json:"uploads,omitempty"`
	// Fetch lists files to bring back from the host.
	Fetch []string `json:"fetch,omitempty"`
	// RebootTimeout is set for a task that reboots its host.
	RebootTimeout text.Duration `json:"reboot_timeout,omitempty"`
	Probe         TaskProbe     `json:"probe,omitzero"`
	// UsesServers is true if a template may look at the cluster's other servers.
	UsesServers bool `json:"uses_servers,omitempty"`
	// UsesNodeConfig is true if a file names the variable with the node's configuration.
	UsesNodeConfig bool     `json:"uses_node_config,omitempty"`
	Guard          Guard    `json:"guard,omitzero"`
	After          []string `json:"after,omitempty"`
	Awaits         []int    `json:"awaits,omitempty"`
}

// Part is a stored folder.
type Part struct {
	Archive digest.Digest `json:"files"`
	// Folder is where it came from, for messages.
	Folder string  `json:"folder"`
	Ops    []op.Op `json:"ops"`
	// HasRollback is true if the folder has a rollback.sh.
	HasRollback bool `json:"rollback,omitempty"`
	// SecretFiles are left out of Files.
	SecretFiles []SecretFile `json:"secret_files,omitempty"`
}

// SecretFile is a file in a task's folder that is also one of its secret parameters.
// The worker makes it again from the sealed value, since a script may read it.
type SecretFile struct {
	Name  string `json:"name"`
	Mode  int64  `json:"mode"`
	Param string `json:"param"`
	// LineEnding is the line break that the value of a file of one line has lost.
	LineEnding string `json:"ending,omitempty"`
}

// HasScript reports whether any part has a script for the operation.
func (t *Task) HasScript(operation op.Op) bool {
	return slices.ContainsFunc(t.Parts, func(part Part) bool { return slices.Contains(part.Ops, operation) })
}

// Param is one parameter: a value, a secret or another task's output.
type Param struct {
	// Name is as typed. The variable's is upper-cased.
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Structured is true if Value is JSON, which templates get as a list, a map or a boolean.
	Structured bool `json:"structured,omitempty"`
	// Secret names a sealed value among the credentials.
	Secret string     `json:"secret,omitempty"`
	Output *OutputRef `json:"output,omitempty"`
}

// OutputRef points at an output. An empty Server is the one that asks.
type OutputRef struct {
	Server string `json:"server,omitempty"`
	Task   string `json:"task"`
	Name   string `json:"name"`
}

func (o OutputRef) String() string { return o.Task + "." + o.Name }

// Upload is a file that goes from the worker to the host.
type Upload struct {
	Source string `json:"source"`
	Dest   string `json:"dest"`
	Mode   string `json:"mode"`
}

// Guard is what follows an install or an update.
type Guard struct {
	// HealthCheck is a program and its arguments.
	HealthCheck   []string      `json:"health_check,omitempty"`
	HealthTimeout text.Duration `json:"health_timeout,omitempty"`
	// RollbackOnFailure is true if a failed script or check is rolled back.
	RollbackOnFailure bool `json:"rollback_on_failure,omitempty"`
	// ConfirmTimeout, if set, is how long the host waits for a new connection before it rolls back.
	ConfirmTimeout text.Duration `json:"confirm_timeout,omitempty"`
}

// IsZero reports whether nothing follows the script.
func (g Guard) IsZero() bool {
	return len(g.HealthCheck) == 0 && !g.RollbackOnFailure && g.ConfirmTimeout == 0
}
