package publish

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/model/desired"
)

// retire marks what the plan no longer asks for, and hands the rest to the service that asks for it now.
func (p *pass) retire() {
	for i := range p.LoadBalancers {
		site := &p.LoadBalancers[i]
		renamed := find(p.survey.Servers, func(m Server) bool { return m.FormerName != "" && m.FormerName == site.Edge })
		if renamed != nil {
			site.Edge = renamed.Name
		}
		wanted := find(p.survey.Services, func(s desired.Service) bool { return slices.ContainsFunc(p.sites(s), site.samePlace) })
		p.assign(&site.Resource, wanted, slices.ContainsFunc(p.LoadBalancers, func(s LoadBalancer) bool { return !s.PendingDeletion && s.samePlace(*site) }))
	}
	for i := range p.Records {
		record := &p.Records[i]
		wanted := find(p.survey.Services, func(s desired.Service) bool { return s.Record != nil && record.samePlace(DNSRecord{Spec: *s.Record}) })
		p.assign(&record.Resource, wanted, slices.ContainsFunc(p.Records, func(r DNSRecord) bool { return !r.PendingDeletion && r.samePlace(*record) }))
	}
}

// assign brings a retired entry back, unless another has taken its place.
func (p *pass) assign(entry *Resource, wanted *desired.Service, taken bool) {
	if wanted != nil {
		entry.Service, entry.PendingDeletion = wanted.Name, entry.PendingDeletion && taken
	} else if p.covers(entry.Service) && !entry.Precreated && !entry.PendingDeletion {
		entry.PendingDeletion, entry.Error = true, ""
	}
}

// strands reports whether moving a service to its new balancer or name would drop all its instances, only because their health is unknown.
func (p *pass) strands(service desired.Service) bool {
	instances := p.service(service.Name).Instances
	holds := func(old Resource) bool {
		return old.PendingDeletion && old.Service == service.Name &&
			slices.ContainsFunc(instances, func(i Instance) bool {
				return i.Membership == Kept && i.Health == Unknown && slices.Contains(old.Servers, i.Server)
			})
	}
	return !slices.ContainsFunc(instances, func(i Instance) bool { return i.Membership == Included }) &&
		(service.Balancer != nil && slices.ContainsFunc(p.LoadBalancers, func(s LoadBalancer) bool { return holds(s.Resource) }) ||
			service.Record != nil && slices.ContainsFunc(p.Records, func(r DNSRecord) bool { return holds(r.Resource) }))
}

// removeRecords keeps a service's old name until its new one works.
func (p *pass) removeRecords() {
	unready := slices.Clone(p.failed)
	for i := 0; i < len(p.Records); i++ {
		record := p.Records[i]
		service := find(p.survey.Services, func(s desired.Service) bool { return s.Name == record.Service })
		if !record.PendingDeletion || !p.covers(record.Service) || service != nil && service.Record != nil && slices.Contains(unready, record.Service) {
			continue
		}
		outcome := p.deleteRecord(&p.Records[i], p.lastInZone(i))
		p.Records[i].Error = p.note(record.Service, KindRecord, record.Spec.FullName(), outcome)
		if outcome.Error == "" {
			p.noteDepartures(record.Resource, nil, p.world.Now())
			p.Records, i = slices.Delete(p.Records, i, i+1), i-1
		}
	}
}

func (p *pass) lastInZone(index int) bool {
	record := p.Records[index]
	for i, other := range p.Records {
		if i != index && other.Spec.Zone.Name == record.Spec.Zone.Name && other.ID == record.ID {
			return false
		}
	}
	return true
}

// removeSites keeps a balancer for as long as a name may point at it, or its successor does not work.
func (p *pass) removeSites() {
	unready := slices.Clone(p.failed)
	for i := 0; i < len(p.LoadBalancers); i++ {
		site := p.LoadBalancers[i]
		if !site.PendingDeletion || !p.covers(site.Service) || site.Edge != "" && p.survey.SkipSSH || p.needed(site, slices.Contains(unready, site.Service)) {
			continue
		}
		outcome := p.deleteSite(site)
		p.LoadBalancers[i].Error = p.note(site.Service, KindBalancer, site.Title(), outcome)
		if outcome.Error == "" {
			p.noteDepartures(site.Resource, nil, p.world.Now())
			p.LoadBalancers, i = slices.Delete(p.LoadBalancers, i, i+1), i-1
		}
	}
}

func (p *pass) needed(site LoadBalancer, failed bool) bool {
	if p.survey.Server(site.Edge).Gone {
		return false
	}
	named := slices.ContainsFunc(p.Records, func(record DNSRecord) bool {
		points := slices.ContainsFunc(record.Addresses, func(value string) bool { return slices.Contains(site.Addresses, value) })
		return record.Service == site.Service && (record.PendingDeletion || failed && points)
	})
	service := find(p.survey.Services, func(s desired.Service) bool { return s.Name == site.Service })
	succeeded := slices.ContainsFunc(p.LoadBalancers, func(s LoadBalancer) bool {
		return s.Service == site.Service && !s.PendingDeletion && s.Verified && s.Error == ""
	})
	return named || failed && service != nil && len(p.sites(*service)) > 0 && !succeeded
}

// PendingDeletions returns the removals that a pass has left for a later one.
func (s *State) PendingDeletions() (changes []Change) {
	const detail = "as soon as that can be done"
	for _, record := range s.Records {
		if record.PendingDeletion {
			changes = append(changes, Change{Service: record.Service, Kind: KindRecord, Name: record.Spec.FullName(), Action: Delete, Detail: detail})
		}
	}
	for _, site := range s.LoadBalancers {
		id, _ := strconv.ParseInt(site.ID, 10, 64)
		if site.PendingDeletion {
			changes = append(changes, Change{Service: site.Service, Kind: KindBalancer, Name: site.Title(), ID: id, Action: Delete, Detail: detail})
		}
	}
	return changes
}
