package publication

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
)

// trial is the world of a dry run, which takes no turn at the publisher and leaves nothing in its history.
type trial struct {
	*Activities
	ctx context.Context
}

func (t trial) Now() time.Time { return time.Now() }

func (t trial) Balance(order publish.BalancerOrder) publish.Outcome {
	outcome, _ := t.balancers.Balance(t.ctx, order) // The outcome has the fault.
	return outcome
}

func (t trial) Point(order publish.RecordOrder) publish.Outcome {
	outcome, _ := t.zones.Point(t.ctx, order) // The outcome has the fault.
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
	return a.try(ctx, state, scope, nil)
}

func (a *Activities) try(ctx context.Context, state *publish.State, scope publish.Scope, coming *forecast) (publish.Report, error) {
	survey, err := a.survey(ctx, scope, coming)
	if err != nil {
		return publish.Report{}, err
	}
	return state.Reconcile(&survey, trial{Activities: a, ctx: ctx}, true), ctx.Err()
}

// Foresee says what publishing a source would do, once its servers exist and its new instances work. One with no plan unpublishes everything.
func (a *Activities) Foresee(ctx context.Context, owner ownership.Owner, source publish.Source, selected dag.Set) (publish.Report, error) {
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
	report, err := a.try(ctx, state, state.Scope(), &forecast{selected: selected, publisher: state})
	report.Changes = append(report.Changes, state.Outstanding()...)
	return report, err
}
