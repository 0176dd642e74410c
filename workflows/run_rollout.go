package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// gatherFor is the longest that the first batch waits to hear who else wants a turn, so that
// it is chosen by order and failure domain, and not by who was quickest.
const gatherFor = 3 * time.Second

// rolling is what a run need not carry over when it continues as new.
type rolling struct {
	// settled is true while nothing has happened that could free a turn.
	settled bool
	gather  workflow.Future
}

func (r *run) hearRollout(report protocol.Report) {
	if report.Rolls != nil {
		r.Rollout.Join(report.Server, *report.Rolls)
	}
	if report.GivesTurn || report.Totals != nil {
		r.Rollout.Leave(report.Server, report.FailedInTurn)
	}
	if report.WantsTurn && report.Totals == nil {
		r.Rollout.Ask(report.Server, *report.Rolls)
	}
	r.rolling.settled, r.GatesDue = false, r.GatesDue || report.Disturbed
	if report.StopsRollout != "" {
		r.stopRollout(report.StopsRollout)
	} else if r.Rollout.Stopped {
		r.stopRollout(fmt.Sprintf("the rollout stopped after %s, more than max_failures allows", text.Count(r.Rollout.Failed.Len(), "failed server")))
	}
}

func (r *run) stopRollout(reason string) {
	if r.Rollout.Stopped = true; r.Control.RolloutStopped == "" {
		r.Control.Seq++
		r.Control.RolloutStopped = text.Line(reason, ledger.MaxReason)
	}
}

func (r *run) gathering() bool {
	return r.Rollout.Batch == 0 && r.Rollout.Waiting()+r.Finished.Len() < r.ServerCount && (r.rolling.gather == nil || !r.rolling.gather.IsReady())
}

// rolloutStirs reports whether mayGrant has something to do.
func (r *run) rolloutStirs() bool {
	if r.rolling.settled || r.Control.Paused || r.Control.Cancelled || r.Rollout.Waiting() == 0 {
		return false
	}
	return !r.gathering() || r.rolling.gather == nil
}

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
			r.stopRollout("the rollout stopped between two batches: " + protocol.Message(err))
		} else {
			r.Convergence = nil
			r.note(fmt.Sprintf("the gates hold after batch %d", r.Rollout.Batch))
		}
		// A command may have come meanwhile.
		return nil
	}
	r.rolling.settled = true
	granted := r.Rollout.Grant()
	if len(granted) == 0 {
		return nil
	}
	news := protocol.Broadcast{Audience: r.audience(slices.Min(granted), slices.Max(granted)+1), Control: r.Control, Batch: r.Rollout.Batch}
	for _, server := range granted {
		news.Granted.Add(server)
	}
	summary := fmt.Sprintf("batch %d: let %s change", r.Rollout.Batch, text.Count(len(granted), "server"))
	_, err := call(ctx, bookkeeping(summary), protocol.TellServers, news)
	return err
}
