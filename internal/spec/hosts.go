package spec

import (
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func (l *loader) addHosts(members []member) {
	l.spec.Desired.Hetzner.Timeout = text.Duration(l.file.Hetzner.Timeout.V)
	l.spec.Desired.Rollout = l.file.Rollout.limit()
	l.addNetwork()
	merged := make([]traits, len(members))
	for i, m := range members {
		merged[i] = l.merge(m)
		l.addHost(m, merged[i])
	}
	l.linkGateways(members, merged)
	l.addFloatingIPs()
	l.checkRenames(members)
}

// merge applies inheritance to one member.
func (l *loader) merge(m member) traits {
	merged := traits{SSH: l.file.SSH, Parallel: l.file.Parallel}
	merged.Location, merged.Firewall = l.file.Hetzner.Location, l.file.Hetzner.Firewall
	for _, layer := range m.layers {
		merged = layer.over(merged)
	}
	// A builder is in no network, and must never outlast its build.
	if m.image != "" {
		merged.SSH.IP, merged.Protect = optional[addressKind]{}, optional[bool]{}
		if merged.SSH.Bastion.V.Server.IsSet() {
			merged.SSH.Bastion = optional[bastionSection]{}
		}
	}
	return merged
}

// addHost adds a member to the plan, without its tasks.
func (l *loader) addHost(m member, merged traits) {
	labels := map[string]string{}
	for _, layer := range m.layers {
		for _, label := range layer.Labels {
			labels[label.Key] = string(label.V)
		}
	}
	if len(labels) > maxLabels {
		l.problems.Add(m.at, "%s has %d labels, over the limit of %d; remove some", m.subject(), len(labels), maxLabels)
	}
	host := desired.Host{
		Name:        m.name,
		RenamedFrom: string(m.own.RenamedFrom.V),
		FleetNode:   l.model(m, merged.modelTraits), Role: string(merged.Role.Or(append(merged.Roles, "worker")[0])),
		Pool:           m.poolName,
		FailureDomain:  string(merged.FailureDomain.V),
		Labels:         labels,
		Protect:        merged.Protect.V,
		ParallelTasks:  int(merged.Parallel.Or(1)),
		Address:        string(m.own.Address.V),
		PrivateAddress: string(m.own.PrivateAddress.V),
		SSH:            l.sshSettings(m, merged.SSH),
	}
	if host.RenamedFrom == "" && m.pool.RenamedFrom.Valid && !m.joined {
		host.RenamedFrom = memberName(string(m.pool.RenamedFrom.V), m.number)
	}
	if m.own.Address.IsSet() || m.joined || m.prefix != "" || m.own.MachineID.IsSet() && !merged.Type.IsSet() {
		l.checkExisting(m)
	} else {
		host.Hetzner = l.order(m, merged)
		host.SSH.Trust = hostkey.Trust{}
	}
	l.chooseRoute(m, merged, &host)
	l.spec.Desired.Servers = append(l.spec.Desired.Servers, desired.Server{Host: host})
	l.spec.SSHAccess = append(l.spec.SSHAccess, l.access(merged.SSH, m.at))
}

// subject names the section that a member comes from, so that a pool's fault is told once.
func (m member) subject() string {
	switch {
	case m.prefix != "":
		return strings.TrimSpace(strings.Replace(m.name, ":", " ", 1))
	case m.poolName != "" && !m.joined:
		return "pool " + m.poolName
	case m.image != "":
		return "image " + m.image
	}
	return "server " + m.name
}

func (l *loader) checkRenames(members []member) {
	servers := l.spec.Desired.Servers
	present, heirs := map[string]bool{}, map[string]string{}
	for _, server := range servers {
		present[server.Name] = true
	}
	for i, server := range servers {
		at := members[i].own.RenamedFrom.Over(members[i].pool.RenamedFrom).At()
		other, taken := heirs[server.RenamedFrom]
		switch {
		case server.RenamedFrom == "":
		case present[server.RenamedFrom]:
			l.problems.Add(at, "%s is renamed from a name that is still in the spec; remove the old one", members[i].subject())
		case taken:
			l.problems.Add(at, "%s and %s are both renamed from %s; only one can take its state", other, server.Name, server.RenamedFrom)
		}
		heirs[server.RenamedFrom] = server.Name
	}
}
