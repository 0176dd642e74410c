package publish

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Mark keeps a server unpublished while a run works on it. It lapses with that run.
type Mark struct {
	Server string `json:"server"`
	// Formerly is the name that the published plan may still have for the server.
	Formerly string `json:"formerly,omitempty"`
	// Nonce is the run's.
	Nonce string `json:"nonce"`
	// ForGood is true if the server is about to be deleted or forgotten.
	ForGood bool `json:"for_good,omitempty"`
	// Served has the services that the server was serving, and that it must be healthy for to come back.
	Served []string `json:"served,omitempty"`
}

// Names returns the server's names.
func (m Mark) Names() []string {
	return slices.Compact([]string{m.Server, cmp.Or(m.Formerly, m.Server)})
}

func (m Mark) among(servers []string) bool {
	return slices.Contains(servers, m.Server) || m.Formerly != "" && slices.Contains(servers, m.Formerly)
}

// Departure is a server that has been taken out of a balancer or a record.
type Departure struct {
	Server  string    `json:"server"`
	Drained time.Time `json:"drained_at"`
}

func (s *State) mark(server string) *Mark {
	return find(s.Marks, func(m Mark) bool { return m.among([]string{server}) })
}

// Drain sets a mark. Setting it again changes nothing.
func (s *State) Drain(mark Mark) {
	if known := s.mark(mark.Server); known != nil {
		known.Nonce, known.ForGood = mark.Nonce, mark.ForGood
		return
	}
	for _, service := range s.Services {
		if instance := s.instance(service.Name, mark.Names()...); instance != nil && s.serves(service.Name, *instance) {
			mark.Served = append(mark.Served, service.Name)
		}
	}
	s.Marks = append(s.Marks, mark)
}

// Lift removes a run's mark.
func (s *State) Lift(mark Mark) {
	s.lift(func(m Mark) bool { return m.Server == mark.Server && m.Nonce == mark.Nonce })
}

// Release removes all of a run's marks, and returns the names of their servers.
func (s *State) Release(nonce string) (servers []string) {
	for _, mark := range s.Marks {
		if mark.Nonce == nonce {
			servers = append(servers, mark.Names()...)
		}
	}
	s.Expecting = false
	s.lift(func(m Mark) bool { return m.Nonce == nonce })
	return servers
}

// lift also voids what probes saw before the server was worked on.
func (s *State) lift(which func(Mark) bool) {
	for _, mark := range s.Marks {
		for i := range s.Services {
			service := &s.Services[i]
			at := slices.IndexFunc(service.Instances, func(i Instance) bool { return mark.among([]string{i.Server}) })
			if at >= 0 && which(mark) && !service.Pushed {
				service.Instances = slices.Clone(service.Instances)
				service.Instances[at].Verdict = ""
			}
		}
	}
	s.Marks = slices.DeleteFunc(s.Marks, which)
}

// Publishes reports whether a balancer or a record of the service sends clients to the server.
func (s *State) Publishes(service, server string) bool {
	sends := func(e Entry) bool { return e.Service == service && slices.Contains(e.Servers, server) }
	return slices.ContainsFunc(s.Sites, func(site Site) bool { return sends(site.Entry) }) ||
		slices.ContainsFunc(s.Records, func(record Record) bool { return sends(record.Entry) })
}

// Withdrawal is how far a marked server has got out.
type Withdrawal struct {
	// Stuck has the balancers that still send it clients, and why.
	Stuck []string `json:"stuck,omitempty"`
	// Drained is when its last connections have had their time.
	Drained time.Time `json:"drained_at,omitzero"`
}

// Withdrawal returns how things stand after a pass.
func (s *State) Withdrawal(mark Mark) (w Withdrawal) {
	for _, site := range s.Sites {
		instance := s.instance(site.Service, mark.Names()...)
		// A removal is tried only once no name points there.
		kept, unused := instance != nil && instance.Standing == Held, site.Retired && site.Error != ""
		if mark.among(site.Servers) && !mark.among([]string{site.Edge}) && !kept && !unused {
			addLine(&w.Stuck, "%s: %s", site.Title(), cmp.Or(site.Error, "it is retired, and stays until its successor and DNS are in order"))
		}
	}
	for _, departure := range s.Departures {
		if mark.among([]string{departure.Server}) && departure.Drained.After(w.Drained) {
			w.Drained = departure.Drained
		}
	}
	return w
}

func (s *State) noteDepartures(before Entry, after []string, now time.Time) {
	drained := now.Add(time.Duration(before.Drain))
	for _, server := range before.Servers {
		switch known := find(s.Departures, func(d Departure) bool { return d.Server == server }); {
		case slices.Contains(after, server):
		case known == nil:
			s.Departures = append(s.Departures, Departure{Server: server, Drained: drained})
		case drained.After(known.Drained):
			known.Drained = drained
		}
	}
}

// Wait is what keeps a server from serving again. The zero value is nothing.
type Wait struct {
	Reason string `json:"reason,omitempty"`
	// Limit is how long that may take.
	Limit time.Duration `json:"limit,omitempty"`
}

// Recovery is the question whether a server is healthy after a change.
type Recovery struct {
	Mark Mark
	// Plan defines the services, and Survey has their probes on this server alone.
	Plan   *desired.Plan
	Survey *Survey
	// Since is when the change ended. Only a later heartbeat counts.
	Since time.Time
	// All also asks about the instances that did not serve before the change.
	All bool
}

// Recovery says what a server's instances still lack.
func (s *State) Recovery(r Recovery) Wait {
	s.FollowRenames(r.Survey.Services)
	mark := s.mark(r.Mark.Server)
	for i, service := range r.Survey.Services {
		if len(service.Instances) == 0 || service.Health.Type == desired.HealthNone {
			continue
		}
		probe, instance := r.Survey.Probes[i][0], s.instance(service.Name, r.Mark.Names()...)
		served := mark != nil && slices.Contains(mark.Served, service.Name)
		// Of an instance that has never answered, only a refusal is evidence: the worker may have no way to reach it.
		evident := probe.Result == Failed || instance != nil && !instance.SeenAt.IsZero()
		if !served && (!r.All || !evident || startsLate(r.Plan, instance)) {
			continue
		}
		if wait := s.lack(service, instance, probe, r.Since); wait.Reason != "" {
			return wait
		}
	}
	return Wait{}
}

func (s *State) lack(service desired.Service, instance *Instance, probe Probe, since time.Time) Wait {
	limit := time.Duration(service.Health.Wait)
	if service.Health.Type != desired.HealthHeartbeat {
		if probe.Result == Passed {
			return Wait{}
		}
		return Wait{Reason: fmt.Sprintf("service %s to be healthy: %s", service.Name, probe.Reason), Limit: limit}
	}
	if instance == nil || !s.service(service.Name).Pushed || instance.Verdict == Healthy && !instance.SeenAt.Before(since) {
		return Wait{}
	}
	// The wait starts afresh after Slipway's own downtime. Of that, a waiting server has counted a minute at most.
	if before := s.Uptime.Since.Sub(since); before > 0 && limit > 0 {
		limit += min(before, limit+time.Minute)
	}
	return Wait{Reason: "a heartbeat of service " + service.Name, Limit: limit}
}

// Return says, after a pass, whether the balancers of a server's healthy instances send it clients again.
func (s *State) Return(mark Mark, services desired.Services) Wait {
	for _, service := range services {
		instance := s.instance(service.Name, mark.Names()...)
		for _, site := range s.Sites {
			if site.Service != service.Name || site.Retired || instance == nil || instance.Standing != In {
				continue
			}
			if wait := (Wait{Limit: time.Duration(service.Health.Wait)}); mark.among(site.Warming) {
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
