package run

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// maxFailures bounds the failures in a run's result.
const maxFailures = 50

// runInboxes is a selector over a run's signals.
type runInboxes struct{ workflow.Selector }

// drain handles the signals that have arrived, and does not wait.
func (i runInboxes) drain(ctx workflow.Context) {
	for i.HasPending() {
		i.Select(ctx)
	}
}

// listen answers queries, and takes signals and Temporal's own cancel request as they come.
func (r *run) listen(ctx, outer workflow.Context) error {
	r.inboxes = runInboxes{workflow.NewSelector(ctx)}
	r.inboxes.AddReceive(workflow.GetSignalChannel(ctx, protocol.ReportSignal), func(c workflow.ReceiveChannel, _ bool) {
		var report protocol.ServerReport
		if c.ReceiveAsync(&report) {
			r.hear(report)
		}
	})
	for _, name := range []string{protocol.PauseSignal, protocol.ResumeSignal, protocol.CancelSignal, protocol.ApproveSignal} {
		r.inboxes.AddReceive(workflow.GetSignalChannel(ctx, name), func(c workflow.ReceiveChannel, _ bool) {
			var command protocol.Command
			if c.ReceiveAsync(&command) {
				r.obey(ctx, name, command)
			}
		})
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for workflow.Await(ctx, r.inboxes.HasPending) == nil {
			r.inboxes.drain(ctx)
		}
	})
	workflow.Go(ctx, func(ctx workflow.Context) {
		outer.Done().Receive(ctx, nil)
		r.inboxes.drain(ctx)
		r.obey(ctx, protocol.CancelSignal, protocol.Command{})
	})
	if err := workflow.SetQueryHandler(ctx, protocol.ControlQuery, func() (protocol.Control, error) { return r.Control, nil }); err != nil {
		return err
	}
	return workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (protocol.RunInput, error) {
		return protocol.RunInput{Request: r.request, Progress: &r.RunProgress}, nil
	})
}

func (r *run) obey(ctx workflow.Context, signal string, command protocol.Command) {
	if r.Control.Cancelled || !r.EndedAt.IsZero() {
		return
	}
	if signal == protocol.ApproveSignal {
		// One that comes before there is a plan to look at approves nothing.
		if r.Phase == protocol.PhaseApproval && cmp.Or(command.Plan, r.PlanSummary.ChangeSet) == r.PlanSummary.ChangeSet {
			r.ApprovedBy = wf.Requester(command.RequestedBy)
		}
		return
	}
	r.Control.Seq++
	r.Control.By, r.Control.Paused, r.State = wf.Requester(command.RequestedBy), false, cluster.Running
	switch signal {
	case protocol.PauseSignal:
		r.Control.Paused, r.State = true, cluster.Paused
	case protocol.ResumeSignal:
		r.Control.Resumes++
	case protocol.CancelSignal:
		r.Control.Cancelled = true
		r.halt()
	}
	r.describe(ctx)
}

// hear counts a server's report. Hearing one twice changes nothing.
func (r *run) hear(report protocol.ServerReport) {
	if report.Nonce != r.Nonce {
		return
	}
	for _, feed := range report.BarrierReports {
		verdict, decided := r.Tallies[feed.Barrier].Record(feed.Barrier, report.Server, report.Name, feed.Status)
		if decided {
			r.BarrierResults.Add(verdict)
			r.UnsentResults.Add(verdict)
		}
	}
	r.hearRollout(report)
	if report.Totals == nil || !r.Finished.Add(report.Server) {
		return
	}
	r.Totals.Add(*report.Totals)
	if report.Totals.Removed > 0 {
		r.Removed.Add(report.Server)
	}
	if report.Totals.FailedServers > 0 && len(r.Failures) < maxFailures {
		r.Failures = append(r.Failures, protocol.ServerFailure{Server: report.Name, Reason: report.Failure})
	}
}
