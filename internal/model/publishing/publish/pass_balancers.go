package publish

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// sites returns those that a service should have. An edge that is gone, or about to be, has none.
func (p *pass) sites(service desired.Service) (sites []LoadBalancer) {
	if service.Balancer == nil {
		return nil
	}
	if service.Balancer.Provider == desired.ProviderHetzner {
		return []LoadBalancer{{Spec: *service.Balancer}}
	}
	for _, edge := range service.NginxServers {
		mark := p.mark(edge)
		if !p.survey.Server(edge).Gone && (mark == nil || !mark.Permanent) {
			sites = append(sites, LoadBalancer{Spec: *service.Balancer, Edge: edge})
		}
	}
	return sites
}

// balance returns false if the service has a balancer whose address is not known.
func (p *pass) balance(service desired.Service) bool {
	sites, known := p.sites(service), false
	for _, site := range sites {
		known = p.balanceSite(service, site) || known
	}
	return known || len(sites) == 0
}

// balanceSite returns whether the site's address is known afterwards.
func (p *pass) balanceSite(service desired.Service, site LoadBalancer) bool {
	before := find(p.LoadBalancers, func(s LoadBalancer) bool { return !s.PendingDeletion && s.samePlace(site) })
	order := BalancerRequest{Request: p.order(Resource{}), Balancer: site.Spec, Health: service.Health, Members: p.members(service)}
	if before != nil {
		order.ID, order.PreviousCredentials = before.ID, p.fallback(before.Resource)
	}
	if site.Edge != "" {
		order.Edge = p.survey.Server(site.Edge)
	}
	if order.Edge.Off {
		addLine(&p.report.Warnings, "%s: load balancer %s is off", service.Name, site.Title())
		if before != nil {
			before.Down, before.Servers = true, nil
		} else {
			p.failed = append(p.failed, service.Name)
		}
		// With no other edge, a successor that has never run must not take the name from what works.
		return before != nil && before.Verified
	}
	if site.Edge != "" && p.survey.SkipSSH {
		// What it is to replace must stay.
		p.failed = append(p.failed, service.Name)
		return before != nil && before.Verified
	}
	for _, old := range p.LoadBalancers {
		if site.supersedes(old) {
			order.Supersedes = append(order.Supersedes, old.Spec.NginxConfigPath())
		}
	}
	outcome := p.world.ReconcileBalancer(order)
	fault := p.note(service.Name, KindBalancer, site.Title(), outcome)
	if !outcome.tells() {
		if before != nil {
			before.Error = fault
		}
		return before != nil && before.Verified && len(before.Addresses) > 0
	}
	site.Resource, site.Down, site.FailingChecks = p.entry(service, outcome, fault), outcome.Down, outcome.FailingChecks
	site.Verified = fault == "" || before != nil && before.Verified
	if len(site.FailingChecks) > 0 {
		addLine(&p.report.Warnings, "%s: the health check of load balancer %s does not pass for %s", service.Name, site.Title(), text.List(site.FailingChecks))
	}
	if before != nil {
		site.Credentials = p.credentialsAfter(before.Resource, outcome)
	}
	p.bookSite(before, site)
	return site.Verified && (len(site.Addresses) > 0 || fault == "" && !order.Edge.Unresolved)
}

func (p *pass) bookSite(before *LoadBalancer, site LoadBalancer) {
	switch {
	case before == nil:
		p.LoadBalancers = append(p.LoadBalancers, site)
	// The new credentials do not see the old balancer, which may live on in another project.
	case before.ID != "" && before.ID != site.ID && before.Credentials != site.Credentials:
		before.PendingDeletion = true
		p.LoadBalancers = append(p.LoadBalancers, site)
	default:
		p.noteDepartures(before.Resource, site.Servers, site.ObservedAt)
		*before = site
	}
	p.LoadBalancers = slices.DeleteFunc(p.LoadBalancers, func(old LoadBalancer) bool { return old.PendingDeletion && old.samePlace(site) && old.ID == site.ID })
}

func (p *pass) members(service desired.Service) (members []Member) {
	for _, instance := range p.service(service.Name).Instances {
		machine := p.survey.Server(instance.Server)
		members = append(members, Member{
			Server: instance.Server, FormerName: machine.FormerName, ID: machine.ID, Address: instance.Address, Port: instance.Port, Membership: instance.Membership,
		})
	}
	return members
}

// fronts returns the addresses of a service's balancer. An edge that is down or drained is the last resort.
func (p *pass) fronts(service desired.Service) (candidates []Candidate) {
	for _, site := range p.LoadBalancers {
		if site.Service != service.Name || site.PendingDeletion || !site.Verified {
			continue
		}
		// nginx on all addresses has none of its own, and its server's may be behind the one that the spec gives.
		listen := site.Spec.Nginx.Listen
		if site.Edge != "" && cmp.Or(listen, "::") == "::" && len(service.PublishAddresses) > 0 {
			return nil
		}
		if site.Edge != "" && p.survey.Server(site.Edge).Off {
			continue
		}
		for _, address := range site.Addresses {
			candidates = append(candidates, Candidate{Value: address, Server: site.Edge, Fallback: site.Down || site.Edge != "" && p.mark(site.Edge) != nil})
		}
	}
	return candidates
}
