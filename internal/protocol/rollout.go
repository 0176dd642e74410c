package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// ReviewRollout looks at health and at earlier failures, before a batch. It only reads.
const ReviewRollout ChangeActivity[RolloutQuery, rollout.Review] = "ReviewRollout"

// RolloutQuery is what a review needs to know of its run.
type RolloutQuery struct {
	Run            RunRef             `json:"run"`
	Selected       dag.Set            `json:"selected,omitempty"`
	UpToDate       dag.Set            `json:"resting,omitempty"`
	Finished       dag.Set            `json:"finished,omitempty"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// NoneFailedBefore is true once a review has found that, so that not every batch reads every server.
	NoneFailedBefore bool `json:"none_failed_before,omitempty"`
}

// RolloutServer returns what a review needs of a server. finished is true if the run expects no more of it.
func (s *ServerState) RolloutServer(run RunRef, finished bool) rollout.Server {
	server := rollout.Server{Name: s.Name, Selected: true, Done: finished}
	job := s.Job
	if job == nil || job.Run.Nonce != run.Nonce {
		server.FailedBefore, server.Failed = s.UnverifiedRun != 0, finished
		return server
	}
	server.FailedSteps = s.FailedSteps(job.Steps)
	server.FailedBefore = s.UnverifiedRun != 0 && s.UnverifiedRun != run.Number || s.InService && len(server.FailedSteps) > 0
	failure := func(status dag.Status) bool { return status == dag.Failed || status == dag.Unknown }
	// A server whose workflow was terminated is finished, and its job is not done.
	server.Failed = job.Error != "" || slices.ContainsFunc(job.Statuses, failure) || finished && !job.Done
	if job.Done {
		server.Done = true
		server.Failed = job.Totals().FailedServers > 0
	}
	server.Prepared, server.WantsTurn = job.Prepared, job.Slot.Requested
	server.Steps, server.Statuses = job.Steps, job.Statuses
	if job.AddressStatus == "" {
		server.AddressFeeds = job.AddressBarriers
	}
	bastion := s.Host.SSH.Bastion
	if bastion != nil && run.Operation.WorksFromDesired() {
		server.Gateways = append(server.Gateways, bastion.Server)
	}
	if job.Changes.NATServer != "" {
		server.Gateways = append(server.Gateways, job.Changes.NATServer)
	}
	return server
}

// FailedSteps returns the steps that would repeat or undo a change that has failed on the server.
func (s *ServerState) FailedSteps(steps []dag.Step) (failed []int) {
	for i, step := range steps {
		entry := s.Entry(step.Task)
		redone := entry.Last.Operation == step.Operation && (entry.Last.State == ledger.Failed || entry.HasOpenAttempt())
		if step.Operation == op.Install {
			redone = entry.ChangeFailed() || entry.HasOpenAttempt() && entry.Last.Operation.IsInstallOrUpdate()
		}
		if redone && step.Operation != "" {
			failed = append(failed, i)
		}
	}
	return failed
}
