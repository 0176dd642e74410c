package run

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	assignBatch = 100
	// rollCallEvery is how long a terminated Server workflow can hold up a quiet run.
	rollCallEvery = 30 * time.Second
)

// coordinate hands out assignments and passes news between servers until all have finished.
// It returns false if the run must continue as new first. Messages go out one after another,
// so news never overtakes an assignment.
func (r *run) coordinate(ctx workflow.Context) bool {
	for i := range r.ServerCount {
		if !r.ref().Operation.WorksFromDesired() && !r.Selected.Has(i) {
			r.Finished.Add(i)
		}
	}
	if r.allFinished() {
		return true
	}
	rollCall := workflow.NewTimerWithOptions(ctx, rollCallEvery, workflow.TimerOptions{Summary: "roll call"})
	for {
		r.inboxes.drain(ctx)
		r.describe(ctx)
		var err error
		switch {
		case r.allFinished():
			return true
		case wf.ShouldContinueAsNew(ctx):
			return false
		case r.hasNews():
			err = r.tell(ctx)
		case r.Assigned < r.ServerCount:
			err = r.assign(ctx)
		case r.mayGrant(ctx):
			err = r.grant(ctx)
		case rollCall.IsReady():
			err = r.callRoll(ctx)
			rollCall = workflow.NewTimerWithOptions(ctx, rollCallEvery, workflow.TimerOptions{Summary: "roll call"})
		default:
			err = workflow.Await(ctx, func() bool {
				return r.allFinished() || wf.ShouldContinueAsNew(ctx) || r.hasNews() || r.rolloutStirs() || rollCall.IsReady()
			})
		}
		if err != nil {
			r.abandon(err)
		}
	}
}

func (r *run) allFinished() bool { return r.Finished.Len() == r.ServerCount }

func (r *run) hasNews() bool { return r.ControlSent != r.Control.Seq || len(r.UnsentResults) > 0 }

func (r *run) audience(from, to int) protocol.ServerRange {
	return protocol.ServerRange{Run: r.ref(), From: from, To: to, Finished: r.Finished}
}

func (r *run) tell(ctx workflow.Context) error {
	news := protocol.Broadcast{ServerRange: r.audience(0, r.Assigned), Control: r.Control, ControlChanged: r.ControlSent != r.Control.Seq, BarrierResults: r.UnsentResults}
	summary := "tell servers how their dependencies ended"
	r.UnsentResults = nil
	if news.ControlChanged {
		summary = "pass on a command from " + r.Control.By
	}
	_, err := wf.Execute(ctx, wf.Options(summary), protocol.NotifyServers, news)
	r.ControlSent = news.Control.Seq
	return err
}

// tellServersDuringGates passes a command on while the gates between two batches are awaited, since new servers may
// be at work. A pause also pauses the gates, so they would otherwise not hear of it until the resume.
func (r *run) tellServersDuringGates(ctx workflow.Context) {
	if r.Assigned == 0 || r.allFinished() {
		return
	}
	if workflow.GetVersion(ctx, "tell-servers-during-gates", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return
	}
	if err := r.tell(ctx); err != nil {
		r.abandon(err)
	}
}

func (r *run) assign(ctx workflow.Context) error {
	batch := r.audience(r.Assigned, min(r.Assigned+assignBatch, r.ServerCount))
	rested, err := wf.Execute(ctx, wf.Options(fmt.Sprintf("assign servers %d to %d of %d", batch.From+1, batch.To, r.ServerCount)), protocol.AssignServers, protocol.AssignRequest{
		Broadcast: protocol.Broadcast{ServerRange: batch, Control: r.Control, BarrierResults: r.BarrierResults},
		Selected:  r.Selected, Cloud: r.Cloud, ChangeSet: r.PlanSummary.ChangeSet, Resources: r.PlanSummary.Resources,
	})
	r.Assigned = batch.To
	for _, report := range rested {
		r.hear(report)
	}
	return err
}

func (r *run) callRoll(ctx workflow.Context) error {
	lost, err := wf.Execute(ctx, wf.Options("check that the unfinished servers' workflows are open"), protocol.FindLostServers, r.audience(0, r.Assigned))
	r.inboxes.drain(ctx)
	for _, report := range lost {
		r.hear(report)
	}
	return err
}

// abandon gives up on servers that can no longer be spoken to. The next run takes them over.
func (r *run) abandon(cause error) {
	for i := range r.ServerCount {
		r.hear(protocol.ServerReport{
			Nonce: r.Nonce, Server: i, Name: fmt.Sprintf("server %d", i+1),
			Totals: &cluster.Totals{Servers: 1, FailedServers: 1}, Failure: failure.Message(cause),
		})
	}
}
