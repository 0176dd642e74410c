package protocol

import (
	"path"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/seal"
)

// ProviderState is what was last seen of a machine.
type ProviderState string

// The provider states.
const (
	ProviderRunning ProviderState = "running"
	ProviderOff     ProviderState = "off"
	ProviderAbsent  ProviderState = "absent"
	ProviderUnknown ProviderState = "unknown"
)

// ServerState is everything that a Server workflow holds.
type ServerState struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	// Host and Key are from the last apply, and outlive the server's place in the spec.
	Host plan.Host `json:"host"`
	Key  LoginKey  `json:"key,omitzero"`
	Machine
	ledger.Ledger
	Job *Job `json:"job,omitempty"`
	// Removed is true once the server has been destroyed, or has handed its state to a new name.
	Removed bool `json:"removed,omitempty"`
}

// Machine is what is known of one physical or virtual machine. All of it goes when the machine
// does, which is what ties a pinned host key to a server ID and not to an address.
type Machine struct {
	ProviderState ProviderState `json:"provider_state"`
	ProviderID    int64         `json:"provider_id,omitempty"`
	// CloudName is set before the order goes out, so that a server can be found though the reply never came.
	CloudName   string            `json:"cloud_name,omitempty"`
	CloudLabels map[string]string `json:"cloud_labels,omitempty"`
	PublicIP    string            `json:"public_ip,omitempty"`
	PrivateIP   string            `json:"private_ip,omitempty"`
	HostKey     hostkey.Key       `json:"host_key,omitempty"`
	// BootKey is the throwaway host key, until the host is seen to have stopped using it.
	BootKey *BootKey `json:"boot_key,omitempty"`
	// Dir is where Slipway's files are on the host.
	Dir string `json:"dir,omitempty"`
}

// BootKey is a host key that travels in user data, where it cannot be kept secret for long.
type BootKey struct {
	Public  hostkey.Key `json:"public"`
	Private seal.Sealed `json:"private"`
}

// WantedDir is where the spec puts Slipway's files on the host.
func (s *ServerState) WantedDir() string { return path.Join(s.Host.SSH.WorkDir, s.Cluster, s.Name) }

// Target returns how to reach the host.
func (s *ServerState) Target() Target {
	return Target{
		Address: s.PublicIP, Port: s.Host.SSH.Port, User: s.Host.SSH.User, Key: s.Key,
		Trust: s.Host.SSH.Trust.OrPinned(s.HostKey), Dir: s.Dir,
	}
}

// StatusFilter is the optional argument of a Server's status query.
type StatusFilter struct {
	// EventsAfter leaves out the events up to this Seq.
	EventsAfter int `json:"events_after"`
}

// RunRef is what a server needs to know of its run.
type RunRef struct {
	Owner       ownership.Owner   `json:"owner"`
	WorkflowID  string            `json:"workflow_id"`
	Number      int               `json:"number"`
	Nonce       string            `json:"nonce"`
	Operation   cluster.Operation `json:"operation"`
	Plan        digest.Digest     `json:"plan,omitempty"`
	RequestedBy string            `json:"requested_by"`
	Force       bool              `json:"force,omitempty"`
}

// Assignment is a server's part in a run.
type Assignment struct {
	Run   RunRef `json:"run"`
	Index int    `json:"index"`
	// LeftOut servers only say what their ledger holds, for the sake of those that depend on them.
	LeftOut bool       `json:"left_out,omitempty"`
	Host    *plan.Host `json:"host,omitempty"`
	Key     LoginKey   `json:"key,omitzero"`
	Cloud   Cloud      `json:"cloud,omitzero"`
	// CloudKey is the login key at Hetzner.
	CloudKey CloudKey   `json:"cloud_key,omitzero"`
	Steps    []dag.Step `json:"steps,omitempty"`
	// Barriers names those that the steps await.
	Barriers map[int]string `json:"barriers,omitempty"`
	Control  Control        `json:"control"`
	Verdicts dag.Verdicts   `json:"verdicts,omitempty"`
}

// News tells a server of commands and verdicts that came after its assignment.
type News struct {
	Nonce    string       `json:"nonce"`
	Control  Control      `json:"control"`
	Verdicts dag.Verdicts `json:"verdicts,omitempty"`
}

// Job is an assignment and how far it has got.
type Job struct {
	Assignment
	// Statuses, Failures and Fed run parallel to Steps.
	Statuses []dag.Status `json:"statuses,omitempty"`
	Failures []int        `json:"failures,omitempty"`
	Fed      dag.Set      `json:"fed,omitempty"`
	// Prepared is true once the host has been reached, and only steps are left.
	Prepared bool `json:"prepared,omitempty"`
	Created  bool `json:"created,omitempty"`
	// Stopped says why no more steps will start.
	Stopped    string   `json:"stopped,omitempty"`
	Error      string   `json:"error,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	WaitingFor string   `json:"waiting_for,omitempty"`
	Done       bool     `json:"done,omitempty"`
	Reported   bool     `json:"reported,omitempty"`
}

// Totals counts what the job has done.
func (j *Job) Totals() cluster.Totals {
	var totals cluster.Totals
	if j.LeftOut {
		return totals
	}
	for _, status := range j.Statuses {
		totals.Count(status)
	}
	if totals.Servers = 1; j.Created {
		totals.Created = 1
	}
	if j.Error != "" || totals.Completed+totals.Skipped < len(j.Steps) {
		totals.FailedServers = 1
	} else if j.Run.Operation == cluster.Destroy {
		totals.Removed = 1
	}
	return totals
}
