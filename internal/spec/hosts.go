package spec

import (
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/plan"
)

// addHost applies inheritance to one member and adds it to the plan, without its tasks.
func (l *loader) addHost(m member) {
	merged := traits{SSH: l.file.SSH, Location: l.file.Hetzner.Location, Parallel: l.file.Parallel}
	labels := map[string]string{}
	for _, layer := range m.layers {
		merged = layer.over(merged)
		for _, label := range layer.Labels {
			labels[label.Key] = string(label.V)
		}
	}
	if len(labels) > maxLabels {
		l.problems.Add(m.at, "%s has %d labels, over the limit of %d; remove some", m.subject(), len(labels), maxLabels)
	}
	host := plan.Host{
		Name:           m.name,
		RenamedFrom:    string(m.own.RenamedFrom.V),
		Role:           string(merged.Role.Or("worker")),
		Pool:           m.poolName,
		FailureDomain:  string(merged.FailureDomain.V),
		Labels:         labels,
		Protect:        merged.Protect.V,
		ParallelTasks:  int(merged.Parallel.Or(1)),
		Address:        string(m.own.Address.V),
		PrivateAddress: string(m.own.PrivateAddress.V),
		SSH:            l.sshSettings(m, merged.SSH),
	}
	if host.RenamedFrom == "" && m.pool.RenamedFrom.Valid {
		host.RenamedFrom = memberName(string(m.pool.RenamedFrom.V), m.number)
	}
	if m.own.Address.Given() {
		l.checkExisting(m)
	} else {
		l.checkOrder(m, merged)
		host.Hetzner = &plan.Hetzner{Type: string(merged.Type.V), Image: string(merged.Image.V), Location: string(merged.Location.V)}
		host.SSH.Trust = hostkey.Trust{}
	}
	l.spec.Plan.Servers = append(l.spec.Plan.Servers, plan.Server{Host: host})
	l.spec.Access = append(l.spec.Access, l.access(merged.SSH, m.at))
}

// subject names the section that a member comes from, so that a pool's fault is told once.
func (m member) subject() string {
	if m.poolName != "" {
		return "pool " + m.poolName
	}
	return "server " + m.name
}

func (l *loader) checkExisting(m member) {
	if own := m.own.Type.Over(m.own.Image); own.Given() {
		l.problems.Add(own.At(), "%s has an address, so it exists already and takes no type or image; remove one or the other", m.name)
	}
}

func (l *loader) checkOrder(m member, merged traits) {
	switch {
	case !m.complete:
	case !merged.Type.Given():
		l.problems.Add(m.at, "%s has neither an address nor a type; give an existing host's address, or a Hetzner type and image", m.subject())
	case !merged.Image.Given():
		l.problems.Add(m.at, "%s has no image; add one, such as debian-12", m.subject())
	}
	if m.own.PrivateAddress.Given() {
		l.problems.Add(m.own.PrivateAddress.At(), "private_address is for existing hosts; add an address, or remove it")
	}
	if m.own.SSH.HostKey.Given() {
		l.problems.Add(m.own.SSH.HostKey.At(), "host_key is for existing hosts, since a Hetzner server makes its own; add an address, or remove it")
	}
	if len(plan.CloudName(l.spec.Cluster, m.name)) > 63 {
		l.problems.Add(m.at, "the names of the cluster and %s come to more than the 63 characters of a host name; shorten one", m.subject())
	}
}

func (l *loader) checkRenames(members []member) {
	servers := l.spec.Plan.Servers
	present, heirs := map[string]bool{}, map[string]string{}
	for _, server := range servers {
		present[server.Name] = true
	}
	for i, server := range servers {
		at := members[i].own.RenamedFrom.Over(members[i].pool.RenamedFrom).At()
		switch other, taken := heirs[server.RenamedFrom]; {
		case server.RenamedFrom == "":
		case present[server.RenamedFrom]:
			l.problems.Add(at, "%s is renamed from a name that is still in the spec; remove the old one", members[i].subject())
		case taken:
			l.problems.Add(at, "%s and %s are both renamed from %s; only one can take its state", other, server.Name, server.RenamedFrom)
		}
		heirs[server.RenamedFrom] = server.Name
	}
}
