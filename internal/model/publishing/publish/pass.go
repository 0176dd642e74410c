package publish

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// startingTime is the longest that an apply waits for a new instance to begin answering.
const startingTime = 10 * time.Second

// pass is one round over the surveyed services.
type pass struct {
	*State
	survey *Observation
	world  Providers
	report Report
	// failed has the services for which something has gone wrong so far.
	failed []string
}

// Reconcile makes one pass: balancers, then records, then the removal of old records, then that of old
// balancers. One service's failure stops no other. A dry run changes only the state, which is then to be thrown away.
func (s *State) Reconcile(survey *Observation, world Providers, dryRun bool) Report {
	p := &pass{State: s, survey: survey, world: world, report: Report{DryRun: dryRun}}
	now := world.Now()
	s.Uptime.Tick = survey.UptimeTick
	s.Uptime.Record(now)
	s.ApplyRenames(survey.Services)
	s.lift(func(mark DrainMark) bool { return slices.Contains(survey.EndedRuns, mark.Nonce) })
	p.restock(survey.Discovered)
	s.DrainingServers = slices.DeleteFunc(s.DrainingServers, func(d DrainingServer) bool { return d.DrainedAt.Before(now) })
	p.assessAll(now)
	p.retire()
	for _, service := range survey.Services {
		if p.strands(service) {
			p.fail(service.Name, "it stays where it is published, and moves once an instance is known to be healthy")
		} else {
			p.point(service, p.balance(service))
		}
	}
	p.removeRecords()
	p.removeSites()
	s.strict = false
	return p.report
}

// Prepare orders the Hetzner balancers that a coming plan adds, and leaves them empty. A fault here
// is met again when that plan is published, so it is only a warning.
func (s *State) Prepare(services desired.Services, credentials digest.Digest, world Providers) Report {
	p := &pass{State: s, world: world}
	s.NewestCredentials, s.ApplyInProgress = credentials, true
	for _, service := range services {
		if service.Balancer == nil || service.Balancer.Provider != desired.ProviderHetzner || service.Balancer.Hetzner.Location == "" {
			continue
		}
		site := LoadBalancer{Spec: *service.Balancer}
		if slices.ContainsFunc(s.LoadBalancers, site.samePlace) || s.inherited(service) != nil {
			continue
		}
		outcome := world.ReconcileBalancer(BalancerRequest{Request: Request{Owner: s.Owner, Credentials: credentials}, Balancer: site.Spec, Health: service.Health, CreateOnly: true})
		fault := p.note(service.Name, KindBalancer, site.Title(), outcome)
		if outcome.tells() {
			site.Resource = p.entry(service, outcome, fault)
			site.Credentials, site.Precreated = credentials, true
			s.LoadBalancers = append(s.LoadBalancers, site)
		}
	}
	return Report{Changes: p.report.Changes, Warnings: p.report.Errors}
}

// restock puts on the books what was found to be the cluster's after they were lost.
func (p *pass) restock(stock *Discovered) {
	if stock == nil {
		return
	}
	if stock.Error != "" {
		addLine(&p.report.Errors, "%s", stock.Error)
		return
	}
	for _, site := range stock.LoadBalancers {
		if !slices.ContainsFunc(p.LoadBalancers, func(known LoadBalancer) bool { return known.ID == site.ID }) {
			p.LoadBalancers = append(p.LoadBalancers, site)
		}
	}
	for _, record := range stock.Records {
		if !slices.ContainsFunc(p.Records, record.samePlace) {
			p.Records = append(p.Records, record)
		}
	}
	p.DiscoveredEpoch = p.Epoch
}

func (p *pass) covers(service string) bool {
	return !p.survey.Partial || slices.ContainsFunc(p.survey.Services, func(s desired.Service) bool { return s.Name == service })
}

func (p *pass) assessAll(now time.Time) {
	services := slices.DeleteFunc(slices.Clone(p.Services), func(s Service) bool { return p.covers(s.Name) })
	for i, planned := range p.survey.Services {
		service := p.assess(p.survey, i, now)
		for _, instance := range service.Instances {
			if instance.Health == Unhealthy || instance.Health == Unknown {
				addLine(&p.report.Warnings, "%s: %s is %s: %s", service.Name, instance.Server, instance.Health, instance.Reason)
			}
			young := instance.LastHealthyAt.IsZero() && now.Sub(instance.AddedAt) < min(startingTime, time.Duration(planned.Health.Wait))
			p.report.Starting = p.report.Starting || young && instance.Health == Unhealthy && instance.Address != "" && !service.UsesHeartbeats
		}
		services = append(services, service)
	}
	slices.SortFunc(services, func(a, b Service) int { return cmp.Compare(a.Name, b.Name) })
	p.Services = services
	if !p.ApplyInProgress {
		p.PendingHeartbeats = nil
	}
}

func (p *pass) order(entry Resource) Request {
	order := Request{Owner: p.Owner, DryRun: p.report.DryRun, ID: entry.ID, Credentials: p.Credentials, NewestCredentials: p.NewestCredentials}
	if entry.PendingDeletion {
		order.Delete, order.Credentials = true, entry.Credentials
	}
	return order
}

// note puts an outcome into the report, and returns its fault as the books keep it.
func (p *pass) note(service string, kind Kind, name string, outcome Outcome) string {
	for _, change := range outcome.Changes {
		change.Service, change.Detail = service, text.Line(change.Detail, maxLine)
		if len(p.report.Changes) < 4*maxLines {
			p.report.Changes = append(p.report.Changes, change)
		}
	}
	p.report.Monthly += outcome.Monthly
	if outcome.Error == "" {
		return ""
	}
	fault := text.Line(outcome.Error, maxLine)
	problem := fmt.Sprintf("%s %s: %s", kind, name, fault)
	p.fail(service, problem)
	if outcome.Unsupported {
		addLine(&p.report.Refusals, "%s: %s", service, problem)
	}
	return fault
}

func (p *pass) fail(service, problem string) {
	addLine(&p.report.Errors, "%s: %s", service, problem)
	known := p.service(service)
	if known != nil && len(known.Errors) < 3 {
		addLine(&known.Errors, "%s", problem)
	}
	p.failed = append(p.failed, service)
}

// entry is what the books say after an outcome that has told something.
func (p *pass) entry(service desired.Service, outcome Outcome, fault string) Resource {
	return Resource{
		Service: service.Name, ID: outcome.ID, Credentials: p.Credentials, Addresses: outcome.Addresses, Servers: outcome.Servers,
		Drain: service.DrainDelay, Error: fault, ObservedAt: p.world.Now(),
	}
}

// tells reports whether an outcome says more than that the resource could not be read, or is another's.
func (o Outcome) tells() bool { return o.Error == "" || o.Found || o.MayHaveWritten }
