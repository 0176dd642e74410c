package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// IsUpToDate reports whether the last thing done to the server was to apply this very plan, with nothing left over and nothing seen to change since.
func (s *ServerState) IsUpToDate(applied digest.Digest) bool {
	job := s.Job
	if job == nil || !job.Reported || job.Excluded || job.Run.Operation != cluster.Apply || job.Run.Desired != applied || job.Totals().FailedServers > 0 || len(job.Warnings) > 0 {
		return false
	}
	// Only a visit can compare these.
	visits := s.HasTeamKeys || s.Guest != nil && !s.Guest.IsZero() || slices.ContainsFunc(job.Steps, func(step dag.Step) bool {
		entry := s.Entry(step.Task)
		return step.HasInputs || step.Operation != op.Install || entry.State != ledger.Completed || entry.Outdated ||
			entry.Incomplete || entry.MarkedAs != ""
	})
	return !visits && s.ProviderState == ProviderRunning && !s.Unreachable && !s.Cordoned && !s.Removed && !slices.ContainsFunc(s.Entries, ledger.Entry.HasOpenAttempt)
}

// WithSkippedJob returns the state as it would be had the run woken the server, and found nothing to do.
func (s ServerState) WithSkippedJob(run cluster.Run) ServerState {
	job := &Job{Assignment: s.Job.Assignment, StepStates: make([]StepState, len(s.Job.Steps)), Done: true, Reported: true}
	job.Run.Nonce, job.Run.Number, job.Statuses = run.Nonce, run.Number, slices.Repeat([]dag.Status{dag.Skipped}, len(job.Steps))
	s.Job = job
	return s
}
