package publishing

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const dryRunRetryDelay = 500 * time.Millisecond

// Plan returns what publishing source would change, once its servers exist and its new instances are healthy.
// A source with no desired state unpublishes everything. Plan must be called from an activity.
func (a *Activities) Plan(
	ctx context.Context, owner ownership.Owner, source publish.Source, request protocol.ChangeSetRequest,
) (publish.Report, error) {
	return a.dryRunner.forecast(ctx, owner, source, request)
}

// dryRunner makes whole passes inside one activity, on a copy of the publisher's state. Such a pass does not wait for
// the publisher, and adds nothing to its history.
type dryRunner struct {
	store
	observer   observer
	reconciler reconciler
}

// dryRun returns what a pass over the published desired state would change now.
func (d dryRunner) dryRun(ctx context.Context, request protocol.PublishRequest) (publish.Report, error) {
	state, err := entity.Publisher(ctx, d.client, ownership.Owner{Cluster: request.Cluster})
	if err != nil || state.IsIdle() {
		return publish.Report{DryRun: true}, err
	}
	if state.Suspended {
		return publish.SuspendedReport(true), nil
	}

	scope := state.Scope()
	scope.SkipSSH = request.SkipSSH
	observed, err := d.observer.observe(ctx, scope)
	if err != nil {
		return publish.Report{}, err
	}

	report := state.Reconcile(&observed, &dryRunProviders{ctx: ctx, reconciler: d.reconciler}, true)
	return report, ctx.Err()
}

func (d dryRunner) forecast(
	ctx context.Context, owner ownership.Owner, source publish.Source, request protocol.ChangeSetRequest,
) (publish.Report, error) {
	state, err := entity.Publisher(ctx, d.client, owner)
	if err != nil {
		return publish.Report{}, err
	}
	services, err := d.services(ctx, owner.Cluster, source.Desired)
	if err != nil {
		return publish.Report{}, err
	}
	if !state.BeginForecast(source, services) {
		return publish.Report{}, nil
	}

	forecaster := d.observer
	forecaster.forecast = &forecast{selected: request.Selected, publisher: state}
	observed, err := forecaster.observe(ctx, state.Scope())
	if err != nil {
		return publish.Report{}, err
	}

	providers := &dryRunProviders{ctx: ctx, reconciler: d.reconciler, retryBudget: request.RetryTimeout}
	report := state.Reconcile(&observed, providers, true)
	if err := ctx.Err(); err != nil {
		return report, err
	}

	// A caller that is prepared to wait gets the error, so that its workflow waits out the rate limit and plans again.
	if request.RetryTimeout > 0 && providers.rateLimitErr != nil {
		return report, providers.rateLimitErr
	}

	report.Protected = state.Protected
	report.Changes = append(report.Changes, state.PendingDeletions()...)
	return report, nil
}

// dryRunProviders implements publish.Providers by calling the providers directly.
type dryRunProviders struct {
	ctx        context.Context
	reconciler reconciler
	// retryBudget is what is left of the time that the whole pass may spend on unreachable providers.
	retryBudget time.Duration
	// rateLimitErr is set once a call has hit the rate limit.
	rateLimitErr error
}

func (p *dryRunProviders) Now() time.Time { return time.Now() }

func (p *dryRunProviders) ReconcileBalancer(request publish.BalancerRequest) publish.Outcome {
	return p.retry(func() (publish.Outcome, error) { return p.reconciler.reconcileBalancer(p.ctx, request) })
}

func (p *dryRunProviders) ReconcileRecord(request publish.RecordRequest) publish.Outcome {
	return p.retry(func() (publish.Outcome, error) { return p.reconciler.reconcileRecord(p.ctx, request) })
}

// retry repeats a call while its provider is unreachable. That is done here and not by the workflow, since repeating
// the whole activity would list the Hetzner project again. The outcome has the message of the last error.
func (p *dryRunProviders) retry(call func() (publish.Outcome, error)) publish.Outcome {
	var outcome publish.Outcome
	attempt := func(context.Context) (bool, error) {
		began := time.Now()
		var err error
		outcome, err = call()

		kind := failure.KindOf(err)
		if kind == failure.RateLimited {
			p.rateLimitErr = err
		}
		if kind != failure.Unreachable {
			return true, nil
		}

		p.retryBudget -= time.Since(began) + dryRunRetryDelay
		return p.retryBudget < 0, nil
	}

	// This fails only if the context ends, which the caller of the pass checks.
	_ = wait.Backoff{Duration: dryRunRetryDelay}.DelayFunc().Until(p.ctx, true, true, attempt)
	return outcome
}
