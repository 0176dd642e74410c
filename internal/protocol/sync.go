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
	ScopeSync      MainActivity[SyncRequest, SyncScope]           = "ScopeSync"
	ObserveHetzner MainActivity[HetznerQuery, HetznerObservation] = "SurveyCloud"
	SyncServers    MainActivity[SyncBatch, SyncBatchResult]       = "SyncServers"
	// CheckNoRunStarted reports whether no run has been at work since the sync set out.
	CheckNoRunStarted MainActivity[cluster.SyncBasis, bool]  = "IsUndisturbed"
	RecordSync        MainActivity[cluster.SyncResult, None] = "RecordSync"
	// ReconcileSchedules makes the cluster's Schedule what the plan says. With no plan, it removes it.
	ReconcileSchedules MainActivity[BlobRef, None]                          = "KeepSchedule"
	ProbeTask          ChangeActivity[ProbeTaskRequest, ledger.ProbeResult] = "ProbeTask"
)

// SyncRequest starts a Sync workflow.
type SyncRequest struct {
	Cluster string `json:"cluster"`
	drift.Options
	NoRepair  bool `json:"no_repair,omitempty"`
	Scheduled bool `json:"scheduled,omitempty"`
	// Cloud, if it has a token, is used in place of the last apply's.
	Cloud HetznerAccess `json:"cloud,omitzero"`
}

// SyncScope is what a sync needs to know of the cluster.
type SyncScope struct {
	Basis cluster.SyncBasis `json:"basis"`
	// Applied names the applied plan and credentials.
	Applied     KubeRef `json:"applied"`
	ServerCount int     `json:"server_count"`
	// ActiveRun is the number of the unfinished run, if there is one.
	ActiveRun int              `json:"active_run,omitempty"`
	Repairs   []desired.Repair `json:"repairs,omitempty"`
	// UnappliedRun is a run since which nothing may be repaired.
	UnappliedRun *cluster.Run `json:"unapplied,omitempty"`
	// Account is set if the cluster has anything at Hetzner.
	Account       *HetznerAccount `json:"account,omitempty"`
	HasNodeLabels bool            `json:"has_labels,omitempty"`
	// EmitsDriftEvents is true if a sink wants to hear of drift. Drifted is then what has been announced and has not cleared.
	EmitsDriftEvents bool              `json:"announces,omitempty"`
	OpenDrift        []cluster.Finding `json:"drifted,omitempty"`
	Publishes        bool              `json:"publishes,omitempty"`
	// LastComparison is the last comparison of the cloud's resources with this generation's plan.
	LastComparison drift.Comparison `json:"compared,omitzero"`
}

// HetznerQuery asks how the servers stand and, with Compare, how all resources differ from the plan.
type HetznerQuery struct {
	Basis   cluster.SyncBasis `json:"basis"`
	Account HetznerAccount    `json:"account"`
	Compare bool              `json:"compare,omitempty"`
}

// HetznerObservation is the answer.
type HetznerObservation struct {
	Servers     drift.ServerStates `json:"provider"`
	Differences []drift.Difference `json:"differences,omitempty"`
	// Unlisted counts further differences.
	Unlisted int `json:"unlisted,omitempty"`
	// Cleared has the announced findings that are not among all the differences.
	Cleared []cluster.Finding `json:"cleared,omitempty"`
	// CompareError says why only the servers could be read.
	CompareError string `json:"not_compared,omitempty"`
}

// SyncBatch asks for the roster's servers from From up to To to be probed, and told what is new.
type SyncBatch struct {
	Basis cluster.SyncBasis `json:"basis"`
	drift.Options
	From           int                `json:"from"`
	To             int                `json:"to"`
	ProviderStates drift.ServerStates `json:"provider"`
}

// SyncBatchResult is what was found.
type SyncBatchResult struct {
	Report cluster.SyncReport `json:"report"`
	// Observed has existing hosts too, and none of the servers that a run is working on.
	Observed drift.ServerStates `json:"observed"`
	// Cleared has the announced findings about these servers that were seen to be gone.
	Cleared []cluster.Finding `json:"cleared,omitempty"`
}

// SyncObservation is what a sync tells a server.
type SyncObservation struct {
	Basis cluster.SyncBasis `json:"basis"`
	drift.Observation
}

// ProbeTaskRequest asks a run's probe of one task.
type ProbeTaskRequest struct {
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

// IsBusySince reports whether a sync must leave the server alone: a run is working on it, or has been since the sync set out.
func (s *ServerState) IsBusySince(basis cluster.SyncBasis) bool {
	job := s.Job
	return s.Removed || job != nil && (!job.Done || basis.MayHaveChangedServer(job.Run.Number, job.Excluded))
}

// DriftRecord returns what a sync needs of the state.
func (s *ServerState) DriftRecord(member cluster.Member) drift.ServerRecord {
	return drift.ServerRecord{
		Member: member, Condition: drift.Condition{State: drift.State(s.ProviderState), Unreachable: s.Unreachable},
		Created: s.ProviderID != 0, Reached: s.Dir != "" && s.HostKey != "" && s.BootKey == nil, Entries: s.Entries,
	}
}

// ValidateObservation refuses what a run, or a later sync, has overtaken.
func (s *ServerState) ValidateObservation(news SyncObservation) error {
	if s.IsBusySince(news.Basis) || news.Basis.StartedAt.Before(s.SyncedAt) {
		return failure.Superseded.Errorf("%s has been worked on since this sync set out", s.Name)
	}
	return nil
}

// RecordObservation records news that has passed CheckNews. Taking it twice changes nothing.
func (s *ServerState) RecordObservation(news SyncObservation, cause ledger.Cause) {
	state := ProviderState(news.State)
	if state != s.ProviderState || news.Unreachable != s.Unreachable {
		s.ProviderState, s.Unreachable = state, news.Unreachable
		for _, note := range news.Notes {
			s.LogServerEvent(note, cause)
		}
	}
	for _, answer := range news.Answers {
		s.RecordProbe(answer.Task, answer.ProbeResult, news.Confirm, cause)
	}
	s.SyncedAt = news.Basis.StartedAt
}
