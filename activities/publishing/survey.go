package publishing

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/activities/publishing/health"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const probesAtOnce = 64

// forecast is an apply that has yet to happen.
type forecast struct {
	selected  dag.Set
	publisher *publish.State
}

// trusts reports whether to take an instance for healthy without a probe: the apply is about to make it.
func (f *forecast) trusts(service desired.Service, instance desired.Instance, machine publish.Server) bool {
	address := machine.Address(instance.Private)
	return f != nil && address != "" && (publish.IsPlaceholder(address) || !f.publisher.HasInstance(service.Name, instance, machine))
}

func (a *Activities) surveyServices(ctx context.Context, scope publish.Scope) (publish.Observation, error) {
	return a.survey(ctx, scope, nil)
}

// survey looks at how things stand or, with a forecast, at how an apply will leave them.
func (a *Activities) survey(ctx context.Context, scope publish.Scope, coming *forecast) (survey publish.Observation, err error) {
	p, err := a.plan(ctx, protocol.BlobRef{Cluster: scope.Owner.Cluster, Digest: scope.Desired})
	if err != nil {
		return survey, err
	}
	survey = publish.Observation{Services: scope.Filter(p.Services), Partial: len(scope.OnlyServers) > 0, SkipSSH: scope.SkipSSH}
	survey.UptimeTick = publish.UptimeTick(p.Services)
	if survey.Partial && len(survey.Services) == 0 {
		return survey, nil
	}
	names := slices.Clone(scope.Edges)
	for _, service := range survey.Services {
		names = append(names, service.Servers()...)
	}
	f, err := a.muster(ctx, scope.Owner.Cluster, p, names)
	if err != nil {
		return survey, err
	}
	a.askProvider(ctx, scope, f)
	if coming != nil {
		f.anticipate(ctx, dag.Pick(coming.selected, p.Servers))
	}
	survey.EndedRuns, err = a.ended(ctx, f, scope.RunNonces)
	if err != nil {
		return survey, err
	}
	if scope.SkipSSH {
		for i := range f.machines {
			f.machines[i].StateName = ""
		}
	}
	if scope.Discover {
		stock, err := a.takeStock(ctx, scope)
		survey.Discovered = &stock
		if err != nil {
			survey.Discovered = &publish.Discovered{Error: failure.Message(hetznerapi.Classify("searching the project for the cluster's balancers and records", err))}
		}
	}
	survey.Servers, survey.Probes = f.machines, a.probeAll(ctx, survey.Services, f, coming)
	// A probe that was cut short says nothing.
	return survey, ctx.Err()
}

func (a *Activities) ended(ctx context.Context, f fleet, nonces []string) ([]string, error) {
	active := f.cluster.ActiveRun()
	if active == nil || len(nonces) == 0 {
		return nonces, nil
	}
	open, err := entity.IsOpen(ctx, a.client, active.WorkflowID)
	return slices.DeleteFunc(slices.Clone(nonces), func(nonce string) bool { return open && nonce == active.Nonce }), err
}

func (a *Activities) probeAll(ctx context.Context, services desired.Services, f fleet, coming *forecast) [][]publish.Probe {
	probes := make([][]publish.Probe, len(services))
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for i, service := range services {
		probes[i] = make([]publish.Probe, len(service.Instances))
		for j, instance := range service.Instances {
			at, _ := f.index(instance.Server)
			group.Go(func() error {
				probes[i][j].Result = publish.ProbePassed
				if !coming.trusts(service, instance, f.machines[at]) {
					probes[i][j] = a.probe(ctx, service.Health, instance, f.machines[at], &f.states[at])
					probes[i][j].Reason = text.Line(probes[i][j].Reason, publish.MaxReason)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // Each result is in its own place.
	return probes
}

func (a *Activities) probe(ctx context.Context, wanted desired.Health, instance desired.Instance, machine publish.Server, state *protocol.ServerState) publish.Probe {
	check := health.Check{Health: wanted, Address: machine.Address(instance.Private), InstancePort: instance.Port}
	throughSSH := wanted.Via == "ssh" || wanted.Via == "" && (instance.Private || state.Host.SSH.Bastion != nil)
	switch {
	case machine.Gone || machine.Off:
		return publish.Probe{Reason: "the server does not run"}
	case wanted.Type == desired.HealthHeartbeat:
		return publish.Probe{}
	case check.Address == "":
		return publish.Probe{Reason: "the server's address is not known, or its name does not resolve"}
	// With nothing else to go by, a server that is still being set up must not get clients.
	case wanted.Type == desired.HealthNone && !state.InService && slices.ContainsFunc(state.Entries, func(e ledger.Entry) bool { return e.State != ledger.Completed }):
		return publish.Probe{Reason: "the server's tasks have yet to complete"}
	case wanted.Type == desired.HealthNone:
		return publish.Probe{Result: publish.ProbePassed}
	case throughSSH && machine.StateName == "":
		return publish.Probe{Reason: "its probe needs SSH, which was skipped or has yet to reach the server"}
	case throughSSH:
		check.Through = new(state.Target())
	}
	return a.prober.Probe(ctx, check)
}

func (a *Activities) checkRecovery(ctx context.Context, check protocol.ServerHealthCheck) (publish.Wait, error) {
	state, err := entity.Publisher(ctx, a.client, ownership.Owner{Cluster: check.Cluster})
	if err != nil {
		return publish.Wait{}, err
	}
	// A reboot has no plan of its own.
	p, err := a.plan(ctx, protocol.BlobRef{Cluster: check.Cluster, Digest: cmp.Or(check.Desired, state.Desired)})
	if err != nil {
		return publish.Wait{}, err
	}
	f, err := a.muster(ctx, check.Cluster, p, []string{check.Mark.Server})
	if err != nil {
		return publish.Wait{}, err
	}
	survey := publish.Observation{Services: slices.Clone(p.Services)}
	for i, service := range survey.Services {
		survey.Services[i].Instances = slices.DeleteFunc(slices.Clone(service.Instances), func(i desired.Instance) bool { return i.Server != check.Mark.Server })
	}
	survey.Probes = a.probeAll(ctx, survey.Services, f, nil)
	state.Uptime.Record(time.Now())
	return state.HealthWait(publish.HealthQuery{Mark: check.Mark, Desired: p, Observation: &survey, Since: check.Since, AllInstances: check.AllInstances}), ctx.Err()
}
