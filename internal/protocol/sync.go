package protocol

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// SyncWorkflow looks once for drift. It takes a SyncRequest, and returns a cluster.SyncReport, or carries it in its failure.
const SyncWorkflow = "Sync"

// SyncTimeout ends a sync whose worker has gone, since what it has seen grows old.
const SyncTimeout = time.Hour

// ScheduleQueue has the syncs that a Schedule starts. Only workers that are meant to last serve it, so no command sets one off.
const ScheduleQueue = "slipway-schedules"

// The updates through which a sync reports: to a Server with a SyncNews, and to the Cluster with a cluster.SyncResult.
const (
	ObservedUpdate = "observed"
	SyncedUpdate   = "synced"
)

// SyncID is the ID of a cluster's Schedule, and the start of those of its Sync workflows.
func SyncID(cluster string) string { return "sync/" + cluster }

// Activities of syncs.
const (
	ScopeSync   MainActivity[SyncRequest, SyncScope]  = "ScopeSync"
	SurveyCloud MainActivity[CloudQuery, CloudSurvey] = "SurveyCloud"
	SyncServers MainActivity[SyncBatch, SyncedBatch]  = "SyncServers"
	// IsUndisturbed reports whether no run has been at work since the sync set out.
	IsUndisturbed MainActivity[cluster.Basis, bool]      = "IsUndisturbed"
	RecordSync    MainActivity[cluster.SyncResult, None] = "RecordSync"
	// KeepSchedule makes the cluster's Schedule what the plan says. With no plan, it removes it.
	KeepSchedule MainActivity[BlobRef, None]              = "KeepSchedule"
	ProbeTask    ChangeActivity[TaskQuery, ledger.Answer] = "ProbeTask"
)

// SyncRequest starts a Sync workflow.
type SyncRequest struct {
	Cluster string `json:"cluster"`
	drift.Options
	NoRepair  bool `json:"no_repair,omitempty"`
	Scheduled bool `json:"scheduled,omitempty"`
	// Cloud, if it has a token, is used in place of the last apply's.
	Cloud Cloud `json:"cloud,omitzero"`
}

// SyncScope is what a sync needs to know of the cluster.
type SyncScope struct {
	Basis cluster.Basis `json:"basis"`
	// Applied names the applied plan and credentials.
	Applied     KubeRef `json:"applied"`
	ServerCount int     `json:"server_count"`
	// ActiveRun is the number of the unfinished run, if there is one.
	ActiveRun int              `json:"active_run,omitempty"`
	Repairs   []desired.Repair `json:"repairs,omitempty"`
	// Unapplied is a run since which nothing may be repaired.
	Unapplied *cluster.Run `json:"unapplied,omitempty"`
	// Account is set if the cluster has anything at Hetzner.
	Account   *Account `json:"account,omitempty"`
	HasLabels bool     `json:"has_labels,omitempty"`
	// Announces is true if a sink wants to hear of drift. Drifted is then what has been announced and has not cleared.
	Announces bool              `json:"announces,omitempty"`
	Drifted   []cluster.Finding `json:"drifted,omitempty"`
	Publishes bool              `json:"publishes,omitempty"`
	// Compared is the last comparison of the cloud's resources with this generation's plan.
	Compared drift.Comparison `json:"compared,omitzero"`
}

// CloudQuery asks how the servers stand and, with Compare, how all resources differ from the plan.
type CloudQuery struct {
	Basis   cluster.Basis `json:"basis"`
	Account Account       `json:"account"`
	Compare bool          `json:"compare,omitempty"`
}

// CloudSurvey is the answer.
type CloudSurvey struct {
	Provider    drift.Provider     `json:"provider"`
	Differences []drift.Difference `json:"differences,omitempty"`
	// Unlisted counts further differences.
	Unlisted int `json:"unlisted,omitempty"`
	// Cleared has the announced findings that are not among all the differences.
	Cleared []cluster.Finding `json:"cleared,omitempty"`
	// NotCompared says why only the servers could be read.
	NotCompared string `json:"not_compared,omitempty"`
}

// SyncBatch asks for the roster's servers from From up to To to be probed, and told what is new.
type SyncBatch struct {
	Basis cluster.Basis `json:"basis"`
	drift.Options
	From     int            `json:"from"`
	To       int            `json:"to"`
	Provider drift.Provider `json:"provider"`
}

// SyncedBatch is what was found.
type SyncedBatch struct {
	Report cluster.SyncReport `json:"report"`
	// Observed has existing hosts too, and none of the servers that a run is working on.
	Observed drift.Provider `json:"observed"`
	// Cleared has the announced findings about these servers that were seen to be gone.
	Cleared []cluster.Finding `json:"cleared,omitempty"`
}

// SyncNews is what a sync tells a server.
type SyncNews struct {
	Basis cluster.Basis `json:"basis"`
	drift.News
}

// TaskQuery asks a run's probe of one task.
type TaskQuery struct {
	KubeRef
	Server string `json:"server"`
	Task   string `json:"task"`
	Nonce  string `json:"nonce"`
}

// WorkloadProbe asks whether a workload is ready, as seen from a node with one of these names.
type WorkloadProbe struct {
	Workload desired.Object
	Nodes    []string
}

// BusyFor reports whether a sync must leave the server alone: a run is working on it, or has been since the sync set out.
func (s *ServerState) BusyFor(basis cluster.Basis) bool {
	job := s.Job
	return s.Removed || job != nil && (!job.Done || basis.Touched(job.Run.Number, job.LeftOut))
}

// Record returns what a sync needs of the state.
func (s *ServerState) Record(member cluster.Member) drift.Record {
	return drift.Record{
		Member: member, Condition: drift.Condition{State: drift.State(s.ProviderState), Unreachable: s.Unreachable},
		Made: s.ProviderID != 0, Reached: s.Dir != "" && s.HostKey != "" && s.BootKey == nil, Entries: s.Entries,
	}
}

// CheckNews refuses what a run, or a later sync, has overtaken.
func (s *ServerState) CheckNews(news SyncNews) error {
	if s.BusyFor(news.Basis) || news.Basis.StartedAt.Before(s.SyncedAt) {
		return failure.Superseded.Errorf("%s has been worked on since this sync set out", s.Name)
	}
	return nil
}

// TakeNews records news that has passed CheckNews. Taking it twice changes nothing.
func (s *ServerState) TakeNews(news SyncNews, cause ledger.Cause) {
	if state := ProviderState(news.State); state != s.ProviderState || news.Unreachable != s.Unreachable {
		s.ProviderState, s.Unreachable = state, news.Unreachable
		for _, note := range news.Notes {
			s.Note(note, cause)
		}
	}
	for _, answer := range news.Answers {
		s.Probed(answer.Task, answer.Answer, news.Confirm, cause)
	}
	s.SyncedAt = news.Basis.StartedAt
}
