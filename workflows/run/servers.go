package run

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// assignBatchSize is how many servers one activity sends their assignments.
	assignBatchSize = 100
	// maxFailures limits the failures that a run's result lists.
	maxFailures = 50
)

// servers sends messages to a run's Server workflows, and counts their reports.
// Its methods that run activities must be given a context that a cancel does not reach.
type servers struct {
	info    *runInfo
	status  *status
	control *control
	// onReport is called with every report of this run, before the server counts as finished.
	onReport func(protocol.ServerReport)

	progress *protocol.ServerProgress
	failures *[]protocol.ServerFailure
}

// areAtWork reports whether the run is in a phase in which servers may have assignments to work on.
func (s *servers) areAtWork() bool {
	return s.status.phase == protocol.PhaseServers || s.areBeingRemoved()
}

func (s *servers) areBeingRemoved() bool {
	return s.status.phase == protocol.PhaseScaleDown
}

func (s *servers) haveAllFinished() bool {
	return s.progress.Finished.Len() == s.info.scope.ServerCount
}

func (s *servers) needAssigning() bool {
	return s.progress.Assigned < s.info.scope.ServerCount
}

func (s *servers) needNotifying() bool {
	return s.control.hasUnsent() || len(s.progress.UnsentResults) > 0
}

// runRef returns the run as the servers see it. To a server that has left the spec, an apply is a destroy.
func (s *servers) runRef() protocol.RunRef {
	ref := s.info.ref()
	if s.areBeingRemoved() {
		ref.Operation = cluster.Destroy
	}
	return ref
}

func (s *servers) serverRange(from, to int) protocol.ServerRange {
	return protocol.ServerRange{
		Run:      s.runRef(),
		From:     from,
		To:       to,
		Finished: s.progress.Finished,
	}
}

// skipUnselected counts the servers that are not selected as finished, if they have no part in the run.
// In a run with a desired state they do have one: they report what their ledgers hold to the servers that depend
// on them.
func (s *servers) skipUnselected() {
	if s.runRef().Operation.WorksFromDesired() {
		return
	}
	for i := range s.info.scope.ServerCount {
		if !s.info.scope.Selected.Has(i) {
			s.progress.Finished.Add(i)
		}
	}
}

// selectForRemoval points the run at the servers that have left the spec. They follow the others in the roster, so the
// indexes of the servers that have finished stay valid.
func (s *servers) selectForRemoval(workflow.Context) error {
	scope := s.info.scope
	s.progress.Assigned = scope.ServerCount
	scope.ServerCount = scope.RosterCount
	scope.Selected = s.info.plan.RemoveServers
	return nil
}

// assignNextBatch sends the next servers their assignments.
func (s *servers) assignNextBatch(ctx workflow.Context) {
	scope := s.info.scope
	from := s.progress.Assigned
	to := min(from+assignBatchSize, scope.ServerCount)

	request := protocol.AssignRequest{
		Broadcast: protocol.Broadcast{
			ServerRange:    s.serverRange(from, to),
			Control:        *s.control.state,
			BarrierResults: s.progress.BarrierResults,
		},
		Selected:  scope.Selected,
		Hetzner:   scope.Hetzner,
		ChangeSet: s.info.plan.ChangeSet,
		Resources: s.info.plan.Resources,
	}
	summary := fmt.Sprintf("assign servers %d to %d of %d", from+1, to, scope.ServerCount)
	upToDate, err := wf.Execute(ctx, wf.Options(summary), protocol.AssignServers, request)

	s.progress.Assigned = to
	s.recordResults(upToDate, err)
}

// notify sends the assigned servers the current control, and the barriers that have been decided since the last time.
func (s *servers) notify(ctx workflow.Context) {
	broadcast := protocol.Broadcast{
		ServerRange:    s.serverRange(0, s.progress.Assigned),
		Control:        *s.control.state,
		ControlChanged: s.control.hasUnsent(),
		BarrierResults: s.progress.UnsentResults,
	}
	s.progress.UnsentResults = nil

	summary := "send servers the results of their dependencies"
	if broadcast.ControlChanged {
		summary = "pass on a command from " + broadcast.Control.By
	}
	s.send(ctx, summary, broadcast)
	s.control.markSent(broadcast.Control.Seq)
}

// grantSlots tells servers that they hold a rollout slot in the batch with this number.
func (s *servers) grantSlots(ctx workflow.Context, granted []int, batch int) {
	broadcast := protocol.Broadcast{
		ServerRange: s.serverRange(slices.Min(granted), slices.Max(granted)+1),
		Control:     *s.control.state,
		Batch:       batch,
	}
	for _, server := range granted {
		broadcast.Granted.Add(server)
	}
	s.send(ctx, fmt.Sprintf("batch %d: let %s change", batch, text.Count(len(granted), "server")), broadcast)
}

func (s *servers) send(ctx workflow.Context, summary string, broadcast protocol.Broadcast) {
	if _, err := wf.Execute(ctx, wf.Options(summary), protocol.NotifyServers, broadcast); err != nil {
		s.failAll(err)
	}
}

// forwardCommandsUntil blocks until done returns true, and passes commands on to the servers meanwhile.
//
// It is for waits that keep the coordinator's loop from running, and that depend on a worker for changes. A CLI command
// that only pauses or cancels a run is no such worker, and would otherwise never get its answer.
func (s *servers) forwardCommandsUntil(ctx workflow.Context, done func() bool) {
	for {
		awaitUncancellable(ctx, func() bool { return done() || s.lackCommand() })
		if done() {
			return
		}
		if !wf.HasChange(ctx, "forward-commands-while-waiting") {
			awaitUncancellable(ctx, done)
			return
		}
		s.notify(ctx)
	}
}

// forwardPendingCommands passes on any command that the servers have not been sent yet.
func (s *servers) forwardPendingCommands(ctx workflow.Context) {
	for s.lackCommand() && wf.HasChange(ctx, "forward-commands-while-waiting") {
		s.notify(ctx)
	}
}

func (s *servers) lackCommand() bool {
	return s.areAtWork() && s.control.hasUnsent()
}

// findLost returns the reports that terminated Server workflows will never send.
func (s *servers) findLost(ctx workflow.Context) ([]protocol.ServerReport, error) {
	options := wf.Options("check that the unfinished servers' workflows are open")
	return wf.Execute(ctx, options, protocol.FindLostServers, s.serverRange(0, s.progress.Assigned))
}

// recordResults takes the result of an activity that reports on behalf of servers.
func (s *servers) recordResults(reports []protocol.ServerReport, err error) {
	for _, report := range reports {
		s.recordReport(report)
	}
	if err != nil {
		s.failAll(err)
	}
}

// recordReport counts a server's report. It ignores a report to another run, and counts none twice.
func (s *servers) recordReport(report protocol.ServerReport) {
	if report.Nonce != s.info.record.Nonce {
		return
	}

	for _, step := range report.BarrierReports {
		counter := &s.info.scope.Tallies[step.Barrier]
		result, isDecided := counter.Record(step.Barrier, report.Server, report.Name, step.Status)
		if isDecided {
			s.progress.BarrierResults.Add(result)
			s.progress.UnsentResults.Add(result)
		}
	}

	s.onReport(report)

	isLastReport := report.Totals != nil
	if isLastReport && !s.progress.Finished.Has(report.Server) {
		s.recordFinished(report)
	}
}

func (s *servers) recordFinished(report protocol.ServerReport) {
	s.progress.Finished.Add(report.Server)
	s.info.record.Totals.Add(*report.Totals)

	if report.Totals.Removed > 0 {
		s.progress.Removed.Add(report.Server)
	}
	if report.Totals.FailedServers > 0 && len(*s.failures) < maxFailures {
		*s.failures = append(*s.failures, protocol.ServerFailure{Server: report.Name, Reason: report.Failure})
	}
}

// failAll counts every unfinished server as failed, because the run cannot reach their workflows any more.
// The next run supersedes the jobs that they are left with.
func (s *servers) failAll(cause error) {
	for i := range s.info.scope.ServerCount {
		s.recordReport(protocol.ServerReport{
			Nonce:   s.info.record.Nonce,
			Server:  i,
			Name:    fmt.Sprintf("server %d", i+1),
			Totals:  &cluster.Totals{Servers: 1, FailedServers: 1},
			Failure: failure.Message(cause),
		})
	}
}
