package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// This file has the rules for a service in front of the Kubernetes API. Every node has that service's address, and
// while etcd is down all its instances fail their checks together. Nothing publishes them again when etcd is back.

func (o *Observation) servesAPI(service string) bool { return slices.Contains(o.APIServices, service) }

// isAPIInstanceThatMayReturn reports whether only its health keeps an instance of the API from being published.
func (p pass) isAPIInstanceThatMayReturn(service string, instance Instance) bool {
	if !p.observed.servesAPI(service) || instance.Membership != Excluded {
		return false
	}
	return !p.observed.Server(instance.Server).Gone && p.state.findDrainMark(instance.Server) == nil
}

// membershipInBalancer keeps the API's unhealthy instances in a Hetzner load balancer, which has checks of its own.
// nginx has none, so it keeps them only while no instance is healthy.
func (p pass) membershipInBalancer(service desired.Service, instance Instance) Membership {
	if !p.isAPIInstanceThatMayReturn(service.Name, instance) {
		return instance.Membership
	}
	isIncluded := func(other Instance) bool { return other.Membership == Included }
	if hasHetznerBalancer(service) || !slices.ContainsFunc(p.state.findService(service.Name).Instances, isIncluded) {
		return Kept
	}
	return Excluded
}

// protects reports whether a load balancer is to be protected from deletion. That takes a plan that has shown it, so
// that no sync and no enrollment is the first to do it.
func (p pass) protects(service string, lb LoadBalancer) bool {
	if !p.observed.servesAPI(service) || lb.isNginx() {
		return false
	}
	approval := p.state.Approval
	return p.state.isForecast || approval != nil && slices.Contains(approval.Protections, lb.Title())
}
