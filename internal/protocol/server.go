package protocol

import (
	"path"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/rollout"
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
	// Host and the keys are from the last apply, and outlive the server's place in the spec.
	Host plan.Host `json:"host,omitzero"`
	Keys LoginKeys `json:"keys,omitzero"`
	Machine
	ledger.Ledger
	Job *Job `json:"job,omitempty"`
	// Removed is true once the server has been destroyed, or has handed its state to a new name.
	Removed bool `json:"removed,omitempty"`
}

// LoginKeys are the keys for a host and for its bastion.
type LoginKeys struct {
	Host    LoginKey `json:"host,omitzero"`
	Bastion LoginKey `json:"bastion,omitzero"`
}

// KeysFor picks a host's keys from the credentials.
func (c Credentials) KeysFor(host plan.Host) LoginKeys {
	keys := LoginKeys{Host: c.Keys[host.SSH.Key]}
	if bastion := host.SSH.Bastion; bastion != nil {
		keys.Bastion = c.Keys[bastion.Key]
	}
	return keys
}

// BastionPin is the key that a bastion had on first contact.
type BastionPin struct {
	Address string      `json:"address"`
	Port    int         `json:"port"`
	Key     hostkey.Key `json:"key"`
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
	Dir     string     `json:"dir,omitempty"`
	Bastion BastionPin `json:"bastion,omitzero"`
	// HasTeamKeys is true while Slipway keeps a block in the user's authorized_keys.
	HasTeamKeys bool `json:"has_team_keys,omitempty"`
	// InService is true once all the server's tasks have been completed. From then on, changes to it roll.
	InService bool `json:"in_service,omitempty"`
}

// BootKey is a host key that travels in user data, where it cannot be kept secret for long.
type BootKey struct {
	Public  hostkey.Key `json:"public"`
	Private seal.Sealed `json:"private"`
}

// WantedDir is where the spec puts Slipway's files on the host.
func (s *ServerState) WantedDir() string { return path.Join(s.Host.SSH.Folder(), s.Cluster, s.Name) }

// Adopt takes on what a plan says of the host.
func (s *ServerState) Adopt(host plan.Host, keys LoginKeys) {
	if s.Host, s.Keys = host, keys; host.Hetzner == nil {
		s.PublicIP, s.PrivateIP = host.Address, host.PrivateAddress
	}
}

// Target returns how to reach the host.
func (s *ServerState) Target() Target {
	settings := s.Host.SSH
	target := Target{Hop: newHop(s.PublicIP, settings.Login, s.Keys.Host, s.HostKey), Sudo: settings.Sudo, Dir: s.Dir}
	if settings.PrivateIP {
		target.Address = s.PrivateIP
	}
	if bastion := settings.Bastion; bastion != nil {
		var pin hostkey.Key
		if s.Bastion.Address == bastion.Address && s.Bastion.Port == bastion.Port {
			pin = s.Bastion.Key
		}
		target.Via = new(newHop(bastion.Address, bastion.Login, s.Keys.Bastion, pin))
	}
	return target
}

func newHop(address string, login plan.Login, key LoginKey, pin hostkey.Key) Hop {
	return Hop{Address: address, Port: login.Port, User: login.User, Key: key, Trust: login.Trust.OrPinned(pin)}
}

// TargetOf returns where an attempt runs: on the host or, in a folder of its own, on the worker.
func (s *ServerState) TargetOf(local bool) Target {
	if local {
		return Target{Local: true, Dir: path.Join(s.Cluster, s.Name)}
	}
	return s.Target()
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
	Credentials digest.Digest     `json:"credentials,omitempty"`
	HashKey     seal.Sealed       `json:"hash_key,omitempty"`
	Correction  Correction        `json:"correction,omitzero"`
	Flags
}

// Assignment is a server's part in a run.
type Assignment struct {
	Run   RunRef `json:"run"`
	Index int    `json:"index"`
	// LeftOut servers only say what their ledger holds, for the sake of those that depend on them.
	LeftOut bool       `json:"left_out,omitempty"`
	Host    *plan.Host `json:"host,omitempty"`
	Keys    LoginKeys  `json:"keys,omitzero"`
	Cloud   Cloud      `json:"cloud,omitzero"`
	// CloudKey is the login key at Hetzner.
	CloudKey CloudKey   `json:"cloud_key,omitzero"`
	Steps    []dag.Step `json:"steps,omitempty"`
	// AddressFeeds lists the barriers that wait for this server's address.
	AddressFeeds []int `json:"address_feeds,omitempty"`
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
	// Batch, if set, says that it is the server's turn in that batch of the rollout.
	Batch int `json:"batch,omitempty"`
}

// Effort is what a job does about one step.
type Effort struct {
	// Op is empty while that depends on the step's inputs.
	Op       op.Op `json:"op,omitempty"`
	Failures int   `json:"failures,omitempty"`
	// Reason says why the step failed or is blocked, where no attempt does.
	Reason string `json:"reason,omitempty"`
}

// Turn is a server's part in a rollout.
type Turn struct {
	Member *rollout.Member `json:"member,omitempty"`
	Wanted bool            `json:"wanted,omitempty"`
	Held   bool            `json:"held,omitempty"`
	// Batch is the last one that the server was in.
	Batch int `json:"batch,omitempty"`
	// These are true while the run has yet to be told.
	ToJoin bool `json:"to_join,omitempty"`
	ToAsk  bool `json:"to_ask,omitempty"`
	ToGive bool `json:"to_give,omitempty"`
}

// Job is an assignment and how far it has got.
type Job struct {
	Assignment
	// Statuses, Efforts and Fed run parallel to Steps.
	Statuses []dag.Status `json:"statuses,omitempty"`
	Efforts  []Effort     `json:"efforts,omitempty"`
	Fed      dag.Set      `json:"fed,omitempty"`
	// Address is how the wait for an address ended, until the run has been told.
	Address dag.Status `json:"address,omitempty"`
	Turn    Turn       `json:"turn,omitzero"`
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
	for i, status := range j.Statuses {
		if j.Steps[i].Operation != "" {
			totals.Count(status)
		}
	}
	if totals.Servers = 1; j.Created {
		totals.Created = 1
	}
	if j.Error != "" || totals.Failed+totals.Blocked+totals.Unknown+totals.NotRun > 0 {
		totals.FailedServers = 1
	} else if j.Run.Operation == cluster.Destroy {
		totals.Removed = 1
	}
	return totals
}
