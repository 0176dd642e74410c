package publication

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
)

// trial is the world of a dry run, which takes no turn at the publisher and leaves nothing in its history.
type trial struct {
	*Activities
	ctx context.Context
	// outage is the last fault that may pass by itself.
	outage error
}

func (t *trial) Now() time.Time { return time.Now() }

func (t *trial) Balance(order publish.BalancerOrder) publish.Outcome {
	return t.note(t.balancers.Balance(t.ctx, order))
}

func (t *trial) Point(order publish.RecordOrder) publish.Outcome {
	return t.note(t.zones.Point(t.ctx, order))
}

// note drops other errors, as the outcome has their text.
func (t *trial) note(outcome publish.Outcome, err error) publish.Outcome {
	if kind := protocol.KindOf(err); kind == protocol.Unreachable || kind == protocol.RateLimited {
		t.outage = err
	}
	return outcome
}

// tryPublication says what a pass would do now.
func (a *Activities) tryPublication(ctx context.Context, request protocol.PublishRequest) (publish.Report, error) {
	state, err := entity.Publisher(ctx, a.client, ownership.Owner{Cluster: request.Cluster})
	if err != nil || state.Idle() {
		return publish.Report{DryRun: true}, err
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

// Foresee says what publishing a source would do, once its servers exist and its new instances work. One with no plan unpublishes everything.
func (a *Activities) Foresee(ctx context.Context, owner ownership.Owner, source publish.Source, query protocol.PreviewQuery) (publish.Report, error) {
	state, err := entity.Publisher(ctx, a.client, owner)
	if err != nil {
		return publish.Report{}, err
	}
	services, err := a.readServices(ctx, protocol.BlobRef{Cluster: owner.Cluster, Digest: source.Plan})
	if err != nil || state.Idle() && len(services) == 0 && !state.Scope().Restock {
		return publish.Report{}, err
	}
	state.Switch(source)
	state.Marks = nil
	world := &trial{Activities: a, ctx: ctx}
	report, err := world.run(state, state.Scope(), &forecast{selected: query.Selected, publisher: state})
	if err == nil && query.Complete && world.outage != nil {
		return report, protocol.NotReady.Errorf("%s", protocol.Message(world.outage))
	}
	report.Changes = append(report.Changes, state.Outstanding()...)
	return report, err
}
