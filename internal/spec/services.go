package spec

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	defaultSyncPeriod = 5 * time.Minute
	// These limits keep the publisher's state within one payload.
	maxServices  = 100
	maxInstances = 2000
	maxEdges     = 8
	maxBooks     = 1280 << 10
)

// serviceBuilder turns one entry of the services section into its part of the plan.
type serviceBuilder struct {
	*loader
	serviceSection
	at      document.Position
	hosts   map[string]*desired.Host
	planned desired.Service
}

// addServices needs the plan's servers, its network and its sync period.
func (l *loader) addServices() {
	syncPeriod := cmp.Or(time.Duration(l.spec.Desired.Sync.Every), defaultSyncPeriod)
	p, zones := &l.spec.Desired, l.zones()
	hosts := map[string]*desired.Host{}
	for i := range p.Servers {
		hosts[p.Servers[i].Name] = &p.Servers[i].Host
	}
	instances, books := 0, 0
	for i, entry := range l.file.Services {
		l.checkName("service", entry.Key, entry.At, new(identifier))
		b := &serviceBuilder{loader: l, serviceSection: entry.V, at: entry.At, hosts: hosts, planned: desired.Service{Name: entry.Key}}
		b.build(zones, syncPeriod)
		instances += len(b.planned.Instances)
		if i >= maxServices || instances > maxInstances {
			l.problems.Add(entry.At, "service %s takes the cluster over the limit of 100 services or 2,000 instances; split the cluster", entry.Key)
			return
		}
		books += bookSize(b.planned)
		if books > maxBooks {
			l.problems.Add(entry.At, "service %s takes the state of all services over the limit of 1.25 MiB; use fewer instances or nginx servers, or shorter names", entry.Key)
			return
		}
		b.checkCollisions(p.Services)
		b.checkRename(p.Services)
		p.Services = append(p.Services, b.planned)
	}
	slices.SortFunc(p.Services, func(a, b desired.Service) int { return cmp.Compare(a.Name, b.Name) })
}

// bookSize is the most that the publisher's state has on a service, with every probe and every write failing.
func bookSize(s desired.Service) int {
	const perService, perInstance, perResource = 3200, 440, 1000
	settings, _ := json.Marshal(desired.Service{Balancer: s.Balancer, Record: s.Record}) // It has only plain fields.
	resources := 1 + max(1, len(s.NginxServers))
	size := perService + resources*(perResource+len(settings))
	for _, instance := range s.Instances {
		size += perInstance + (1+resources)*(len(instance.Server)+3)
	}
	return size
}

func (b *serviceBuilder) build(zones map[string]desired.DNSZone, syncPeriod time.Duration) {
	s := &b.planned
	s.RenamedFrom, s.Protect = string(b.RenamedFrom.V), b.Protect.V
	s.HeartbeatTimeout = text.Duration(b.HeartbeatTimeout.Or(durationOrZero(3 * syncPeriod)))
	s.DrainDelay = text.Duration(b.Drain.Or(durationOrZero(10 * time.Second)))
	for _, address := range b.PublishAddress.V {
		s.PublishAddresses = append(s.PublishAddresses, string(address))
	}
	if len(s.PublishAddresses) > maxEdges {
		b.problems.Add(b.PublishAddress.At(), "publish_address is over the limit of %d addresses; remove some", maxEdges)
	}
	b.addEdges()
	b.addInstances()
	if b.Balancer.Valid {
		b.addBalancer()
	}
	b.addHealth()
	if b.DNS.Valid {
		b.addRecord(zones)
	}
}

// speaks is the protocol of the instances.
func (b *serviceBuilder) speaks() desired.Protocol {
	balancer := b.planned.Balancer
	if balancer != nil && (balancer.BackendProtocol != desired.TCP || !b.Protocol.Valid) {
		return balancer.BackendProtocol
	}
	return desired.Protocol(b.Protocol.Or("tcp"))
}

func (b *serviceBuilder) addHealth() {
	h := b.Health
	forHTTP := cmp.Or(h.Path.At(), h.Host.At(), h.Statuses.At())
	usual := desired.HealthTCP
	asks := forHTTP != (document.Position{})
	switch {
	case asks && b.speaks() == desired.HTTPS && !h.Port.IsSet():
		usual = desired.HealthHTTPS
	case asks:
		usual = desired.HealthHTTP
	case b.speaks() == desired.UDP && !h.Port.IsSet():
		usual = desired.HealthNone
	}
	health := desired.Health{
		Type: desired.HealthType(h.Type.Or(healthType(usual))), Port: int(h.Port.V), Host: string(h.Host.V), Via: string(h.Via.V),
		Timeout: text.Duration(h.Timeout.Or(duration(5 * time.Second))), Wait: text.Duration(h.Wait.Or(durationOrZero(2 * time.Minute))),
	}
	for _, status := range h.Statuses.V {
		health.Statuses = append(health.Statuses, int(status))
	}
	if health.Type == desired.HealthHTTP || health.Type == desired.HealthHTTPS {
		health.Path = string(h.Path.Or("/"))
	} else if forHTTP != (document.Position{}) {
		b.problems.Add(forHTTP, "path, host and statuses are for a health type of http or https; remove them, or change the type")
	}
	if len(health.Statuses) > 20 {
		b.problems.Add(h.Statuses.At(), "over the limit of 20 statuses; remove some")
	}
	if time.Duration(health.Timeout) > time.Minute {
		b.problems.Add(h.Timeout.At(), "a probe may take 1m at most; for a slow start, raise health.wait")
	}
	b.planned.Health = health
}

func (b *serviceBuilder) checkCollisions(others desired.Services) {
	s := b.planned
	for _, other := range others {
		if s.Record != nil && other.Record != nil && s.Record.FullName() == other.Record.FullName() {
			b.problems.Add(cmp.Or(b.DNS.V.Name.At(), b.DNS.At()), "services %s and %s would both be %s; give one another dns.name", other.Name, s.Name, s.Record.FullName())
		}
		if s.Balancer == nil || other.Balancer == nil {
			continue
		}
		if s.Balancer.Name == other.Balancer.Name {
			b.problems.Add(cmp.Or(b.Balancer.V.Name.At(), b.Balancer.At()), "the balancers of %s and %s would both be named %s; give one another load_balancer.name",
				other.Name, s.Name, s.Balancer.Name)
		}
		shared := slices.IndexFunc(s.NginxServers, func(edge string) bool { return slices.Contains(other.NginxServers, edge) })
		if shared >= 0 && s.Balancer.SharesPort(*other.Balancer) {
			b.problems.Add(cmp.Or(b.Balancer.V.Port.At(), b.Balancer.At()), "%s and %s would both listen on port %d of %s; give one another load_balancer.port",
				other.Name, s.Name, s.Balancer.Port, s.NginxServers[shared])
		}
	}
}

func (b *serviceBuilder) checkRename(others desired.Services) {
	name, former := b.planned.Name, b.planned.RenamedFrom
	if former == "" {
		return
	}
	if slices.Contains(b.file.Services.Keys(), former) {
		b.problems.Add(b.RenamedFrom.At(), "service %s is renamed from %s, which is still in the spec; remove one of the two", name, former)
	} else if other := others.Find(former); other != nil {
		b.problems.Add(b.RenamedFrom.At(), "services %s and %s are both renamed from %s; only one can take its balancer", other.Name, name, former)
	}
}

// refuseKeys reports the keys at these places, which belong to another provider.
func (l *loader) refuseKeys(owner desired.Provider, places ...document.Position) {
	for _, at := range places {
		if at != (document.Position{}) {
			l.problems.Add(at, "this is a setting of provider %s; remove it, or change the provider", owner)
		}
	}
}

// secretName is empty for a reference that is missing or bad.
func (l *loader) secretName(ref optional[secretRef]) string {
	secret := l.secret(ref.V)
	if secret.Kind != "" {
		return l.register(secret)
	}
	return ""
}
