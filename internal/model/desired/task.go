package desired

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// DefaultBatchPercent is the share of a pool that is changed at once, unless the spec says otherwise.
const DefaultBatchPercent = 25

// Task is one or two folders of scripts, with their settings.
type Task struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	dag.Work
	dag.Policy
	// Parts run in order, each only if the one before it has succeeded.
	Parts   []Part   `json:"parts"`
	Params  []Param  `json:"params,omitempty"`
	Uploads []Upload `json:"uploads,omitempty"`
	// Fetch lists the files to download from the host.
	Fetch []string `json:"fetch,omitempty"`
	// RebootTimeout is set only for a task that reboots its host.
	RebootTimeout text.Duration `json:"reboot_timeout,omitempty"`
	Probe         TaskProbe     `json:"probe,omitzero"`
	// UsesServers is true if one of the task's templates may read the list of the cluster's servers.
	UsesServers bool `json:"uses_servers,omitempty"`
	// UsesNodeConfig is true if one of the task's files names the variable that holds the node's configuration.
	UsesNodeConfig bool  `json:"uses_node_config,omitempty"`
	Guard          Guard `json:"guard,omitzero"`
	// After names the tasks on the same server that this one depends on.
	After []string `json:"after,omitempty"`
	// Awaits holds its dependencies on other servers, as indexes into Cluster.Barriers.
	Awaits []int `json:"awaits,omitempty"`
}

// HasScript reports whether any part has a script for the operation.
func (t *Task) HasScript(operation op.Op) bool {
	return slices.ContainsFunc(t.Parts, func(part Part) bool { return slices.Contains(part.Ops, operation) })
}

// UsesFolder reports whether the path of one of the task's folders ends with these elements. That is so for a recipe,
// for its ejected copy, and under any name that the task has.
func (t *Task) UsesFolder(end string) bool {
	return slices.ContainsFunc(t.Parts, func(part Part) bool {
		return strings.HasSuffix("/"+taskdir.NormalizeName(part.Folder), "/"+taskdir.NormalizeName(end))
	})
}

// Param returns the parameter that has a name in any case, or the zero value.
func (t *Task) Param(name string) Param {
	for _, param := range t.Params {
		if strings.EqualFold(param.Name, name) {
			return param
		}
	}
	return Param{}
}

// Part is one folder of a task: the shared one from the library, or the server's own.
type Part struct {
	// Archive is the digest under which the folder's files are stored.
	Archive digest.Digest `json:"files"`
	// Folder is the path that messages show.
	Folder string `json:"folder"`
	// Ops are the operations for which the folder has a script.
	Ops []op.Op `json:"ops"`
	// HasRollback is true if the folder has a rollback.sh.
	HasRollback bool `json:"rollback,omitempty"`
	// SecretFiles are in the folder, but have been left out of the archive.
	SecretFiles []SecretFile `json:"secret_files,omitempty"`
}

// SecretFile is a file in a task's folder that is also the source of one of the task's secret parameters.
// A script may read it, so the worker recreates it from the parameter's sealed value.
type SecretFile struct {
	Name  string `json:"name"`
	Mode  int64  `json:"mode"`
	Param string `json:"param"`
	// LineEnding is what was trimmed from a file of one line to get the parameter's value.
	LineEnding string `json:"ending,omitempty"`
}

// Param is one parameter of a task. It is a literal value, a secret or the output of another task.
type Param struct {
	// Name is spelled as in the spec. The environment variable has it in upper case.
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Structured is true if Value is JSON, which templates receive as a list, a map or a boolean.
	Structured bool `json:"structured,omitempty"`
	// Secret names a sealed value in the run's credentials.
	Secret string     `json:"secret,omitempty"`
	Output *OutputRef `json:"output,omitempty"`
}

// IsReference reports whether the value is a secret or an output, and so is not known until the task runs.
func (p Param) IsReference() bool { return p.Secret != "" || p.Output != nil }

// OutputRef refers to an output of a task.
type OutputRef struct {
	// Server is empty for the server on which the reading task runs.
	Server string `json:"server,omitempty"`
	Task   string `json:"task"`
	Name   string `json:"name"`
}

// String returns TASK.NAME, as the spec writes it.
func (o OutputRef) String() string { return o.Task + "." + o.Name }

// Upload is a file that is copied from the worker to the host.
type Upload struct {
	Source string `json:"source"`
	Dest   string `json:"dest"`
	Mode   string `json:"mode"`
}

// Guard says how an install or an update is verified, and whether it is rolled back.
type Guard struct {
	// HealthCheck is a program and its arguments.
	HealthCheck   []string      `json:"health_check,omitempty"`
	HealthTimeout text.Duration `json:"health_timeout,omitempty"`
	// RollbackOnFailure is true if rollback.sh runs when the script or the health check fails.
	RollbackOnFailure bool `json:"rollback_on_failure,omitempty"`
	// ConfirmTimeout, if set, is how long the host waits for a new SSH connection before it rolls back by itself.
	ConfirmTimeout text.Duration `json:"confirm_timeout,omitempty"`
}

// IsZero reports whether the task has neither a health check nor a rollback.
func (g Guard) IsZero() bool {
	return len(g.HealthCheck) == 0 && !g.RollbackOnFailure && g.ConfirmTimeout == 0
}

// TaskProbe says how a sync checks that a task is ready. It is zero for a task that cannot be checked.
type TaskProbe struct {
	// Workload is checked in preference to probe.sh if the cluster has a kubeconfig.
	Workload Object `json:"workload,omitzero"`
	// ScriptTimeout is set only if the task has a probe.sh.
	ScriptTimeout text.Duration `json:"script_timeout,omitempty"`
}
