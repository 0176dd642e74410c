package protocol

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Request is what someone asks of a cluster.
type Request struct {
	Cluster   string            `json:"cluster"`
	Operation cluster.Operation `json:"operation"`
	// Desired and Credentials name blobs. They are apart because sealing the same secret twice
	// gives different bytes, and the same spec must give the same plan.
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	cluster.Filter
	Flags
	// Detail says, for people, what a task or state operation does.
	Detail     string     `json:"detail,omitempty"`
	Correction Correction `json:"correction,omitzero"`
	changeset.Options
	// Identity is an age key for the backup to restore.
	Identity seal.Sealed `json:"identity,omitempty"`
	// Approved names the stored preview that someone has agreed to. With Exact, the run does just that, or nothing.
	Approved digest.Digest `json:"approved,omitempty"`
	Exact    bool          `json:"exact,omitempty"`
	// ExpectedDesired, if set, is the plan that must still be the cluster's.
	ExpectedDesired digest.Digest `json:"extends,omitempty"`
	RequestedBy     string        `json:"requested_by"`
}

// Flags change how a run treats every server.
type Flags struct {
	// Force makes an apply take over hosts with another state's marker, and a delete run for unrecorded tasks.
	Force bool `json:"force,omitempty"`
	// Keep leaves work folders on the hosts. Debug traces shell scripts.
	Keep  bool `json:"keep,omitempty"`
	Debug bool `json:"debug,omitempty"`
	ConvergeFlags
	NodeAction NodeAction `json:"node_action,omitempty"`
}

// Correction sets a task's state in the ledger or, with no Task, every task's.
type Correction struct {
	Task  string       `json:"task,omitempty"`
	State ledger.State `json:"state"`
}

// Credentials are the secrets that a plan needs.
type Credentials struct {
	Cloud HetznerAccess `json:"cloud,omitzero"`
	// Keys and Secrets go by the names that the plan has for them.
	Keys    map[string]LoginKey    `json:"keys,omitempty"`
	Secrets map[string]seal.Sealed `json:"secrets,omitempty"`
	// Manifests names the blob with the sealed manifests and releases.
	Manifests digest.Digest `json:"delivery,omitempty"`
}

// HetznerAccess is access to one Hetzner project.
type HetznerAccess struct {
	Endpoint string        `json:"endpoint,omitempty"`
	Token    seal.Sealed   `json:"token,omitempty"`
	Timeout  text.Duration `json:"timeout,omitempty"`
}

// RetryTimeout is how long to keep trying while the API does not answer.
func (c HetznerAccess) RetryTimeout() time.Duration {
	return cmp.Or(time.Duration(c.Timeout), 5*time.Minute)
}

// LoginKey is an SSH key. With no private half it is in the worker's agent; with neither, any key there will do.
type LoginKey struct {
	Public      hostkey.Key `json:"public,omitempty"`
	Private     seal.Sealed `json:"private,omitempty"`
	Certificate hostkey.Key `json:"certificate,omitempty"`
	// OrAgent offers the agent's keys after this one, as OpenSSH does after an IdentityFile.
	OrAgent bool `json:"or_agent,omitempty"`
}

// RunInput starts a Run workflow. Only the workflow itself sets Progress, when it continues as new.
type RunInput struct {
	Request
	Progress *RunProgress `json:"progress,omitempty"`
}

// Phase is the part of its work that a run is in.
type Phase string

// The phases of a run, in order.
const (
	PhaseAdmission Phase = "admission"
	PhasePreflight Phase = "preflight"
	PhaseApproval  Phase = "approval"
	PhaseResources Phase = "resources"
	PhaseServers   Phase = "servers"
	PhaseScaleDown Phase = "scale-down"
	PhaseRemovals  Phase = "removals"
	PhaseCleanUp   Phase = "clean-up"
	PhaseEnded     Phase = "ended"
)

// Directs reports whether other workflows are at work in this phase, and are told of commands.
func (p Phase) Directs() bool {
	return p == PhaseServers || p == PhaseConvergence || p == PhaseScaleDown
}

// BeforeServerWork reports whether no server has had its part yet.
func (p Phase) BeforeServerWork() bool {
	return slices.Contains([]Phase{PhaseAdmission, PhasePreflight, PhaseApproval, PhaseResources}, p)
}

// RunProgress is everything that a run knows.
type RunProgress struct {
	RunResult
	Phase      Phase           `json:"phase"`
	WaitingFor string          `json:"waiting_for,omitempty"`
	Owner      ownership.Owner `json:"owner"`
	HashKey    seal.Sealed     `json:"hash_key,omitempty"`
	Control    Control         `json:"control"`
	// Mark is set once the run has left it.
	Mark ownership.Mark `json:"mark,omitempty"`
	// ControlSent is the Seq of the last Control that the servers have been sent.
	ControlSent int `json:"control_sent"`
	Scope
	PlanSummary PlanSummary `json:"outline,omitzero"`
	// GatesDue is true from a change to a node until the gates have passed again.
	GatesDue bool `json:"gates_due,omitempty"`
	// Step counts the preview's steps that have been taken. Faults says why some of its removals failed.
	Step          int      `json:"step,omitempty"`
	RemovalErrors []string `json:"faults,omitempty"`
	// Servers are known by index, in the plan or else in the roster.
	Assigned       int                `json:"assigned"`
	Finished       dag.Set            `json:"finished,omitempty"`
	Removed        dag.Set            `json:"removed,omitempty"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	UnsentResults  dag.BarrierResults `json:"unsent,omitempty"`
	Rollout        rollout.State      `json:"rollout,omitzero"`
}

// Scope is what a request comes to, given the cluster's state.
type Scope struct {
	// ServerCount is the plan's or else the roster's. RosterCount includes those that have left the spec.
	ServerCount int                  `json:"server_count"`
	RosterCount int                  `json:"roster_count,omitempty"`
	Selected    dag.Set              `json:"selected,omitempty"`
	Tallies     []dag.BarrierCounter `json:"tallies,omitempty"`
	// Publishes is true if the run has business with the publisher.
	Publishes bool `json:"publishes,omitempty"`
	// GuardsRollout is true if the run looks at earlier failures and at health before each batch.
	GuardsRollout bool `json:"guards_rollout,omitempty"`
	// EmitsRunEvents and AnnouncesTasks are true if a sink wants to hear of the run, and of its tasks.
	EmitsRunEvents  bool `json:"announces,omitempty"`
	EmitsTaskEvents bool `json:"announces_tasks,omitempty"`
	// Drain is set if the cluster has a Kubernetes API, and the run does not take all of it away.
	Drain *desired.Drain `json:"drain,omitempty"`
	// Cloud is set if the run needs Hetzner.
	Cloud HetznerAccess `json:"cloud,omitzero"`
}

// RunResult is what a Run workflow returns, or carries in the details of its failure.
type RunResult struct {
	cluster.Run
	// Failures has the first few; each server's own status has the rest.
	Failures []ServerFailure `json:"failures,omitempty"`
	// Notes says what was first done about shared resources.
	Notes       []string       `json:"notes,omitempty"`
	Publication publish.Report `json:"publication,omitzero"`
	// Leftovers is set by a destroy, and Unknown by an adoption or a recovery.
	Leftovers *changeset.Leftovers `json:"remains,omitempty"`
	Unknown   []string             `json:"unknown,omitempty"`
	// Convergence is nil if the run has not waited for Kubernetes.
	Convergence *converge.Report `json:"convergence,omitempty"`
	// Deployment is nil if the run has had nothing to do with manifests or releases.
	Deployment *manifests.Report `json:"delivery,omitempty"`
}

// ServerFailure is a server that did not get where it should.
type ServerFailure struct {
	Server string `json:"server"`
	Reason string `json:"reason"`
}

// ServerReport is a server's message to its run.
type ServerReport struct {
	Nonce          string          `json:"nonce"`
	Server         int             `json:"server"`
	Name           string          `json:"name"`
	BarrierReports []BarrierReport `json:"feeds,omitempty"`
	// RolloutMember is set by a server that is in service and has changes to make. It may give its
	// turn back, having failed in it or not, and ask for a turn, in that order.
	RolloutMember *rollout.Member `json:"rolls,omitempty"`
	ReleasesSlot  bool            `json:"gives_turn,omitempty"`
	FailedInSlot  bool            `json:"failed_in_turn,omitempty"`
	WantsSlot     bool            `json:"wants_turn,omitempty"`
	// NodeDisrupted is true if the turn has taken a node down. StopsRollout says why no other should follow, whatever max_failures allows.
	NodeDisrupted bool   `json:"disturbed,omitempty"`
	StopsRollout  string `json:"stops_rollout,omitempty"`
	// Totals is set in the last report; Failure too, if the server did not get where it should.
	Totals  *cluster.Totals `json:"totals,omitempty"`
	Failure string          `json:"failure,omitempty"`
}

// BarrierReport is how a step ended that a barrier counts.
type BarrierReport struct {
	Barrier int        `json:"barrier"`
	Status  dag.Status `json:"status"`
}

// Title is the request as it is typed.
func (r Request) Title() string { return cluster.Run{Operation: r.Operation, Detail: r.Detail}.Title() }

// WorksWithoutState reports whether the request makes sense for a cluster that is new, or has been destroyed.
func (r Request) WorksWithoutState() bool {
	return r.Operation.CarriesDesired() || r.Operation == cluster.PruneImages || r.Operation == cluster.List ||
		r.Operation == cluster.Destroy && (r.DeleteVolumes || r.DeleteImages)
}
