package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/dag"
)

const maxRuns = 100

// Operation is what a run does.
type Operation string

// The operations.
const (
	Apply   Operation = "apply"
	Destroy Operation = "destroy"
	// Task runs operations on tasks, on servers that exist. Correct changes only their ledgers.
	Task          Operation = "task"
	CorrectLedger Operation = "state"
	// Adopt takes over servers of no cluster's; Recover, those of this one after its state was lost.
	Adopt   Operation = "adopt"
	Recover Operation = "recover"
	// BuildImage makes a golden image, and Prune deletes old ones.
	BuildImage  Operation = "build"
	PruneImages Operation = "prune"
	// MoveFloatingIP assigns or unassigns a floating IP.
	MoveFloatingIP Operation = "fip"
	// Node cordons, drains or reboots servers. Restore puts a backup in the place of etcd's data.
	Node    Operation = "node"
	Restore Operation = "restore"
	// List is never run. Its preview has the cluster's images and floating IPs.
	List Operation = "list"
)

// WorksFromDesired reports whether the operation works from a plan. The others work from the roster.
func (o Operation) WorksFromDesired() bool {
	return slices.Contains([]Operation{Apply, Task, Adopt, Recover, BuildImage}, o)
}

// HasChangeSet reports whether the operation's work is worked out, and can be shown, before it starts.
func (o Operation) HasChangeSet() bool {
	return slices.Contains([]Operation{Apply, Destroy, Adopt, Recover, BuildImage, PruneImages, MoveFloatingIP, Restore}, o)
}

// RunState is how a run stands or ended.
type RunState string

// The states of a run.
const (
	Running   RunState = "running"
	Paused    RunState = "paused"
	Succeeded RunState = "succeeded"
	Failed    RunState = "failed"
	Cancelled RunState = "cancelled"
	// Terminated is a run whose workflow was ended from outside.
	Terminated RunState = "terminated"
)

// Run is the cluster's record of one run.
type Run struct {
	Number     int    `json:"run"`
	WorkflowID string `json:"workflow_id"`
	// Nonce is unique to the run, even where a workflow ID or a number comes round again.
	Nonce     string    `json:"nonce"`
	Operation Operation `json:"operation"`
	// Detail says which operation on which task.
	Detail      string        `json:"detail,omitempty"`
	Desired     digest.Digest `json:"plan,omitempty"`
	RequestedBy string        `json:"requested_by"`
	// ChangeSet names what was shown, and Changes has the start of that.
	ChangeSet     digest.Digest `json:"preview,omitempty"`
	ChangeSummary string        `json:"changes,omitempty"`
	// ApprovedBy is set if someone has agreed to the preview.
	ApprovedBy string    `json:"approved_by,omitempty"`
	State      RunState  `json:"state"`
	StartedAt  time.Time `json:"started_at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	Totals     Totals    `json:"totals"`
	Error      string    `json:"error,omitempty"`
}

// Title is the run's operation as it is typed.
func (r Run) Title() string { return strings.TrimSpace(string(r.Operation) + " " + r.Detail) }

// Totals counts what a run did.
type Totals struct {
	Servers       int `json:"servers"`
	FailedServers int `json:"failed_servers"`
	Created       int `json:"created"`
	Removed       int `json:"removed"`
	Completed     int `json:"completed"`
	Skipped       int `json:"skipped"`
	Outdated      int `json:"outdated"`
	Failed        int `json:"failed"`
	Blocked       int `json:"blocked"`
	Unknown       int `json:"unknown"`
	NotRun        int `json:"not_run"`
}

// Add sums two counts.
func (t *Totals) Add(more Totals) {
	*t = Totals{
		Servers: t.Servers + more.Servers, FailedServers: t.FailedServers + more.FailedServers,
		Created: t.Created + more.Created, Removed: t.Removed + more.Removed,
		Completed: t.Completed + more.Completed, Skipped: t.Skipped + more.Skipped, Outdated: t.Outdated + more.Outdated, Failed: t.Failed + more.Failed,
		Blocked: t.Blocked + more.Blocked, Unknown: t.Unknown + more.Unknown, NotRun: t.NotRun + more.NotRun,
	}
}

// Count adds one step by its status.
func (t *Totals) Count(status dag.Status) {
	switch status {
	case dag.Completed:
		t.Completed++
	case dag.Skipped:
		t.Skipped++
	case dag.Outdated:
		t.Outdated++
	case dag.Failed:
		t.Failed++
	case dag.Blocked:
		t.Blocked++
	case dag.Unknown:
		t.Unknown++
	default:
		t.NotRun++
	}
}

// ActiveRun returns the run that holds the cluster, or nil.
func (s *State) ActiveRun() *Run {
	n := len(s.Runs)
	if n > 0 && s.Runs[n-1].EndedAt.IsZero() {
		return &s.Runs[n-1]
	}
	return nil
}

// NextRunNumber returns the lowest number that a new run can have.
func (s *State) NextRunNumber() int {
	n := len(s.Runs)
	if n > 0 {
		return s.Runs[n-1].Number + 1
	}
	return 1
}

// Admit gives the cluster to the candidate if it is free, or held by the run with the nonce
// deadHolder. It returns whichever run holds the cluster then. Asking twice is harmless.
func (s *State) Admit(candidate Run, deadHolder string, now time.Time) Run {
	active := s.ActiveRun()
	if active != nil {
		if active.Nonce != deadHolder {
			return *active
		}
		active.State, active.EndedAt = Terminated, now
	}
	candidate.Number, candidate.State = max(candidate.Number, s.NextRunNumber()), Running
	s.Runs = append(s.Runs[max(0, len(s.Runs)+1-maxRuns):], candidate)
	return candidate
}

// Change is what the active run asks the cluster to record. Each part is optional, and can be repeated.
type Change struct {
	Nonce   string          `json:"nonce"`
	Applied *Applied        `json:"applied,omitempty"`
	Project *HetznerProject `json:"project,omitempty"`
	// Resources replaces the shared resources. Recovered replaces the owner.
	Resources  *Resources  `json:"resources,omitempty"`
	Recovered  *Recovery   `json:"recovered,omitempty"`
	Deployed   *Deployed   `json:"delivered,omitempty"`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	End        *RunEnd     `json:"end,omitempty"`
	// Mark is about to be left on hosts and in the cloud.
	Mark ownership.Mark `json:"mark,omitempty"`
}

// Applied is a plan that has passed its checks.
type Applied struct {
	Environment string        `json:"environment,omitempty"`
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	Roster      []Member      `json:"roster"`
	// FallbackLogin replaces the state's.
	FallbackLogin *FallbackLogin `json:"earlier_login,omitempty"`
}

// Recovery is what a cluster takes on from its labels.
type Recovery struct {
	Owner   ownership.Owner `json:"owner"`
	Unknown []string        `json:"unknown"`
}

// RunEnd releases the cluster.
type RunEnd struct {
	Run Run `json:"run"`
	// Removed holds indexes into the roster.
	Removed   dag.Set `json:"removed,omitempty"`
	Destroyed bool    `json:"destroyed,omitempty"`
	// ContinueAsNew has the Cluster workflow start a new history. Histories without it replay as they were written.
	ContinueAsNew bool `json:"continue_as_new,omitempty"`
	// ReachedAPI is true if the run has passed a gate of Kubernetes.
	ReachedAPI bool `json:"reached_api,omitempty"`
}

// Record makes a change, unless it comes from a run that does not hold the cluster.
func (s *State) Record(change Change) {
	active := s.ActiveRun()
	if active == nil || active.Nonce != change.Nonce {
		return
	}
	applied := change.Applied
	if applied != nil {
		if applied.Desired != s.Desired || !slices.Equal(applied.Roster, s.Roster) {
			s.Generation++
		}
		s.Environment, s.Desired, s.Credentials, s.Roster = applied.Environment, applied.Desired, applied.Credentials, applied.Roster
		s.FallbackLogin = applied.FallbackLogin
	}
	if change.Mark != "" {
		s.Marks = s.Marks.With(change.Mark)
	}
	if change.Project != nil {
		s.Project.Bind(*change.Project)
	}
	if change.Resources != nil {
		s.Resources = *change.Resources
	}
	if change.Kubernetes != nil {
		s.Kubernetes.learn(*change.Kubernetes)
	}
	if change.Deployed != nil {
		s.Deployed = *change.Deployed
	}
	recovery := change.Recovered
	if recovery != nil {
		s.Owner, s.Unknown = recovery.Owner, recovery.Unknown
		// A sync that was refused has advised this very recovery.
		if s.LastSync != nil {
			last := *s.LastSync
			last.Errors, s.LastSync = nil, &last
		}
	}
	end := change.End
	if end != nil {
		*active, s.Destroyed = end.Run, end.Destroyed
		s.remove(end.Removed)
		if end.ReachedAPI && s.FallbackLogin != nil && s.FallbackLogin.ReplacedBy == change.Nonce {
			s.FallbackLogin = nil
		}
	}
}

func (s *State) remove(removed dag.Set) {
	if len(removed) == 0 {
		return
	}
	kept := []Member{}
	for i, member := range s.Roster {
		if !removed.Has(i) {
			kept = append(kept, member)
		}
	}
	s.Roster = kept
	s.Generation++
}
