package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// ApplyRenames moves everything that the state has under a service's former name to its new name. It is idempotent.
func (s *State) ApplyRenames(services desired.Services) {
	for _, service := range services {
		if service.RenamedFrom != "" {
			s.renameService(service)
		}
	}
}

func (s *State) renameService(service desired.Service) {
	former := service.RenamedFrom

	// The next pass finds the load balancer by its ID, and renames it at Hetzner.
	inherited := s.inheritedBalancer(service)
	if inherited != nil {
		inherited.Spec.Name = service.Balancer.Name
	}

	for i := range s.LoadBalancers {
		if s.LoadBalancers[i].Service == former {
			s.LoadBalancers[i].Service = service.Name
		}
	}
	for i := range s.Records {
		if s.Records[i].Service == former {
			s.Records[i].Service = service.Name
		}
	}
	for _, mark := range s.DrainMarks {
		i := slices.Index(mark.ServedServices, former)
		if i >= 0 {
			mark.ServedServices[i] = service.Name
		}
	}

	known := s.findService(former)
	if known != nil && s.findService(service.Name) == nil {
		known.Name = service.Name
	}
}

// inheritedBalancer returns the Hetzner load balancer that a renamed service keeps from its former name, and with it
// its IP addresses. It returns nil if there is none, or if the state tracks one under the new name already.
func (s *State) inheritedBalancer(service desired.Service) *LoadBalancer {
	if service.RenamedFrom == "" || !hasHetznerBalancer(service) {
		return nil
	}
	wanted := LoadBalancer{Spec: *service.Balancer}
	if slices.ContainsFunc(s.LoadBalancers, wanted.sameIdentity) {
		return nil
	}

	isCandidate := func(lb LoadBalancer) bool {
		return lb.Service == service.RenamedFrom && !lb.isNginx() && lb.ID != ""
	}
	inUse := find(s.LoadBalancers, func(lb LoadBalancer) bool {
		return isCandidate(lb) && !lb.PendingDeletion && !lb.Precreated
	})
	if inUse != nil {
		return inUse
	}
	return find(s.LoadBalancers, isCandidate)
}
