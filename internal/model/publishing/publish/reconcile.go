package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// startupGrace is the longest that an apply waits for a new instance to start answering.
const startupGrace = 10 * time.Second

// Reconcile makes one pass over the observed services. A failure in one service stops no other.
//
// The order keeps every name pointing at something that works: for each service the load balancers and then the
// record, then the deletion of old records, and last the deletion of old load balancers. It is also the order of the
// workflow's activities: see the package comment.
//
// A dry run writes nothing at the providers, but it does change the state, so make it on a copy.
func (s *State) Reconcile(observed *Observation, providers Providers, dryRun bool) Report {
	p := newPass(s, observed, providers, dryRun)
	now := providers.Now()

	s.Uptime.Tick = observed.UptimeTick
	s.Uptime.Record(now)
	s.ApplyRenames(observed.Services)
	s.expireDrainMarks(observed.EndedRuns)
	s.dropDrainedServers(now)

	p.adoptDiscovered()
	p.updateHealth(now)
	p.markUnwantedResources()

	for _, service := range observed.Services {
		p.reconcileService(service)
	}
	deleter{p}.deleteRecords()
	deleter{p}.deleteBalancers()

	p.retryCertificatesInNewZones()
	s.noCredentialFallback = false
	return p.reporter.report
}

// pass holds what the steps of one Reconcile share. The steps that call the providers are types of their own:
// balancerReconciler, recordReconciler and deleter.
type pass struct {
	state     *State
	observed  *Observation
	providers Providers
	reporter  *reporter
	dryRun    bool
}

func newPass(state *State, observed *Observation, providers Providers, dryRun bool) pass {
	return pass{
		state:     state,
		observed:  observed,
		providers: providers,
		reporter:  &reporter{state: state, report: Report{DryRun: dryRun}},
		dryRun:    dryRun,
	}
}

// adoptDiscovered starts tracking the resources that a search of the project has found after a recovery.
func (p pass) adoptDiscovered() {
	discovered := p.observed.Discovered
	if discovered == nil {
		return
	}
	if discovered.Error != "" {
		addLine(&p.reporter.report.Errors, "%s", discovered.Error)
		return
	}

	for _, found := range discovered.LoadBalancers {
		isTracked := slices.ContainsFunc(p.state.LoadBalancers, func(lb LoadBalancer) bool { return lb.ID == found.ID })
		if !isTracked {
			p.state.LoadBalancers = append(p.state.LoadBalancers, found)
		}
	}
	for _, found := range discovered.Records {
		if !slices.ContainsFunc(p.state.Records, found.sameIdentity) {
			p.state.Records = append(p.state.Records, found)
		}
	}
	p.state.DiscoveredEpoch = p.state.Epoch
}

// updateHealth replaces the state of every service that the pass covers with a new evaluation.
func (p pass) updateHealth(now time.Time) {
	isCovered := func(service Service) bool { return p.observed.covers(service.Name) }
	services := slices.DeleteFunc(slices.Clone(p.state.Services), isCovered)

	for i, want := range p.observed.Services {
		service := p.state.evaluateService(p.observed, i, now)
		services = append(services, service)

		for _, instance := range service.Instances {
			if instance.Health == Unhealthy || instance.Health == Unknown {
				p.reporter.addWarning("%s: %s is %s: %s", service.Name, instance.Server, instance.Health, instance.Reason)
			}
			if mayBeStarting(want, instance, now) {
				p.reporter.report.Starting = true
			}
		}
	}

	slices.SortFunc(services, func(a, b Service) int { return cmp.Compare(a.Name, b.Name) })
	p.state.Services = services
	if !p.state.ApplyInProgress {
		p.state.PendingHeartbeats = nil
	}
}

// mayBeStarting reports whether an instance fails its probe only, perhaps, because it was added a moment ago.
func mayBeStarting(service desired.Service, instance Instance, now time.Time) bool {
	grace := min(startupGrace, time.Duration(service.Health.Wait))
	isNew := !instance.wasEverHealthy() && now.Sub(instance.AddedAt) < grace
	isProbed := instance.Address != "" && service.Health.Type != desired.HealthHeartbeat
	return isNew && isProbed && instance.Health == Unhealthy
}

// markUnwantedResources marks for deletion what no service wants any more, and assigns every other resource to the
// service that wants it now.
func (p pass) markUnwantedResources() {
	for i := range p.state.LoadBalancers {
		lb := &p.state.LoadBalancers[i]
		renamedEdge := find(p.observed.Servers, func(server Server) bool {
			return server.FormerName != "" && server.FormerName == lb.Edge
		})
		if renamedEdge != nil {
			lb.Edge = renamedEdge.Name
		}

		wantedBy := find(p.observed.Services, func(service desired.Service) bool {
			return slices.ContainsFunc(p.wantedBalancers(service), lb.sameIdentity)
		})
		p.assignResource(&lb.Resource, wantedBy, p.state.findActiveBalancer(*lb) != nil)
	}

	for i := range p.state.Records {
		record := &p.state.Records[i]
		wantedBy := find(p.observed.Services, func(service desired.Service) bool {
			return service.Record != nil && record.sameIdentity(DNSRecord{Spec: *service.Record})
		})
		p.assignResource(&record.Resource, wantedBy, p.state.findActiveRecord(*record) != nil)
	}
}

// assignResource gives a resource to the service that wants it, or marks it for deletion if wantedBy is nil.
// One that was pending deletion is used again, unless an active resource has the same identity.
func (p pass) assignResource(resource *Resource, wantedBy *desired.Service, identityInUse bool) {
	if wantedBy != nil {
		resource.Service = wantedBy.Name
		resource.PendingDeletion = resource.PendingDeletion && identityInUse
		return
	}

	if resource.PendingDeletion || resource.Precreated || !p.observed.covers(resource.Service) {
		return
	}
	resource.PendingDeletion = true
	resource.Error = ""
}

// wantedBalancers returns the load balancers that a service should have, with only their identity set: one for each
// nginx server that is not gone or about to go, or a single one at any other provider.
func (p pass) wantedBalancers(service desired.Service) []LoadBalancer {
	if service.Balancer == nil {
		return nil
	}
	if service.Balancer.Provider != desired.ProviderNginx {
		return []LoadBalancer{{Spec: *service.Balancer}}
	}

	var balancers []LoadBalancer
	for _, edge := range service.NginxServers {
		if !p.observed.Server(edge).Gone && !p.state.isLeavingPermanently(edge) {
			balancers = append(balancers, LoadBalancer{Spec: *service.Balancer, Edge: edge})
		}
	}
	return balancers
}

func hasHetznerBalancer(service desired.Service) bool {
	return service.Balancer != nil && service.Balancer.Provider == desired.ProviderHetzner
}

// reconcileService reconciles the service's load balancers, and then its record.
func (p pass) reconcileService(service desired.Service) {
	if p.wouldLoseAllInstances(service) {
		p.reporter.addError(service.Name,
			"no instance is known to be healthy, so the service keeps its old load balancer or name until one is")
		return
	}

	addressKnown := balancerReconciler{p}.reconcileAll(service)
	if service.Record == nil {
		return
	}

	// While the address of the load balancer is not known, a record that should point at it stays as it is.
	if addressKnown || service.Record.Mode != desired.RecordToBalancer {
		recordReconciler{p}.reconcile(service)
	}
}

// wouldLoseAllInstances reports whether moving the service to a new load balancer or name would leave it with no
// instances, only because their health is unknown. Such instances stay in the old resource, and join no new one.
// The same goes for the unhealthy instances of the Kubernetes API.
func (p pass) wouldLoseAllInstances(service desired.Service) bool {
	instances := p.state.findService(service.Name).Instances
	if slices.ContainsFunc(instances, func(instance Instance) bool { return instance.Membership == Included }) {
		return false
	}

	servesUnknownInstance := func(old Resource) bool {
		if !old.PendingDeletion || old.Service != service.Name {
			return false
		}
		return slices.ContainsFunc(instances, func(instance Instance) bool {
			isUnknown := instance.Membership == Kept && instance.Health == Unknown
			stays := isUnknown || p.isAPIInstanceThatMayReturn(service.Name, instance)
			return stays && slices.Contains(old.Servers, instance.Server)
		})
	}
	inOldBalancer := slices.ContainsFunc(p.state.LoadBalancers, func(lb LoadBalancer) bool {
		return servesUnknownInstance(lb.Resource)
	})
	inOldRecord := slices.ContainsFunc(p.state.Records, func(record DNSRecord) bool {
		return servesUnknownInstance(record.Resource)
	})
	return service.Balancer != nil && inOldBalancer || service.Record != nil && inOldRecord
}

// newRequest returns the common part of a request that uses the published credentials.
func (p pass) newRequest() Request {
	return Request{
		Owner:             p.state.Owner,
		DryRun:            p.dryRun,
		Credentials:       p.state.Credentials,
		NewestCredentials: p.state.NewestCredentials,
	}
}

// newResource returns what the state should track after an outcome that describes the resource.
func (p pass) newResource(service desired.Service, outcome Outcome, errorMessage string) Resource {
	return Resource{
		Service:     service.Name,
		ID:          outcome.ID,
		Credentials: p.state.Credentials,
		Addresses:   outcome.Addresses,
		Servers:     outcome.Servers,
		Drain:       service.DrainDelay,
		Error:       errorMessage,
		ObservedAt:  p.providers.Now(),
	}
}
