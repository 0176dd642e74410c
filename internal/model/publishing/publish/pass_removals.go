package publish

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/model/desired"
)

// retire marks what the plan no longer asks for, and hands the rest to the service that asks for it now.
func (p *pass) retire() {
	for i := range p.Sites {
		site := &p.Sites[i]
		if renamed := find(p.survey.Machines, func(m Machine) bool { return m.Formerly != "" && m.Formerly == site.Edge }); renamed != nil {
			site.Edge = renamed.Name
		}
		wanted := find(p.survey.Services, func(s desired.Service) bool { return slices.ContainsFunc(p.sites(s), site.samePlace) })
		p.assign(&site.Entry, wanted, slices.ContainsFunc(p.Sites, func(s Site) bool { return !s.Retired && s.samePlace(*site) }))
	}
	for i := range p.Records {
		record := &p.Records[i]
		wanted := find(p.survey.Services, func(s desired.Service) bool { return s.Record != nil && record.samePlace(Record{Record: *s.Record}) })
		p.assign(&record.Entry, wanted, slices.ContainsFunc(p.Records, func(r Record) bool { return !r.Retired && r.samePlace(*record) }))
	}
}

// assign brings a retired entry back, unless another has taken its place.
func (p *pass) assign(entry *Entry, wanted *desired.Service, taken bool) {
	if wanted != nil {
		entry.Service, entry.Retired = wanted.Name, entry.Retired && taken
	} else if p.covers(entry.Service) && !entry.Early && !entry.Retired {
		entry.Retired, entry.Error = true, ""
	}
}

// strands reports whether moving a service to its new balancer or name would drop all its instances, only because their health is unknown.
func (p *pass) strands(service desired.Service) bool {
	instances := p.service(service.Name).Instances
	holds := func(old Entry) bool {
		return old.Retired && old.Service == service.Name &&
			slices.ContainsFunc(instances, func(i Instance) bool {
				return i.Standing == Held && i.Health == Unknown && slices.Contains(old.Servers, i.Server)
			})
	}
	return !slices.ContainsFunc(instances, func(i Instance) bool { return i.Standing == In }) &&
		(service.Balancer != nil && slices.ContainsFunc(p.Sites, func(s Site) bool { return holds(s.Entry) }) ||
			service.Record != nil && slices.ContainsFunc(p.Records, func(r Record) bool { return holds(r.Entry) }))
}

// removeRecords keeps a service's old name until its new one works.
func (p *pass) removeRecords() {
	unready := slices.Clone(p.failed)
	for i := 0; i < len(p.Records); i++ {
		record := p.Records[i]
		service := find(p.survey.Services, func(s desired.Service) bool { return s.Name == record.Service })
		if !record.Retired || !p.covers(record.Service) || service != nil && service.Record != nil && slices.Contains(unready, record.Service) {
			continue
		}
		outcome := p.deleteRecord(&p.Records[i], p.lastInZone(i))
		if p.Records[i].Error = p.note(record.Service, KindRecord, record.Record.FullName(), outcome); outcome.Fault == "" {
			p.noteDepartures(record.Entry, nil, p.world.Now())
			p.Records, i = slices.Delete(p.Records, i, i+1), i-1
		}
	}
}

func (p *pass) lastInZone(index int) bool {
	record := p.Records[index]
	for i, other := range p.Records {
		if i != index && other.Record.Zone.Name == record.Record.Zone.Name && other.ID == record.ID {
			return false
		}
	}
	return true
}

// removeSites keeps a balancer for as long as a name may point at it, or its successor does not work.
func (p *pass) removeSites() {
	unready := slices.Clone(p.failed)
	for i := 0; i < len(p.Sites); i++ {
		site := p.Sites[i]
		if !site.Retired || !p.covers(site.Service) || site.Edge != "" && p.survey.SkipSSH || p.needed(site, slices.Contains(unready, site.Service)) {
			continue
		}
		outcome := p.deleteSite(site)
		if p.Sites[i].Error = p.note(site.Service, KindBalancer, site.Title(), outcome); outcome.Fault == "" {
			p.noteDepartures(site.Entry, nil, p.world.Now())
			p.Sites, i = slices.Delete(p.Sites, i, i+1), i-1
		}
	}
}

func (p *pass) needed(site Site, failed bool) bool {
	if p.survey.Machine(site.Edge).Gone {
		return false
	}
	named := slices.ContainsFunc(p.Records, func(record Record) bool {
		points := slices.ContainsFunc(record.Addresses, func(value string) bool { return slices.Contains(site.Addresses, value) })
		return record.Service == site.Service && (record.Retired || failed && points)
	})
	service := find(p.survey.Services, func(s desired.Service) bool { return s.Name == site.Service })
	succeeded := slices.ContainsFunc(p.Sites, func(s Site) bool { return s.Service == site.Service && !s.Retired && s.Proven && s.Error == "" })
	return named || failed && service != nil && len(p.sites(*service)) > 0 && !succeeded
}

// Outstanding returns the removals that a pass has left for a later one.
func (s *State) Outstanding() (changes []Change) {
	const detail = "as soon as that can be done"
	for _, record := range s.Records {
		if record.Retired {
			changes = append(changes, Change{Service: record.Service, Kind: KindRecord, Name: record.Record.FullName(), Action: Delete, Detail: detail})
		}
	}
	for _, site := range s.Sites {
		if id, _ := strconv.ParseInt(site.ID, 10, 64); site.Retired {
			changes = append(changes, Change{Service: site.Service, Kind: KindBalancer, Name: site.Title(), ID: id, Action: Delete, Detail: detail})
		}
	}
	return changes
}
