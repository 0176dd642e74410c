package run

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// gatherFor is the longest that the first batch waits to hear who else wants a turn, so that
// it is chosen by order and failure domain, and not by who was quickest.
const gatherFor = 3 * time.Second

// longestRecheck bounds the pause between two reviews that hold a rollout up.
const longestRecheck = 30 * time.Second

// rolling is what a run need not carry over when it continues as new.
type rolling struct {
	// settled is true while nothing has happened that could free a turn.
	settled bool
	gather  workflow.Future
	// review is the last look at health and at earlier failures. reviewed is true while nothing has outdated it.
	review   rollout.Review
	reviewed bool
	// noneFailedBefore is true once a review has found no server left whose earlier change failed.
	noneFailedBefore bool
	// recheck is set while the review keeps every waiting server from its turn, and rechecks counts how often it was.
	recheck  workflow.Future
	rechecks int
}

func (r *run) hearRollout(report protocol.ServerReport) {
	if r.outdatesReview(report) {
		r.rolling.reviewed = false
	}
	if report.RolloutMember != nil {
		r.Rollout.Join(report.Server, *report.RolloutMember)
	}
	if report.ReleasesSlot || report.Totals != nil {
		r.Rollout.Leave(report.Server, report.FailedInSlot)
	}
	if report.WantsSlot && report.Totals == nil {
		r.Rollout.Ask(report.Server, *report.RolloutMember)
	}
	if r.rolling.review.Pending() && r.Rollout.Waiting() == 0 {
		r.WaitingFor = ""
	}
	r.rolling.settled, r.GatesDue = false, r.GatesDue || report.NodeDisrupted
	if report.StopsRollout != "" {
		r.stopRollout(report.StopsRollout)
	} else if r.Rollout.Stopped {
		r.stopRollout(fmt.Sprintf("the rollout stopped after %s, more than max_failures allows; "+
			"fix or revert the change and apply again, which starts where it failed", text.Count(r.Rollout.Failed.Len(), "failed server")))
	}
}

func (r *run) outdatesReview(report protocol.ServerReport) bool {
	if report.ReleasesSlot || report.Totals != nil {
		return r.Rollout.Holds(report.Server) || r.rolling.review.Awaits(report.Server)
	}
	// The server that asks may be one that a pending server depends on.
	return report.WantsSlot && r.rolling.review.Pending()
}

func (r *run) stopRollout(reason string) {
	r.WaitingFor = ""
	r.Rollout.Stopped = true
	if r.Control.RolloutStopped == "" {
		r.Control.Seq++
		r.Control.RolloutStopped = text.Line(reason, ledger.MaxReason)
	}
}

func (r *run) gathering() bool {
	return r.Rollout.Batch == 0 && r.Rollout.Waiting()+r.Finished.Len() < r.ServerCount && (r.rolling.gather == nil || !r.rolling.gather.IsReady())
}

// rolloutStirs reports whether mayGrant has something to do.
func (r *run) rolloutStirs() bool {
	settled := r.rolling.settled && !r.recheckIsDue()
	if settled || r.Control.Paused || r.Control.Cancelled || r.Rollout.Waiting() == 0 {
		return false
	}
	return !r.gathering() || r.rolling.gather == nil
}

func (r *run) recheckIsDue() bool { return r.rolling.recheck != nil && r.rolling.recheck.IsReady() }

func (r *run) mayGrant(ctx workflow.Context) bool {
	if r.rolloutStirs() && r.gathering() {
		r.rolling.gather = workflow.NewTimerWithOptions(ctx, gatherFor, workflow.TimerOptions{Summary: "gather the first batch"})
	}
	return r.rolloutStirs()
}

func (r *run) grant(ctx workflow.Context) error {
	if r.GatesDue && !r.Rollout.Stopped && r.Rollout.Between() {
		r.GatesDue = false
		if err := r.checkGates(ctx); err != nil {
			r.stopRollout("the rollout stopped between two batches: " + failure.Message(err))
		} else {
			r.Convergence = nil
			r.note(fmt.Sprintf("the gates hold after batch %d", r.Rollout.Batch))
		}
		// A command may have come meanwhile.
		return nil
	}
	if r.recheckIsDue() {
		r.rolling.recheck, r.rolling.reviewed, r.rolling.settled = nil, false, false
	}
	if r.GuardsRollout && !r.rolling.reviewed && r.Rollout.MayGrant() {
		r.reviewRollout(ctx)
		return nil
	}
	r.rolling.settled = true
	granted := r.Rollout.Grant(&r.rolling.review)
	if len(granted) == 0 {
		r.holdRollout(ctx)
		return nil
	}
	r.WaitingFor = ""
	news := protocol.Broadcast{ServerRange: r.audience(slices.Min(granted), slices.Max(granted)+1), Control: r.Control, Batch: r.Rollout.Batch}
	for _, server := range granted {
		news.Granted.Add(server)
	}
	summary := fmt.Sprintf("batch %d: let %s change", r.Rollout.Batch, text.Count(len(granted), "server"))
	_, err := wf.Execute(ctx, wf.Options(summary), protocol.NotifyServers, news)
	return err
}

// reviewRollout comes before each batch. Servers that are being removed for good roll without one.
func (r *run) reviewRollout(ctx workflow.Context) {
	r.rolling.reviewed = true
	if r.Phase == protocol.PhaseScaleDown {
		r.rolling.review = rollout.Review{}
		return
	}
	query := protocol.RolloutQuery{
		Run: r.ref(), Selected: r.Selected, UpToDate: r.PlanSummary.UpToDate, Finished: r.Finished, BarrierResults: r.BarrierResults,
		NoneFailedBefore: r.rolling.noneFailedBefore,
	}
	review, err := wf.Execute(ctx, wf.Options("look at health and at earlier failures"), protocol.ReviewRollout, query)
	if err != nil {
		r.stopRollout("the rollout stopped, since the servers' health could not be read; apply again: " + failure.Message(err))
		return
	}
	r.rolling.review = review
	r.rolling.noneFailedBefore = len(review.Retrying)+len(review.Failed) == 0
	// A server may have finished while the review was made.
	finished := slices.ContainsFunc(slices.Concat(review.Retrying, review.Repairing), r.Finished.Has)
	r.rolling.reviewed = r.rolling.reviewed && !finished
}

// holdRollout follows a grant of no turn. If the review is the reason, the rollout stops, or looks again in a while.
func (r *run) holdRollout(ctx workflow.Context) {
	if !r.Rollout.MayGrant() || !r.Rollout.Between() {
		return
	}
	hold := r.Rollout.Hold(&r.rolling.review)
	if hold.Final {
		r.stopRollout(hold.Reason)
		return
	}
	r.WaitingFor = text.Line(hold.Reason, ledger.MaxReason)
	if r.rolling.recheck == nil {
		r.rolling.rechecks++
		pause := min(time.Duration(r.rolling.rechecks)*time.Second, longestRecheck)
		r.rolling.recheck = workflow.NewTimerWithOptions(ctx, pause, workflow.TimerOptions{Summary: "wait for failed servers to be repaired"})
	}
}
