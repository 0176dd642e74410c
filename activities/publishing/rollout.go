package publishing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// rolloutChecker has the activities with which a run finds out whether it can go on without an outage of a service.
// They probe on their own, and work on a copy of the publisher's state.
type rolloutChecker struct {
	store
	observer observer
}

// checkServerHealth probes the instances on one drained server.
func (c rolloutChecker) checkServerHealth(ctx context.Context, check protocol.ServerHealthCheck) (publish.Wait, error) {
	state, err := entity.Publisher(ctx, c.client, ownership.Owner{Cluster: check.Cluster})
	if err != nil {
		return publish.Wait{}, err
	}
	want, err := c.desiredState(ctx, check.Cluster, cmp.Or(check.Desired, state.Desired))
	if err != nil {
		return publish.Wait{}, err
	}
	servers, err := c.readServers(ctx, check.Cluster, want, []string{check.DrainMark.Server})
	if err != nil {
		return publish.Wait{}, err
	}

	services := publish.InstancesOn(check.DrainMark.Server, want.Services)
	observed := publish.Observation{Services: services, Probes: c.observer.probeAll(ctx, services, servers)}

	state.Uptime.Record(time.Now())
	wait := state.HealthWait(publish.HealthQuery{
		DrainMark:    check.DrainMark,
		Desired:      want,
		Observation:  &observed,
		Since:        check.Since,
		AllInstances: check.AllInstances,
	})
	return wait, ctx.Err()
}

// checkCutover probes the services that a run redefines, both as they are published and as the run wants them.
func (c rolloutChecker) checkCutover(ctx context.Context, run protocol.RunRef) (publish.Wait, error) {
	state, err := entity.Publisher(ctx, c.client, run.Owner)
	if err != nil {
		return publish.Wait{}, err
	}
	publishedServices, err := c.services(ctx, run.Owner.Cluster, state.Desired)
	if err != nil {
		return publish.Wait{}, err
	}
	want, err := c.desiredState(ctx, run.Owner.Cluster, run.Desired)
	if err != nil {
		return publish.Wait{}, err
	}

	redefined := publish.RedefinedServices(publishedServices, want)
	if len(redefined) == 0 {
		return publish.Wait{}, nil
	}

	scope := state.ProbeScope()
	asPublished, err := c.observer.observe(ctx, scope)
	if err != nil {
		return publish.Wait{}, err
	}
	scope.Desired = run.Desired
	asWanted, err := c.observer.observe(ctx, scope)
	if err != nil {
		return publish.Wait{}, err
	}
	wait := publish.CutoverWait(redefined, &asPublished, &asWanted)
	checks := publish.PortChecks(redefined, want.Services)
	if wait.Reason != "" || len(checks) == 0 {
		return wait, nil
	}

	servers, err := c.readServers(ctx, run.Owner.Cluster, want, scope.ServerNames(checks))
	if err != nil {
		return publish.Wait{}, err
	}
	ports := publish.Observation{Services: checks, Probes: c.observer.probeAll(ctx, checks, servers)}
	wait = publish.PortWait(&asPublished, &ports)
	if wait.Reason != "" {
		return wait, ctx.Err()
	}

	rechecks := publish.PortRechecks(&ports)
	fromServers := publish.Observation{Services: rechecks, Probes: c.observer.probeAll(ctx, rechecks, servers)}
	return publish.PortWait(&asPublished, &fromServers), ctx.Err()
}

// review probes the services and reads the servers, for a run that is about to start its next batch.
func (c rolloutChecker) review(ctx context.Context, query protocol.RolloutQuery) (rollout.Review, error) {
	want, names, err := c.runServers(ctx, query.Run)
	if err != nil || want.OnlyRemovesTasks() {
		return rollout.Review{}, err
	}

	var services []rollout.Service
	if query.Run.Publishes {
		availability, err := c.availability(ctx, query.Run, want)
		if err != nil {
			return rollout.Review{}, err
		}
		services = publish.RolloutServices(availability, names)
	}

	hasUnhealthy := func(service rollout.Service) bool { return len(service.Unhealthy) > 0 }
	needsStates := slices.ContainsFunc(services, hasUnhealthy) || !query.NoneFailedBefore
	servers, err := c.rolloutServers(ctx, query, names, needsStates)
	if err != nil {
		return rollout.Review{}, err
	}
	return rollout.NewReview(servers, services, query.BarrierResults), nil
}

// runServers returns the run's desired state, or the applied one if it has none, and its servers' names by index.
func (c rolloutChecker) runServers(ctx context.Context, run protocol.RunRef) (*desired.Cluster, []string, error) {
	if run.Operation.WorksFromDesired() {
		want, err := c.desiredState(ctx, run.Owner.Cluster, run.Desired)
		if err != nil {
			return nil, nil, err
		}
		return want, want.ServerNames(), nil
	}

	state, err := entity.Cluster(ctx, c.client, run.Owner.Cluster)
	if err != nil {
		return nil, nil, err
	}
	applied, err := c.desiredState(ctx, run.Owner.Cluster, state.Desired)
	return applied, cluster.Names(state.Roster), err
}

// rolloutServers queries the servers' workflows only if needsStates is true, since that is slow in a large cluster.
// Even then it leaves out the servers that the run does not change.
func (c rolloutChecker) rolloutServers(
	ctx context.Context, query protocol.RolloutQuery, names []string, needsStates bool,
) ([]rollout.Server, error) {
	servers := make([]rollout.Server, len(names))
	var queriedIndexes []int
	var queriedNames []string
	for i, name := range names {
		servers[i] = rollout.Server{Name: name, Selected: query.Selected.Has(i), Done: query.Finished.Has(i)}
		if needsStates && servers[i].Selected && !query.UpToDate.Has(i) {
			queriedIndexes = append(queriedIndexes, i)
			queriedNames = append(queriedNames, name)
		}
	}

	withoutEvents := protocol.StatusFilter{EventsAfter: math.MaxInt32}
	states, err := entity.FilteredServers(ctx, c.client, query.Run.Owner.Cluster, queriedNames, withoutEvents)
	if err != nil {
		return nil, err
	}
	for position, i := range queriedIndexes {
		servers[i] = states[position].RolloutServer(query.Run, query.Finished.Has(i))
	}
	return servers, nil
}

// availability probes the published services. It probes an unhealthy instance once more, with the run's own health
// check, since a server that the run has changed already may answer only that one.
func (c rolloutChecker) availability(
	ctx context.Context, run protocol.RunRef, want *desired.Cluster,
) ([]publish.Availability, error) {
	state, err := entity.Publisher(ctx, c.client, run.Owner)
	if err != nil || state.Desired == "" {
		return nil, err
	}

	scope := state.ProbeScope()
	asPublished, err := c.observer.observe(ctx, scope)
	if err != nil {
		return nil, err
	}
	services := state.Availability(&asPublished, want, time.Now())

	for _, service := range services {
		scope.OnlyServers = append(scope.OnlyServers, service.Unhealthy...)
	}
	if len(scope.OnlyServers) == 0 {
		return services, nil
	}

	scope.Desired = cmp.Or(run.Desired, scope.Desired)
	asWanted, err := c.observer.observe(ctx, scope)
	if err != nil {
		return nil, err
	}
	for i := range services {
		services[i].ApplyProbes(&asWanted)
	}
	return services, nil
}
