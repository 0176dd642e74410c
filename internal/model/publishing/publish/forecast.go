package publish

import "github.com/slipway/slipway/internal/model/desired"

// A forecast is the dry run behind slipway plan. It works on a copy of the state, and shows what a pass would do once
// the apply has created its servers and its new instances are healthy.

// BeginForecast changes the state as an apply of source would, and allows every deletion so that the forecast lists
// them all. services are those of source. It returns false, and changes nothing, if there is nothing to forecast.
func (s *State) BeginForecast(source Source, services desired.Services) bool {
	if s.IsIdle() && len(services) == 0 && !s.needsDiscovery() {
		return false
	}

	s.Switch(source, nil)
	s.ApplyRenames(services)
	s.DrainMarks = nil
	s.isForecast = true
	return true
}

// AssumesHealthy reports whether a forecast takes an instance for healthy without a probe.
// That is so for a new instance, which cannot answer before the apply has created it.
func (s *State) AssumesHealthy(service string, instance desired.Instance, server Server) bool {
	address := server.Address(instance.Private)
	if address == "" {
		return false
	}
	return IsPlaceholder(address) || !s.hasInstance(service, instance, server)
}

// hasInstance reports whether an earlier pass has evaluated the instance, at this address and port.
func (s *State) hasInstance(service string, instance desired.Instance, server Server) bool {
	known := s.findInstance(service, server.Name, server.FormerName)
	return known != nil && known.Port == instance.Port && known.Address == server.Address(instance.Private)
}

// PendingDeletions returns the deletions that the last pass has left for a later one.
func (s *State) PendingDeletions() []Change {
	const detail = "as soon as that can be done"

	var changes []Change
	for _, record := range s.Records {
		if !record.PendingDeletion {
			continue
		}
		changes = append(changes, Change{
			Service: record.Service,
			Kind:    KindRecord,
			Name:    record.Spec.FullName(),
			Action:  Delete,
			Detail:  detail,
		})
	}
	for _, lb := range s.LoadBalancers {
		if !lb.PendingDeletion {
			continue
		}
		changes = append(changes, Change{
			Service: lb.Service,
			Kind:    KindBalancer,
			Name:    lb.Title(),
			ID:      lb.hetznerID(),
			Action:  Delete,
			Detail:  detail,
		})
	}
	return changes
}
