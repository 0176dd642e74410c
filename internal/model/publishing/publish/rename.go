package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// ApplyRenames hands what the books have under a service's former name to the service. Doing it again changes nothing.
func (s *State) ApplyRenames(services desired.Services) {
	for _, service := range services {
		if service.RenamedFrom != "" {
			s.rename(service)
		}
	}
}

func (s *State) rename(service desired.Service) {
	former := service.RenamedFrom
	// The next pass finds the balancer by its ID, and gives it the new name.
	site := s.inherited(service)
	if site != nil {
		site.Spec.Name = service.Balancer.Name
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
	known := s.service(former)
	if known != nil && s.service(service.Name) == nil {
		known.Name = service.Name
	}
}

// inherited returns the Hetzner balancer that a service takes over from its former name, or nil.
func (s *State) inherited(service desired.Service) *LoadBalancer {
	if service.RenamedFrom == "" || service.Balancer == nil || service.Balancer.Provider != desired.ProviderHetzner {
		return nil
	}
	if slices.ContainsFunc(s.LoadBalancers, LoadBalancer{Spec: *service.Balancer}.samePlace) {
		return nil
	}
	former := func(site LoadBalancer) bool {
		return site.Service == service.RenamedFrom && site.Edge == "" && site.ID != ""
	}
	site := find(s.LoadBalancers, func(site LoadBalancer) bool { return former(site) && !site.PendingDeletion && !site.Precreated })
	if site != nil {
		return site
	}
	return find(s.LoadBalancers, former)
}
