package publishing

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// trial is the world of a dry run, which takes no turn at the publisher and leaves nothing in its history.
type trial struct {
	*Activities
	ctx context.Context
	// patience is what is left of the time for outages.
	patience time.Duration
	// limited is set once a read has met the rate limit.
	limited error
}

func (t *trial) Now() time.Time { return time.Now() }

func (t *trial) ReconcileBalancer(order publish.BalancerRequest) publish.Outcome {
	return t.read(func() (publish.Outcome, error) { return t.balancers.Balance(t.ctx, order) })
}

func (t *trial) ReconcileRecord(order publish.RecordRequest) publish.Outcome {
	return t.read(func() (publish.Outcome, error) { return t.zones.Point(t.ctx, order) })
}

// read repeats only what has failed, since a repeat of the whole activity would list the project again. The outcome has an error's text.
func (t *trial) read(try func() (publish.Outcome, error)) publish.Outcome {
	const pause = 500 * time.Millisecond
	for {
		began := time.Now()
		outcome, err := try()
		kind := failure.KindOf(err)
		if kind == failure.RateLimited {
			t.limited = err
		}
		if kind != failure.Unreachable {
			return outcome
		}
		t.patience -= time.Since(began) + pause
		if t.patience < 0 || t.ctx.Err() != nil {
			return outcome
		}
		time.Sleep(pause)
	}
}

// tryPublication says what a pass would do now.
func (a *Activities) tryPublication(ctx context.Context, request protocol.PublishRequest) (publish.Report, error) {
	state, err := entity.Publisher(ctx, a.client, ownership.Owner{Cluster: request.Cluster})
	if err != nil || state.IsIdle() {
		return publish.Report{DryRun: true}, err
	}
	if state.Suspended {
		return publish.SuspendedReport(true), nil
	}
	scope := state.Scope()
	scope.SkipSSH = request.SkipSSH
	return (&trial{Activities: a, ctx: ctx}).run(state, scope, nil)
}

func (t *trial) run(state *publish.State, scope publish.Scope, coming *forecast) (publish.Report, error) {
	survey, err := t.survey(t.ctx, scope, coming)
	if err != nil {
		return publish.Report{}, err
	}
	return state.Reconcile(&survey, t, true), t.ctx.Err()
}

// Plan says what publishing a source would do, once its servers exist and its new instances work. One with no plan unpublishes everything.
func (a *Activities) Plan(ctx context.Context, owner ownership.Owner, source publish.Source, query protocol.ChangeSetRequest) (publish.Report, error) {
	state, err := entity.Publisher(ctx, a.client, owner)
	if err != nil {
		return publish.Report{}, err
	}
	services, err := a.readServices(ctx, protocol.BlobRef{Cluster: owner.Cluster, Digest: source.Desired})
	if err != nil || state.IsIdle() && len(services) == 0 && !state.Scope().Discover {
		return publish.Report{}, err
	}
	state.Switch(source, nil)
	state.ApplyRenames(services)
	state.DrainMarks = nil
	world := &trial{Activities: a, ctx: ctx, patience: query.RetryTimeout}
	report, err := world.run(state, state.Scope(), &forecast{selected: query.Selected, publisher: state})
	if err == nil && query.RetryTimeout > 0 && world.limited != nil {
		return report, world.limited
	}
	report.Protected = state.Protected
	report.Changes = append(report.Changes, state.PendingDeletions()...)
	return report, err
}
