package entities

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// scopeRun reads the plan and the roster, which are too large to pass through a run's history.
func (a *activities) scopeRun(ctx context.Context, request protocol.Request) (protocol.Scope, error) {
	if !request.Operation.Planned() {
		return a.scopeRoster(ctx, request)
	}
	state, p, err := a.stateAndPlan(ctx, request)
	if err != nil {
		return protocol.Scope{}, err
	}
	scope := protocol.Scope{ServerCount: len(p.Servers), Project: state.Project}
	roster, _, rosterErr := state.NextRoster(p)
	scope.Selected, err = request.Select(p.ServerNames())
	if err := cmp.Or(state.CheckEnvironment(p.Environment), rosterErr, err); err != nil {
		return scope, protocol.Refused.Wrap(err)
	}
	for _, barrier := range p.Barriers {
		scope.Tallies = append(scope.Tallies, dag.Tally{Task: barrier.Task, Need: barrier.Need, Of: len(barrier.Servers)})
	}
	if request.Operation == cluster.Apply && cluster.AnyCloud(roster, scope.Selected) {
		scope.Cloud, err = a.cloud(ctx, request.Cluster, request.Credentials)
	}
	return scope, err
}

func (a *activities) scopeRoster(ctx context.Context, request protocol.Request) (protocol.Scope, error) {
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return protocol.Scope{}, err
	}
	scope := protocol.Scope{ServerCount: len(state.Roster), Project: state.Project}
	if request.Operation == cluster.Correct {
		scope.Selected, err = request.Select(cluster.Names(state.Roster))
		return scope, protocol.Refused.Wrap(err)
	}
	scope.Selected, err = state.SelectForDestroy(request.Filter)
	if err := cmp.Or(state.CheckApproval(request.Approval), err); err != nil {
		return scope, protocol.Refused.Wrap(err)
	}
	whole := scope.Selected.Len() == len(state.Roster)
	if cluster.AnyCloud(state.Roster, scope.Selected) || whole && state.Project.Bound() {
		scope.Cloud, err = a.cloud(ctx, request.Cluster, cmp.Or(request.Credentials, state.Credentials))
	}
	return scope, err
}

func (a *activities) stateAndPlan(ctx context.Context, request protocol.Request) (cluster.State, *plan.Plan, error) {
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return state, nil, err
	}
	p, err := a.blobs.Plan(ctx, request.Cluster, request.Plan)
	return state, p, err
}

// cast is the servers of a run, by index. Not every run has a plan.
type cast struct {
	names []string
	plan  *plan.Plan
}

func (a *activities) cast(ctx context.Context, run protocol.RunRef) (cast, error) {
	if !run.Operation.Planned() {
		state, err := entity.Cluster(ctx, a.client, run.Owner.Cluster)
		if active := state.Active(); err == nil && (active == nil || active.Nonce != run.Nonce) {
			err = protocol.Refused.Errorf("this run no longer holds the cluster")
		}
		return cast{names: cluster.Names(state.Roster)}, err
	}
	p, err := a.blobs.Plan(ctx, run.Owner.Cluster, run.Plan)
	if err != nil {
		return cast{}, err
	}
	return cast{names: p.ServerNames(), plan: p}, nil
}

func (c cast) steps(server int) []dag.Step {
	if c.plan == nil {
		return nil
	}
	return c.plan.Steps(server)
}

// concerning returns the verdicts that any of the steps awaits.
func concerning(steps []dag.Step, verdicts dag.Verdicts) dag.Verdicts {
	return slices.DeleteFunc(slices.Clone(verdicts), func(verdict dag.Verdict) bool {
		return !slices.ContainsFunc(steps, func(step dag.Step) bool { return slices.Contains(step.Awaits, verdict.Barrier) })
	})
}
