package publishing

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// reviewRollout probes the services and reads the servers, for a run that is about to start a batch.
func (a *Activities) reviewRollout(ctx context.Context, query protocol.RolloutQuery) (rollout.Review, error) {
	name := query.Run.Owner.Cluster
	coming, names, err := a.rolloutPlan(ctx, query.Run)
	if err != nil || coming.OnlyRemovesTasks() {
		return rollout.Review{}, err
	}
	var services []rollout.Service
	if query.Run.Publishes {
		available, err := a.availability(ctx, query.Run, coming)
		if err != nil {
			return rollout.Review{}, err
		}
		services = byIndex(available, names)
	}
	servers := make([]rollout.Server, len(names))
	var indexes []int
	var asked []string
	unhealthy := slices.ContainsFunc(services, func(service rollout.Service) bool { return len(service.Unhealthy) > 0 })
	for i, server := range names {
		servers[i] = rollout.Server{Name: server, Selected: query.Selected.Has(i), Done: query.Finished.Has(i)}
		if servers[i].Selected && !query.UpToDate.Has(i) && (unhealthy || !query.NoneFailedBefore) {
			indexes, asked = append(indexes, i), append(asked, server)
		}
	}
	states, err := entity.FilteredServers(ctx, a.client, name, asked, protocol.StatusFilter{EventsAfter: math.MaxInt32})
	if err != nil {
		return rollout.Review{}, err
	}
	for at, i := range indexes {
		servers[i] = states[at].RolloutServer(query.Run, query.Finished.Has(i))
	}
	return rollout.NewReview(servers, services, query.BarrierResults), nil
}

// rolloutPlan returns a run's plan or else the applied one, and the names of the run's servers by index.
func (a *Activities) rolloutPlan(ctx context.Context, run protocol.RunRef) (*desired.Cluster, []string, error) {
	if run.Operation.WorksFromDesired() {
		p, err := a.plan(ctx, protocol.BlobRef{Cluster: run.Owner.Cluster, Digest: run.Desired})
		return p, p.ServerNames(), err
	}
	state, err := entity.Cluster(ctx, a.client, run.Owner.Cluster)
	if err != nil {
		return nil, nil, err
	}
	p, err := a.plan(ctx, protocol.BlobRef{Cluster: run.Owner.Cluster, Digest: state.Desired})
	return p, cluster.Names(state.Roster), err
}

func (a *Activities) availability(ctx context.Context, run protocol.RunRef, coming *desired.Cluster) ([]publish.Availability, error) {
	state, err := entity.Publisher(ctx, a.client, run.Owner)
	if err != nil || state.Desired == "" {
		return nil, err
	}
	scope := state.Scope()
	scope.Discover = false
	survey, err := a.survey(ctx, scope, nil)
	if err != nil {
		return nil, err
	}
	available := state.Availability(&survey, coming, time.Now())
	for _, service := range available {
		scope.OnlyServers = append(scope.OnlyServers, service.Unhealthy...)
	}
	if len(scope.OnlyServers) == 0 {
		return available, nil
	}
	if run.Desired != "" {
		scope.Desired = run.Desired
	}
	survey, err = a.survey(ctx, scope, nil)
	if err != nil {
		return nil, err
	}
	for i := range available {
		available[i].ApplyProbes(&survey)
	}
	return available, nil
}

func byIndex(available []publish.Availability, names []string) (services []rollout.Service) {
	index := map[string]int{}
	for i, name := range names {
		index[name] = i
	}
	indexes := func(servers []string) (found []int) {
		for _, server := range servers {
			if i, known := index[server]; known {
				found = append(found, i)
			}
		}
		slices.Sort(found)
		return found
	}
	for _, a := range available {
		services = append(services, rollout.Service{
			Name: a.Service, Healthy: indexes(a.Serving), Down: indexes(slices.Concat(a.Unhealthy, a.Idle)), Unhealthy: indexes(a.Unhealthy),
		})
	}
	return services
}
