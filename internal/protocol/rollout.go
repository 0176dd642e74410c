package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// ReviewRollout observes the servers' health and their earlier failures, before a batch.
// It only reads, but it is a ChangeActivity because its result lets the rollout go on.
const ReviewRollout ChangeActivity[RolloutQuery, rollout.Review] = "ReviewRollout"

// RolloutQuery is the input of ReviewRollout.
type RolloutQuery struct {
	Run            RunRef             `json:"run"`
	Selected       dag.Set            `json:"selected,omitempty"`
	UpToDate       dag.Set            `json:"resting,omitempty"`
	Finished       dag.Set            `json:"finished,omitempty"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// NoneFailedBefore is true once a review has found no server with a failed change from an earlier run.
	// Later reviews then need not query every server.
	NoneFailedBefore bool `json:"none_failed_before,omitempty"`
}

// RolloutServer returns what a review needs to know of a selected server.
// finished is true if the run expects no more reports from it.
func (s *ServerState) RolloutServer(run RunRef, finished bool) rollout.Server {
	job := s.Job
	if job == nil || job.Run.Nonce != run.Nonce {
		// The server has not started on this run. If it is finished all the same, its workflow was terminated.
		return rollout.Server{
			Name:         s.Name,
			Selected:     true,
			FailedBefore: s.UnverifiedRun != 0,
			Failed:       finished,
			Done:         finished,
		}
	}

	failedSteps := s.FailedSteps(job.Steps)
	unverifiedEarlier := s.UnverifiedRun != 0 && s.UnverifiedRun != run.Number
	server := rollout.Server{
		Name:         s.Name,
		Selected:     true,
		FailedBefore: unverifiedEarlier || (s.InService && len(failedSteps) > 0),
		FailedSteps:  failedSteps,
		Failed:       jobHasFailed(job, finished),
		Done:         finished || job.Done,
		TasksStarted: job.TasksStarted,
		WantsSlot:    job.Slot.Requested,
		Steps:        job.Steps,
		Statuses:     job.Statuses,
	}
	if job.AddressStatus == "" {
		server.AddressBarriers = job.AddressBarriers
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

// jobHasFailed reports whether anything in the job has failed so far.
func jobHasFailed(job *Job, finished bool) bool {
	if job.Done {
		return job.Totals().FailedServers > 0
	}
	// A server that is finished while its job is not done has had its workflow terminated.
	if finished || job.Error != "" {
		return true
	}
	return slices.Contains(job.Statuses, dag.Failed) || slices.Contains(job.Statuses, dag.Unknown)
}

// FailedSteps returns the indexes of the steps that would repeat or undo a change that has failed on the server.
func (s *ServerState) FailedSteps(steps []dag.Step) []int {
	return rollout.FailedSteps(&s.Ledger, steps)
}
