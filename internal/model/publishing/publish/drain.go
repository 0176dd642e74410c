package publish

import (
	"cmp"
	"slices"
	"time"
)

// DrainMark keeps a server out of load balancers and DNS records while a run works on it. It expires with that run.
type DrainMark struct {
	Server string `json:"server"`
	// FormerName is the name from before a rename, which the published desired state may still use.
	FormerName string `json:"formerly,omitempty"`
	// Nonce identifies the run.
	Nonce string `json:"nonce"`
	// Permanent is true if the server is about to be deleted or forgotten.
	Permanent bool `json:"for_good,omitempty"`
	// ServedServices are those that the server was serving when the mark was added.
	// It has to be healthy for them before it is registered again.
	ServedServices []string `json:"served,omitempty"`
}

// Names returns the server's name and, if it has one, its former name.
func (m DrainMark) Names() []string {
	if m.FormerName == "" || m.FormerName == m.Server {
		return []string{m.Server}
	}
	return []string{m.Server, m.FormerName}
}

// isFor reports whether the mark is for the server with this name.
func (m DrainMark) isFor(server string) bool {
	return server == m.Server || m.FormerName != "" && server == m.FormerName
}

// isForAny reports whether the mark is for one of these servers.
func (m DrainMark) isForAny(servers []string) bool {
	return slices.ContainsFunc(servers, m.isFor)
}

// findDrainMark returns the server's mark, or nil.
func (s *State) findDrainMark(server string) *DrainMark {
	return find(s.DrainMarks, func(mark DrainMark) bool { return mark.isFor(server) })
}

// isLeavingPermanently reports whether a run is about to delete or forget the server.
func (s *State) isLeavingPermanently(server string) bool {
	mark := s.findDrainMark(server)
	return mark != nil && mark.Permanent
}

// isDrainingTemporarily reports whether the instance is out of service for a change, and is expected back.
func (s *State) isDrainingTemporarily(instance Instance) bool {
	return instance.Health == Draining && !s.isLeavingPermanently(instance.Server)
}

// AddDrainMark adds a mark. If the server has one already, that one passes to the new mark's run, and still remembers
// the services that the server had been serving.
func (s *State) AddDrainMark(mark DrainMark) {
	existing := s.findDrainMark(mark.Server)
	if existing != nil {
		existing.Nonce = mark.Nonce
		existing.Permanent = mark.Permanent
		return
	}

	for _, service := range s.Services {
		instance := s.findInstance(service.Name, mark.Names()...)
		if instance != nil && s.isServing(service.Name, *instance) {
			mark.ServedServices = append(mark.ServedServices, service.Name)
		}
	}
	s.DrainMarks = append(s.DrainMarks, mark)
}

// RemoveDrainMark removes the server's mark, if it belongs to the same run.
func (s *State) RemoveDrainMark(mark DrainMark) {
	s.removeDrainMarks(func(other DrainMark) bool { return other.Server == mark.Server && other.Nonce == mark.Nonce })
}

// ReleaseDrainMarks is called at the end of a run. It removes the run's marks, and returns the names of their servers.
func (s *State) ReleaseDrainMarks(nonce string) []string {
	var servers []string
	for _, mark := range s.DrainMarks {
		if mark.Nonce == nonce {
			servers = append(servers, mark.Names()...)
		}
	}

	s.ApplyInProgress = false
	s.removeDrainMarks(func(mark DrainMark) bool { return mark.Nonce == nonce })
	return servers
}

// expireDrainMarks removes the marks of runs that have ended without releasing them.
func (s *State) expireDrainMarks(endedRuns []string) {
	s.removeDrainMarks(func(mark DrainMark) bool { return slices.Contains(endedRuns, mark.Nonce) })
}

func (s *State) removeDrainMarks(matches func(DrainMark) bool) {
	for _, mark := range s.DrainMarks {
		if matches(mark) {
			s.discardProbeResults(mark)
		}
	}
	s.DrainMarks = slices.DeleteFunc(s.DrainMarks, matches)
}

// discardProbeResults forgets what probes saw of a server before a run changed it.
func (s *State) discardProbeResults(mark DrainMark) {
	for i := range s.Services {
		service := &s.Services[i]
		index := slices.IndexFunc(service.Instances, func(instance Instance) bool { return mark.isFor(instance.Server) })
		if index < 0 || service.UsesHeartbeats {
			continue
		}

		// Shallow copies of the state share the slice.
		service.Instances = slices.Clone(service.Instances)
		service.Instances[index].LastResult = ""
	}
}

// DrainingServer is a server that has been taken out of a load balancer or a DNS record.
type DrainingServer struct {
	Server string `json:"server"`
	// DrainedAt is when the time for its remaining connections ends.
	DrainedAt time.Time `json:"drained_at"`
}

// startDraining starts the drain time of each server that a resource sent clients to, and that is not in remaining.
func (s *State) startDraining(previous Resource, remaining []string, now time.Time) {
	drainedAt := now.Add(time.Duration(previous.Drain))
	for _, server := range previous.Servers {
		if slices.Contains(remaining, server) {
			continue
		}

		existing := find(s.DrainingServers, func(draining DrainingServer) bool { return draining.Server == server })
		if existing == nil {
			s.DrainingServers = append(s.DrainingServers, DrainingServer{Server: server, DrainedAt: drainedAt})
		} else if drainedAt.After(existing.DrainedAt) {
			existing.DrainedAt = drainedAt
		}
	}
}

// dropDrainedServers forgets the servers whose drain time is over.
func (s *State) dropDrainedServers(now time.Time) {
	isOver := func(draining DrainingServer) bool { return draining.DrainedAt.Before(now) }
	s.DrainingServers = slices.DeleteFunc(s.DrainingServers, isOver)
}

// Deregistration says how far a server with a drain mark has been taken out of service.
type Deregistration struct {
	// Stuck lists the load balancers that still send clients to the server, each with the reason.
	Stuck []string `json:"stuck,omitempty"`
	// DrainedAt is when the time for its remaining connections ends.
	DrainedAt time.Time `json:"drained_at,omitzero"`
}

// Deregistration returns the progress of the mark's server. Call it after a pass.
func (s *State) Deregistration(mark DrainMark) Deregistration {
	var result Deregistration
	for _, lb := range s.LoadBalancers {
		if s.blocksDeregistration(lb, mark) {
			reason := cmp.Or(lb.Error, "it is being replaced, and stays until its replacement and DNS are in order")
			addLine(&result.Stuck, "%s: %s", lb.Title(), reason)
		}
	}

	for _, draining := range s.DrainingServers {
		if mark.isFor(draining.Server) && draining.DrainedAt.After(result.DrainedAt) {
			result.DrainedAt = draining.DrainedAt
		}
	}
	return result
}

// blocksDeregistration reports whether a load balancer still sends clients to the mark's server although it should not.
func (s *State) blocksDeregistration(lb LoadBalancer, mark DrainMark) bool {
	// An nginx on the drained server itself is out of service together with that server.
	if !mark.isForAny(lb.Servers) || mark.isFor(lb.Edge) {
		return false
	}

	instance := s.findInstance(lb.Service, mark.Names()...)
	keptOnPurpose := instance != nil && instance.Membership == Kept
	// A deletion is attempted only once no record points at the load balancer, so one that has failed gets no clients.
	unused := lb.PendingDeletion && lb.Error != ""
	return !keptOnPurpose && !unused
}
