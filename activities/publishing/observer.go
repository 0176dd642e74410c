package publishing

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/activities/publishing/health"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const parallelProbes = 64

// observer gathers the input of a pass: the services, the states of their servers, and a probe of each instance.
type observer struct {
	store
	hetzner hetznerReader
	prober  health.Prober
	// forecast, if set, makes the observer see things as an apply will leave them, and not as they are.
	forecast *forecast
}

// forecast is an apply that has not happened yet.
type forecast struct {
	// selected has the servers that the apply works on.
	selected  dag.Set
	publisher *publish.State
}

func (o observer) readServices(ctx context.Context, ref protocol.BlobRef) (desired.Services, error) {
	return o.services(ctx, ref.Cluster, ref.Digest)
}

func (o observer) observe(ctx context.Context, scope publish.Scope) (publish.Observation, error) {
	want, err := o.desiredState(ctx, scope.Owner.Cluster, scope.Desired)
	if err != nil {
		return publish.Observation{}, err
	}
	observed := scope.NewObservation(want.Services)
	observed.APIServices = want.APIServices()
	if observed.Partial && len(observed.Services) == 0 {
		return observed, nil
	}

	servers, err := o.readServers(ctx, scope.Owner.Cluster, want, scope.ServerNames(observed.Services))
	if err != nil {
		return observed, err
	}
	o.hetzner.refreshServers(ctx, scope, servers)
	if o.forecast != nil {
		servers.assumeApplied(ctx, dag.Pick(o.forecast.selected, want.Servers))
	}
	if scope.SkipSSH {
		servers.disableSSH()
	}

	observed.EndedRuns, err = o.endedRuns(ctx, &servers.cluster, scope.RunNonces)
	if err != nil {
		return observed, err
	}
	if scope.Discover {
		observed.Discovered = o.hetzner.discover(ctx, scope)
	}
	observed.Servers = servers.observed
	observed.Probes = o.probeAll(ctx, observed.Services, servers)

	// A probe that was cut short looks like a timeout, so the observation must not be used.
	return observed, ctx.Err()
}

// endedRuns returns those of the nonces whose runs have ended. The cluster's state still has a run as active after
// someone has terminated it, so Temporal is asked too.
func (o observer) endedRuns(ctx context.Context, state *cluster.State, nonces []string) ([]string, error) {
	active := state.ActiveRun()
	if active == nil || len(nonces) == 0 {
		return nonces, nil
	}

	isOpen, err := entity.IsOpen(ctx, o.client, active.WorkflowID)
	if err != nil || !isOpen {
		return nonces, err
	}
	isActive := func(nonce string) bool { return nonce == active.Nonce }
	return slices.DeleteFunc(slices.Clone(nonces), isActive), nil
}

// probeAll returns the probes in the layout of publish.Observation.Probes. servers must have every instance's server.
func (o observer) probeAll(ctx context.Context, services desired.Services, servers serverSet) [][]publish.Probe {
	var group errgroup.Group
	group.SetLimit(parallelProbes)

	probes := make([][]publish.Probe, len(services))
	for i, service := range services {
		probes[i] = make([]publish.Probe, len(service.Instances))
		for j, instance := range service.Instances {
			group.Go(func() error {
				probes[i][j] = o.probe(ctx, service, instance, servers)
				return nil
			})
		}
	}
	_ = group.Wait() // A probe returns no error.
	return probes
}

func (o observer) probe(
	ctx context.Context, service desired.Service, instance desired.Instance, servers serverSet,
) publish.Probe {
	i, _ := publish.ServerIndex(servers.observed, instance.Server)
	server := servers.observed[i]
	state := &servers.states[i]
	if o.forecast != nil && o.forecast.publisher.AssumesHealthy(service.Name, instance, server) {
		return publish.Probe{Result: publish.ProbePassed}
	}

	target := publish.ProbeTarget{
		Health:        service.Health,
		Instance:      instance,
		Server:        server,
		BehindBastion: !state.Target().IsDirect(),
		InService:     state.InService,
		Tasks:         state.Entries,
	}
	method, knownResult := target.Method()
	if method == publish.NoConnection {
		return knownResult
	}

	check := health.Check{Health: service.Health, Address: target.Address(), InstancePort: instance.Port}
	check.ProxyHeader = service.ExpectsProxyHeader(instance, cmp.Or(service.Health.Port, instance.Port))
	if method == publish.ConnectOverSSH {
		check.From = new(state.Target())
	}
	probe := o.prober.Probe(ctx, check)
	probe.Reason = text.Line(probe.Reason, publish.MaxReason)
	return probe
}
