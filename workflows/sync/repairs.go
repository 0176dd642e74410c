package sync

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// maxRepairDelay is how long a repair may wait for a worker. After that, the check that allowed it is too old.
const maxRepairDelay = 20 * time.Second

// wantsRepair reports whether both the spec and the request allow a kind of repair.
func (s *syncer) wantsRepair(repair desired.Repair) bool {
	return !s.request.NoRepair && slices.Contains(s.scope.Repairs, repair)
}

// repairGuard keeps repairs at Hetzner and in Kubernetes from undoing the work of a run.
type repairGuard struct {
	*syncer
	// stopped is true once a check has not ruled out a new run. No later repair is tried.
	stopped bool
}

// allows must be called right before each repair, since a run with another desired state may start at any time.
func (g *repairGuard) allows(ctx workflow.Context, repair desired.Repair) bool {
	if g.stopped || g.hasActiveRun() || !g.wantsRepair(repair) {
		return false
	}

	unapplied := g.scope.UnappliedRun
	if unapplied != nil {
		const note = "nothing is repaired until an apply has followed run %d, %s"
		g.report.AddNotes(fmt.Sprintf(note, unapplied.Number, unapplied.Title()))
		return false
	}

	options := wf.Options("check that no run has begun")
	noRunStarted, err := wf.Execute(ctx, options, protocol.CheckNoRunStarted, g.scope.Basis)
	if err == nil && !noRunStarted {
		g.report.AddNotes("a run has begun meanwhile, so nothing more was repaired")
	}
	g.stopped = !noRunStarted
	return noRunStarted
}

// repairOptions make a repair start soon after repairGuard has allowed it, or not at all. The next sync tries again.
func repairOptions(summary string) workflow.ActivityOptions {
	options := wf.Options(summary)
	options.ScheduleToStartTimeout = maxRepairDelay
	options.RetryPolicy.MaximumAttempts = 1
	return options
}
