package publish

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// sites returns those that a service should have. An edge that is gone, or about to be, has none.
func (p *pass) sites(service desired.Service) (sites []Site) {
	if service.Balancer == nil {
		return nil
	}
	if service.Balancer.Provider == desired.ProviderHetzner {
		return []Site{{Balancer: *service.Balancer}}
	}
	for _, edge := range service.Edges {
		if mark := p.mark(edge); !p.survey.Machine(edge).Gone && (mark == nil || !mark.ForGood) {
			sites = append(sites, Site{Balancer: *service.Balancer, Edge: edge})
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
func (p *pass) balanceSite(service desired.Service, site Site) bool {
	before := find(p.Sites, func(s Site) bool { return !s.Retired && s.samePlace(site) })
	order := BalancerOrder{Order: p.order(Entry{}), Balancer: site.Balancer, Health: service.Health, Members: p.members(service)}
	if before != nil {
		order.ID, order.Earlier = before.ID, p.fallback(before.Entry)
	}
	if site.Edge != "" {
		order.Edge = p.survey.Machine(site.Edge)
	}
	if order.Edge.Off {
		addLine(&p.report.Warnings, "%s: load balancer %s is off", service.Name, site.Title())
		if before != nil {
			before.Down, before.Servers = true, nil
		} else {
			p.failed = append(p.failed, service.Name)
		}
		// With no other edge, a successor that has never run must not take the name from what works.
		return before != nil && before.Proven
	}
	if site.Edge != "" && p.survey.SkipSSH {
		// What it is to replace must stay.
		p.failed = append(p.failed, service.Name)
		return before != nil && before.Proven
	}
	for _, old := range p.Sites {
		if site.supersedes(old) {
			order.Supersedes = append(order.Supersedes, old.Balancer.File())
		}
	}
	outcome := p.world.Balance(order)
	fault := p.note(service.Name, KindBalancer, site.Title(), outcome)
	if !outcome.tells() {
		if before != nil {
			before.Error = fault
		}
		return before != nil && before.Proven && len(before.Addresses) > 0
	}
	site.Entry, site.Down, site.Warming = p.entry(service, outcome, fault), outcome.Down, outcome.Warming
	site.Proven = fault == "" || before != nil && before.Proven
	if len(site.Warming) > 0 {
		addLine(&p.report.Warnings, "%s: the health check of load balancer %s does not pass for %s", service.Name, site.Title(), text.List(site.Warming))
	}
	if before != nil {
		site.Credentials = p.credentialsAfter(before.Entry, outcome)
	}
	p.bookSite(before, site)
	return site.Proven && (len(site.Addresses) > 0 || fault == "" && !order.Edge.Unresolved)
}

func (p *pass) bookSite(before *Site, site Site) {
	switch {
	case before == nil:
		p.Sites = append(p.Sites, site)
	// The new credentials do not see the old balancer, which may live on in another project.
	case before.ID != "" && before.ID != site.ID && before.Credentials != site.Credentials:
		before.Retired = true
		p.Sites = append(p.Sites, site)
	default:
		p.noteDepartures(before.Entry, site.Servers, site.ObservedAt)
		*before = site
	}
	p.Sites = slices.DeleteFunc(p.Sites, func(old Site) bool { return old.Retired && old.samePlace(site) && old.ID == site.ID })
}

func (p *pass) members(service desired.Service) (members []Member) {
	for _, instance := range p.service(service.Name).Instances {
		machine := p.survey.Machine(instance.Server)
		members = append(members, Member{
			Server: instance.Server, Formerly: machine.Formerly, ID: machine.ID, Address: instance.Address, Port: instance.Port, Standing: instance.Standing,
		})
	}
	return members
}

// fronts returns the addresses of a service's balancer. An edge that is down or drained is the last resort.
func (p *pass) fronts(service desired.Service) (candidates []Candidate) {
	for _, site := range p.Sites {
		if site.Service != service.Name || site.Retired || !site.Proven {
			continue
		}
		// nginx on all addresses has none of its own, and its server's may be behind the one that the spec gives.
		if listen := site.Balancer.Nginx.Listen; site.Edge != "" && cmp.Or(listen, "::") == "::" && len(service.PublishAddresses) > 0 {
			return nil
		}
		if site.Edge != "" && p.survey.Machine(site.Edge).Off {
			continue
		}
		for _, address := range site.Addresses {
			candidates = append(candidates, Candidate{Value: address, Server: site.Edge, Reserve: site.Down || site.Edge != "" && p.mark(site.Edge) != nil})
		}
	}
	return candidates
}
