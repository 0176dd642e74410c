package publish

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// Preregister puts one server behind a service's balancer before it can be healthy, and leaves all others as they are.
// The balancer's own checks keep clients away from it until it answers. It returns the balancer's address and port.
func (s *State) Preregister(survey *Observation, serviceName, server string, credentials digest.Digest, world Providers) (endpoint string, report Report) {
	p := &pass{State: s, survey: survey, world: world}
	service := find(survey.Services, func(service desired.Service) bool { return service.Name == serviceName })
	if service == nil || service.Balancer == nil {
		return "", Report{Errors: []string{"the plan has no service " + serviceName + " with a load balancer"}}
	}
	site := LoadBalancer{Spec: *service.Balancer}
	before := find(s.LoadBalancers, func(known LoadBalancer) bool { return !known.PendingDeletion && known.samePlace(site) })
	// The published plan still knows a renamed service and its balancer by their former names.
	inherited := s.inherited(*service)
	if inherited != nil {
		before = inherited
		site.Spec.Name = inherited.Spec.Name
	}
	order := BalancerRequest{Request: Request{Owner: s.Owner, Credentials: credentials}, Balancer: site.Spec, Health: service.Health}
	for _, instance := range service.Instances {
		machine := survey.Server(instance.Server)
		member := Member{Server: instance.Server, FormerName: machine.FormerName, ID: machine.ID, Address: machine.Address(instance.Private), Port: instance.Port, Membership: Kept}
		if instance.Server == server {
			member.Membership = Included
		}
		order.Members = append(order.Members, member)
	}
	// Those that the coming plan drops must serve until it is published.
	for _, name := range cmp.Or(before, &site).Servers {
		machine := survey.Server(name)
		if !slices.ContainsFunc(order.Members, func(m Member) bool { return m.Server == name || m.FormerName == name }) {
			address := machine.Address(site.Spec.Hetzner.Private)
			order.Members = append(order.Members, Member{Server: name, ID: machine.ID, Address: address, Port: site.Spec.Hetzner.BackendPort, Membership: Kept})
		}
	}
	order.ID = cmp.Or(before, &site).ID
	outcome := world.ReconcileBalancer(order)
	fault := p.note(service.Name, KindBalancer, site.Title(), outcome)
	if !outcome.tells() {
		return "", p.report
	}
	site.Resource, site.FailingChecks = p.entry(*service, outcome, fault), outcome.FailingChecks
	if before != nil && before.Service == service.RenamedFrom {
		site.Service = before.Service
	}
	site.Credentials, site.Precreated = credentials, before == nil || before.Precreated
	p.bookSite(before, site)
	if fault != "" || len(site.Addresses) == 0 {
		return "", p.report
	}
	return net.JoinHostPort(site.Addresses[0], strconv.Itoa(site.Spec.Port)), p.report
}

// PreregisterScope is what Enlist needs surveyed.
func (s *State) PreregisterScope(source Source, server string) Scope {
	scope := Scope{Owner: s.Owner, Source: source}
	if server != "" {
		scope.OnlyServers = []string{server}
	}
	for _, site := range s.LoadBalancers {
		// The service may be on the books under its former name, which only the plan tells.
		if site.Edge == "" {
			scope.Edges = append(scope.Edges, site.Servers...)
		}
	}
	return scope
}
