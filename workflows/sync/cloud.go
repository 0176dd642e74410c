package sync

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// surveyTries lets a sync see past one bad reply. It waits out no outage: the next sync is its retry.
const surveyTries = 3

func (s *syncing) compares(now time.Time) bool {
	return s.ActiveRun == 0 && (!s.request.Scheduled || !s.LastComparison.IsFresh(now))
}

// askProvider leaves every Hetzner server unknown if it gets no answer.
func (s *syncing) askProvider(ctx workflow.Context) (err error) {
	if s.Account == nil {
		return nil
	}
	query := protocol.HetznerQuery{Basis: s.Basis, Account: *s.Account, Compare: s.compares(s.Basis.StartedAt)}
	for try := 1; ; try++ {
		s.cloud, err = wf.Execute(ctx, wf.Options("list the Hetzner project"), protocol.ObserveHetzner, query)
		if failure.KindOf(err) != failure.Unreachable || try == surveyTries {
			break
		}
		if err := workflow.NewTimerWithOptions(ctx, time.Duration(try)*500*time.Millisecond, workflow.TimerOptions{Summary: "wait for Hetzner's API"}).Get(ctx, nil); err != nil {
			return err
		}
	}
	kind := failure.KindOf(err)
	if kind == "" || kind == failure.Superseded {
		return err
	}
	s.cloud.Servers.Error = text.Line(failure.Message(err), ledger.MaxReason)
	s.report.AddErrors("every Hetzner server is unknown: " + s.cloud.Servers.Error)
	return nil
}

// reviewCloud reports how the resources differ from the plan, and repairs what it may.
func (s *syncing) reviewCloud(ctx workflow.Context) error {
	switch {
	case s.Account == nil:
		s.clear(drift.Cleared(s.OpenDrift, cluster.CloudDrift, nil))
	case s.ActiveRun > 0 || s.cloud.Servers.Error != "":
	case s.cloud.CompareError != "":
		s.report.AddErrors("the cloud's resources were not compared: " + s.cloud.CompareError)
	case !s.compares(s.Basis.StartedAt):
		s.report.ComparedAt = s.LastComparison.At
		s.report.AddFindings(s.LastComparison.Findings...)
	default:
		s.report.ComparedAt = s.Basis.StartedAt
		for _, difference := range s.cloud.Differences {
			difference.Repaired = s.repairCloud(ctx, difference)
			s.report.AddFindings(difference.Finding)
		}
		s.report.Totals.Drift += s.cloud.Unlisted
		s.clear(s.cloud.Cleared)
	}
	return ctx.Err()
}

func (s *syncing) repairCloud(ctx workflow.Context, difference drift.Difference) bool {
	if difference.Step == nil || !s.mayRepair(ctx, difference.Repair) {
		return false
	}
	_, err := wf.Execute(ctx, repairing("repair "+difference.Subject), protocol.ApplyStep, protocol.ApplyStepRequest{HetznerAccount: *s.Account, Step: *difference.Step})
	if err != nil {
		s.report.AddErrors(difference.Subject + " was not repaired: " + failure.Message(err))
	}
	return err == nil
}
