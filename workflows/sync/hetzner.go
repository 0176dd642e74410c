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

// These retries get past a bad reply. They do not wait out an outage, since the next sync is the retry for that.
const (
	maxHetznerAttempts = 3
	hetznerRetryStep   = 500 * time.Millisecond
)

// hetznerCheck reads the cluster's Hetzner project, and later reports and repairs the drift in it.
type hetznerCheck struct {
	*syncer
	repairs  *repairGuard
	observed protocol.HetznerObservation
}

// observe reads the project. If Hetzner does not answer, the state of every Hetzner server is unknown.
func (c *hetznerCheck) observe(ctx workflow.Context) error {
	if c.scope.Account == nil {
		return nil
	}

	observed, err := c.observeWithRetry(ctx)
	kind := failure.KindOf(err)
	switch {
	case err == nil:
		c.observed = observed
		return nil
	case kind == "" || kind == failure.Superseded:
		return err
	default:
		c.observed.Servers.Error = text.Line(failure.Message(err), ledger.MaxReason)
		c.report.AddErrors("every Hetzner server is unknown: " + c.observed.Servers.Error)
		return nil
	}
}

func (c *hetznerCheck) observeWithRetry(ctx workflow.Context) (protocol.HetznerObservation, error) {
	query := protocol.HetznerQuery{
		Basis:   c.scope.Basis,
		Account: *c.scope.Account,
		Compare: c.comparesResources(),
	}

	for attempt := 1; ; attempt++ {
		observed, err := wf.Execute(ctx, wf.Options("list the Hetzner project"), protocol.ObserveHetzner, query)
		if failure.KindOf(err) != failure.Unreachable || attempt == maxHetznerAttempts {
			return observed, err
		}

		pause := time.Duration(attempt) * hetznerRetryStep
		if err := wf.Sleep(ctx, pause, "wait for Hetzner's API"); err != nil {
			return observed, err
		}
	}
}

// comparesResources reports whether this sync reads all resources, and not only the servers.
func (c *hetznerCheck) comparesResources() bool {
	reusesLastComparison := c.request.Scheduled && c.scope.LastComparison.IsFresh(c.scope.Basis.StartedAt)
	return !c.hasActiveRun() && !reusesLastComparison
}

// reconcile reports how the resources differ from the desired state, and repairs what it may.
func (c *hetznerCheck) reconcile(ctx workflow.Context) error {
	switch {
	case c.scope.Account == nil:
		c.addCleared(drift.Cleared(c.scope.OpenDrift, cluster.HetznerDrift, nil))
	case c.hasActiveRun() || c.observed.Servers.Error != "":
		// The report says already why nothing was compared.
	case c.observed.CompareError != "":
		c.report.AddErrors("the cloud's resources were not compared: " + c.observed.CompareError)
	case c.comparesResources():
		c.reconcileDifferences(ctx)
	default:
		c.report.ComparedAt = c.scope.LastComparison.At
		c.report.AddFindings(c.scope.LastComparison.Findings...)
	}
	return ctx.Err()
}

func (c *hetznerCheck) reconcileDifferences(ctx workflow.Context) {
	c.report.ComparedAt = c.scope.Basis.StartedAt
	for _, difference := range c.observed.Differences {
		difference.Repaired = c.repair(ctx, difference)
		c.report.AddFindings(difference.Finding)
	}
	c.report.Totals.Drift += c.observed.Unlisted
	c.addCleared(c.observed.Cleared)
}

// repair reports whether it has repaired the difference.
func (c *hetznerCheck) repair(ctx workflow.Context, difference drift.Difference) bool {
	if difference.Step == nil || !c.repairs.allows(ctx, difference.Repair) {
		return false
	}

	request := protocol.ApplyStepRequest{Account: *c.scope.Account, Step: *difference.Step}
	if _, err := wf.Execute(ctx, repairOptions("repair "+difference.Subject), protocol.ApplyStep, request); err != nil {
		c.report.AddErrors(difference.Subject + " was not repaired: " + failure.Message(err))
		return false
	}
	return true
}
