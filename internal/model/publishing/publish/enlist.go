package publish

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// Enlist puts one server behind a service's balancer before it can be healthy, and leaves all others as they are.
// The balancer's own checks keep clients away from it until it answers. It returns the balancer's address and port.
func (s *State) Enlist(survey *Survey, serviceName, server string, credentials digest.Digest, world World) (endpoint string, report Report) {
	p := &pass{State: s, survey: survey, world: world}
	service := find(survey.Services, func(service desired.Service) bool { return service.Name == serviceName })
	if service == nil || service.Balancer == nil {
		return "", Report{Errors: []string{"the plan has no service " + serviceName + " with a load balancer"}}
	}
	site := Site{Balancer: *service.Balancer}
	before := find(s.Sites, func(known Site) bool { return !known.Retired && known.samePlace(site) })
	// The published plan still knows a renamed service and its balancer by their former names.
	if inherited := s.inherited(*service); inherited != nil {
		before = inherited
		site.Balancer.Name = inherited.Balancer.Name
	}
	order := BalancerOrder{Order: Order{Owner: s.Owner, Credentials: credentials}, Balancer: site.Balancer, Health: service.Health}
	for _, instance := range service.Instances {
		machine := survey.Machine(instance.Server)
		member := Member{Server: instance.Server, Formerly: machine.Formerly, ID: machine.ID, Address: machine.Address(instance.Private), Port: instance.Port, Standing: Held}
		if instance.Server == server {
			member.Standing = In
		}
		order.Members = append(order.Members, member)
	}
	// Those that the coming plan drops must serve until it is published.
	for _, name := range cmp.Or(before, &site).Servers {
		if machine := survey.Machine(name); !slices.ContainsFunc(order.Members, func(m Member) bool { return m.Server == name || m.Formerly == name }) {
			address := machine.Address(site.Balancer.Hetzner.Private)
			order.Members = append(order.Members, Member{Server: name, ID: machine.ID, Address: address, Port: site.Balancer.Hetzner.BackendPort, Standing: Held})
		}
	}
	order.ID = cmp.Or(before, &site).ID
	outcome := world.Balance(order)
	fault := p.note(service.Name, KindBalancer, site.Title(), outcome)
	if !outcome.tells() {
		return "", p.report
	}
	site.Entry, site.Warming = p.entry(*service, outcome, fault), outcome.Warming
	if before != nil && before.Service == service.RenamedFrom {
		site.Service = before.Service
	}
	site.Credentials, site.Early = credentials, before == nil || before.Early
	if p.bookSite(before, site); fault != "" || len(site.Addresses) == 0 {
		return "", p.report
	}
	return net.JoinHostPort(site.Addresses[0], strconv.Itoa(site.Balancer.Port)), p.report
}

// EnlistScope is what Enlist needs surveyed.
func (s *State) EnlistScope(source Source, server string) Scope {
	scope := Scope{Owner: s.Owner, Source: source}
	if server != "" {
		scope.Only = []string{server}
	}
	for _, site := range s.Sites {
		// The service may be on the books under its former name, which only the plan tells.
		if site.Edge == "" {
			scope.Edges = append(scope.Edges, site.Servers...)
		}
	}
	return scope
}
