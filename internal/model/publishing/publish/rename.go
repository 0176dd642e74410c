package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// FollowRenames hands what the books have under a service's former name to the service. Doing it again changes nothing.
func (s *State) FollowRenames(services desired.Services) {
	for _, service := range services {
		if service.RenamedFrom != "" {
			s.rename(service)
		}
	}
}

func (s *State) rename(service desired.Service) {
	former := service.RenamedFrom
	// The next pass finds the balancer by its ID, and gives it the new name.
	if site := s.inherited(service); site != nil {
		site.Balancer.Name = service.Balancer.Name
	}
	for i := range s.Sites {
		if s.Sites[i].Service == former {
			s.Sites[i].Service = service.Name
		}
	}
	for i := range s.Records {
		if s.Records[i].Service == former {
			s.Records[i].Service = service.Name
		}
	}
	for _, mark := range s.Marks {
		if i := slices.Index(mark.Served, former); i >= 0 {
			mark.Served[i] = service.Name
		}
	}
	if known := s.service(former); known != nil && s.service(service.Name) == nil {
		known.Name = service.Name
	}
}

// inherited returns the Hetzner balancer that a service takes over from its former name, or nil.
func (s *State) inherited(service desired.Service) *Site {
	if service.RenamedFrom == "" || service.Balancer == nil || service.Balancer.Provider != desired.ProviderHetzner {
		return nil
	}
	if slices.ContainsFunc(s.Sites, Site{Balancer: *service.Balancer}.samePlace) {
		return nil
	}
	former := func(site Site) bool {
		return site.Service == service.RenamedFrom && site.Edge == "" && site.ID != ""
	}
	if site := find(s.Sites, func(site Site) bool { return former(site) && !site.Retired && !site.Early }); site != nil {
		return site
	}
	return find(s.Sites, former)
}
