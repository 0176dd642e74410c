package publish

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// DrainMark keeps a server unpublished while a run works on it. It lapses with that run.
type DrainMark struct {
	Server string `json:"server"`
	// FormerName is the name that the published plan may still have for the server.
	FormerName string `json:"formerly,omitempty"`
	// Nonce is the run's.
	Nonce string `json:"nonce"`
	// Permanent is true if the server is about to be deleted or forgotten.
	Permanent bool `json:"for_good,omitempty"`
	// ServedServices has the services that the server was serving, and that it must be healthy for to come back.
	ServedServices []string `json:"served,omitempty"`
}

// Names returns the server's names.
func (m DrainMark) Names() []string {
	return slices.Compact([]string{m.Server, cmp.Or(m.FormerName, m.Server)})
}

func (m DrainMark) among(servers []string) bool {
	return slices.Contains(servers, m.Server) || m.FormerName != "" && slices.Contains(servers, m.FormerName)
}

// DrainingServer is a server that has been taken out of a balancer or a record.
type DrainingServer struct {
	Server    string    `json:"server"`
	DrainedAt time.Time `json:"drained_at"`
}

func (s *State) mark(server string) *DrainMark {
	return find(s.DrainMarks, func(m DrainMark) bool { return m.among([]string{server}) })
}

// AddDrainMark sets a mark. Setting it again changes nothing.
func (s *State) AddDrainMark(mark DrainMark) {
	known := s.mark(mark.Server)
	if known != nil {
		known.Nonce, known.Permanent = mark.Nonce, mark.Permanent
		return
	}
	for _, service := range s.Services {
		instance := s.instance(service.Name, mark.Names()...)
		if instance != nil && s.serves(service.Name, *instance) {
			mark.ServedServices = append(mark.ServedServices, service.Name)
		}
	}
	s.DrainMarks = append(s.DrainMarks, mark)
}

// RemoveDrainMark removes a run's mark.
func (s *State) RemoveDrainMark(mark DrainMark) {
	s.lift(func(m DrainMark) bool { return m.Server == mark.Server && m.Nonce == mark.Nonce })
}

// ReleaseDrainMarks removes all of a run's marks, and returns the names of their servers.
func (s *State) ReleaseDrainMarks(nonce string) (servers []string) {
	for _, mark := range s.DrainMarks {
		if mark.Nonce == nonce {
			servers = append(servers, mark.Names()...)
		}
	}
	s.ApplyInProgress = false
	s.lift(func(m DrainMark) bool { return m.Nonce == nonce })
	return servers
}

// lift also voids what probes saw before the server was worked on.
func (s *State) lift(which func(DrainMark) bool) {
	for _, mark := range s.DrainMarks {
		for i := range s.Services {
			service := &s.Services[i]
			at := slices.IndexFunc(service.Instances, func(i Instance) bool { return mark.among([]string{i.Server}) })
			if at >= 0 && which(mark) && !service.UsesHeartbeats {
				service.Instances = slices.Clone(service.Instances)
				service.Instances[at].LastResult = ""
			}
		}
	}
	s.DrainMarks = slices.DeleteFunc(s.DrainMarks, which)
}

// Publishes reports whether a balancer or a record of the service sends clients to the server.
func (s *State) Publishes(service, server string) bool {
	sends := func(e Resource) bool { return e.Service == service && slices.Contains(e.Servers, server) }
	return slices.ContainsFunc(s.LoadBalancers, func(site LoadBalancer) bool { return sends(site.Resource) }) ||
		slices.ContainsFunc(s.Records, func(record DNSRecord) bool { return sends(record.Resource) })
}

// Deregistration is how far a marked server has got out.
type Deregistration struct {
	// Stuck has the balancers that still send it clients, and why.
	Stuck []string `json:"stuck,omitempty"`
	// DrainedAt is when its last connections have had their time.
	DrainedAt time.Time `json:"drained_at,omitzero"`
}

// Deregistration returns how things stand after a pass.
func (s *State) Deregistration(mark DrainMark) (w Deregistration) {
	for _, site := range s.LoadBalancers {
		instance := s.instance(site.Service, mark.Names()...)
		// A removal is tried only once no name points there.
		kept, unused := instance != nil && instance.Membership == Kept, site.PendingDeletion && site.Error != ""
		if mark.among(site.Servers) && !mark.among([]string{site.Edge}) && !kept && !unused {
			addLine(&w.Stuck, "%s: %s", site.Title(), cmp.Or(site.Error, "it is retired, and stays until its successor and DNS are in order"))
		}
	}
	for _, departure := range s.DrainingServers {
		if mark.among([]string{departure.Server}) && departure.DrainedAt.After(w.DrainedAt) {
			w.DrainedAt = departure.DrainedAt
		}
	}
	return w
}

func (s *State) noteDepartures(before Resource, after []string, now time.Time) {
	drained := now.Add(time.Duration(before.Drain))
	for _, server := range before.Servers {
		known := find(s.DrainingServers, func(d DrainingServer) bool { return d.Server == server })
		switch {
		case slices.Contains(after, server):
		case known == nil:
			s.DrainingServers = append(s.DrainingServers, DrainingServer{Server: server, DrainedAt: drained})
		case drained.After(known.DrainedAt):
			known.DrainedAt = drained
		}
	}
}

// Wait is what keeps a server from serving again. The zero value is nothing.
type Wait struct {
	Reason string `json:"reason,omitempty"`
	// Limit is how long that may take.
	Limit time.Duration `json:"limit,omitempty"`
}

// HealthQuery is the question whether a server is healthy after a change.
type HealthQuery struct {
	Mark DrainMark
	// Desired defines the services, and Survey has their probes on this server alone.
	Desired     *desired.Cluster
	Observation *Observation
	// Since is when the change ended. Only a later heartbeat counts.
	Since time.Time
	// AllInstances also asks about the instances that did not serve before the change.
	AllInstances bool
}

// HealthWait says what a server's instances still lack.
func (s *State) HealthWait(r HealthQuery) Wait {
	s.ApplyRenames(r.Observation.Services)
	mark := s.mark(r.Mark.Server)
	for i, service := range r.Observation.Services {
		if len(service.Instances) == 0 || service.Health.Type == desired.HealthNone {
			continue
		}
		probe, instance := r.Observation.Probes[i][0], s.instance(service.Name, r.Mark.Names()...)
		served := mark != nil && slices.Contains(mark.ServedServices, service.Name)
		// Of an instance that has never answered, only a refusal is evidence: the worker may have no way to reach it.
		evident := probe.Result == ProbeFailed || instance != nil && !instance.LastHealthyAt.IsZero()
		if !served && (!r.AllInstances || !evident || startsLate(r.Desired, instance)) {
			continue
		}
		wait := s.lack(service, instance, probe, r.Since)
		if wait.Reason != "" {
			return wait
		}
	}
	return Wait{}
}

func (s *State) lack(service desired.Service, instance *Instance, probe Probe, since time.Time) Wait {
	limit := time.Duration(service.Health.Wait)
	if service.Health.Type != desired.HealthHeartbeat {
		if probe.Result == ProbePassed {
			return Wait{}
		}
		return Wait{Reason: fmt.Sprintf("service %s to be healthy: %s", service.Name, probe.Reason), Limit: limit}
	}
	if instance == nil || !s.service(service.Name).UsesHeartbeats || instance.LastResult == Healthy && !instance.LastHealthyAt.Before(since) {
		return Wait{}
	}
	// The wait starts afresh after Slipway's own downtime. Of that, a waiting server has counted a minute at most.
	before := s.Uptime.Since.Sub(since)
	if before > 0 && limit > 0 {
		limit += min(before, limit+time.Minute)
	}
	return Wait{Reason: "a heartbeat of service " + service.Name, Limit: limit}
}

// RegistrationWait says, after a pass, whether the balancers of a server's healthy instances send it clients again.
func (s *State) RegistrationWait(mark DrainMark, services desired.Services) Wait {
	for _, service := range services {
		instance := s.instance(service.Name, mark.Names()...)
		for _, site := range s.LoadBalancers {
			if site.Service != service.Name || site.PendingDeletion || instance == nil || instance.Membership != Included {
				continue
			}
			wait := (Wait{Limit: time.Duration(service.Health.Wait)})
			if mark.among(site.FailingChecks) {
				wait.Reason = "the health check of load balancer " + site.Title() + " to pass"
				return wait
			} else if site.Error != "" && !site.Down && !mark.among(site.Servers) {
				wait.Reason = "load balancer " + site.Title() + " to take it back: " + site.Error
				return wait
			}
		}
	}
	return Wait{}
}
