package coordination

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// scopeRun reads the plan and the roster, which are too large to pass through a run's history.
func (a *activities) scopeRun(ctx context.Context, request protocol.Request) (protocol.Scope, error) {
	if !request.Operation.WorksFromDesired() {
		return a.scopeRoster(ctx, request)
	}
	state, p, err := a.stateAndPlan(ctx, request)
	if err != nil {
		return protocol.Scope{}, err
	}
	roster, _, rosterErr := state.NextRoster(p)
	if request.Operation != cluster.Apply {
		roster = roster[:len(p.Servers)]
	}
	scope := protocol.Scope{ServerCount: len(p.Servers), RosterCount: len(roster)}
	scope.Selected, err = request.Select(cluster.Names(roster))
	if err := cmp.Or(state.CheckEnvironment(p.Environment), rosterErr, err); err != nil {
		return scope, failure.Permanent.Wrap(err)
	}
	if request.ExpectedDesired != "" && request.ExpectedDesired != state.Desired {
		return scope, failure.Permanent.Errorf("another plan has been applied meanwhile")
	}
	scope.Selected = p.WithoutUnenrolled(scope.Selected, len(roster))
	if request.Operation == cluster.Apply || request.Operation == cluster.Task {
		scope.Drain = p.DrainSettings()
	}
	for _, barrier := range p.Barriers {
		scope.Tallies = append(scope.Tallies, dag.BarrierCounter{Task: barrier.Task, Need: barrier.Required, Total: len(barrier.Servers)})
	}
	if request.Operation == cluster.Task {
		return scope, nil
	}
	needed := cluster.AnyHetzner(roster, scope.Selected) || request.SelectsAll() && p.UsesHetzner()
	// A cluster that has lost its last Hetzner server may still have shared resources to remove.
	if needed || request.SelectsAll() && state.Project.IsBound() {
		scope.Cloud, err = a.cloud(ctx, request.Cluster, request.Credentials, needed)
	}
	return scope, err
}

func (a *activities) scopeRoster(ctx context.Context, request protocol.Request) (protocol.Scope, error) {
	last, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return protocol.Scope{}, err
	}
	state := last.UnlessDestroyed()
	scope, needed := protocol.Scope{ServerCount: len(state.Roster)}, true
	switch {
	case request.Operation == cluster.Destroy:
		scope.Selected, err = state.SelectForDestroy(request.Filter)
		needed = cluster.AnyHetzner(state.Roster, scope.Selected) || request.SelectsAll() && (state.Project.IsBound() || state.Generation == 0 && request.WorksWithoutState())
	case request.Operation == cluster.MoveFloatingIP && !state.Project.IsBound():
		err = fmt.Errorf("cluster %s has no floating IPs; add floating_ips to its spec, and run slipway apply", request.Cluster)
	case request.Operation == cluster.Restore:
		needed = false
	case request.Operation == cluster.CorrectLedger, request.Operation == cluster.Node:
		scope.Selected, err = request.Select(cluster.Names(state.Roster))
		needed = false
	case len(request.Servers) > 0:
		scope.Selected, err = request.Select(cluster.Names(state.Roster))
	}
	if err != nil {
		return scope, failure.Permanent.Wrap(err)
	}
	if state.Desired != "" && (request.Operation != cluster.Destroy || !request.SelectsAll()) {
		applied, err := a.blobs.Desired(ctx, request.Cluster, state.Desired)
		if err != nil {
			return scope, err
		}
		scope.Drain = applied.DrainSettings()
	}
	if !needed {
		return scope, nil
	}
	scope.Cloud, err = a.cloud(ctx, request.Cluster, cmp.Or(request.Credentials, state.Credentials), true)
	return scope, err
}

func (a *activities) cloud(ctx context.Context, clusterName string, credentials digest.Digest, needed bool) (protocol.HetznerAccess, error) {
	stored, err := a.blobs.Credentials(ctx, clusterName, credentials)
	if err == nil && needed && stored.Cloud.Token == "" {
		err = failure.Permanent.Errorf("this needs a Hetzner API token; set HCLOUD_TOKEN")
	}
	return stored.Cloud, err
}

func (a *activities) stateAndPlan(ctx context.Context, request protocol.Request) (cluster.State, *desired.Cluster, error) {
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return state, nil, err
	}
	p, err := a.blobs.Desired(ctx, request.Cluster, request.Desired)
	return state.UnlessDestroyed(), p, err
}

// cast is the servers of a run, by index. Not every run has a plan.
type cast struct {
	names   []string
	plan    *desired.Cluster
	rollout dag.Limit
}

func (a *activities) cast(ctx context.Context, run protocol.RunRef) (cast, error) {
	if !run.Operation.WorksFromDesired() {
		state, err := entity.Cluster(ctx, a.client, run.Owner.Cluster)
		active := state.ActiveRun()
		if err == nil && (active == nil || active.Nonce != run.Nonce) {
			err = failure.Permanent.Errorf("this run no longer holds the cluster")
		}
		if err != nil || run.Drain == nil {
			return cast{names: cluster.Names(state.Roster)}, err
		}
		applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
		return cast{names: cluster.Names(state.Roster), rollout: cmp.Or(applied, &desired.Cluster{}).Rollout}, err
	}
	p, err := a.blobs.Desired(ctx, run.Owner.Cluster, run.Desired)
	if err != nil {
		return cast{}, err
	}
	return cast{names: p.ServerNames(), plan: p, rollout: p.Rollout}, nil
}

func (c cast) steps(server int) []dag.Step {
	if c.plan == nil {
		return nil
	}
	return c.plan.Steps(server)
}

// concerning returns the verdicts that any of the steps awaits.
func concerning(steps []dag.Step, verdicts dag.BarrierResults) dag.BarrierResults {
	return slices.DeleteFunc(slices.Clone(verdicts), func(verdict dag.BarrierResult) bool {
		return !slices.ContainsFunc(steps, func(step dag.Step) bool { return slices.Contains(step.Awaits, verdict.Barrier) })
	})
}

// scopeEvents goes by the request's plan if that is to be the cluster's, and else by the applied one.
func (a *activities) scopeEvents(ctx context.Context, request protocol.Request, scope *protocol.Scope) error {
	stored := request.Desired
	if request.Operation != cluster.Apply {
		state, err := entity.Cluster(ctx, a.client, request.Cluster)
		stored = state.UnlessDestroyed().Desired
		if err != nil || stored == "" {
			return err
		}
	}
	p, err := a.blobs.Desired(ctx, request.Cluster, stored)
	if err == nil {
		scope.EmitsRunEvents, scope.EmitsTaskEvents = p.HasSinkFor("run"), p.HasSinkFor("task")
	}
	return err
}
