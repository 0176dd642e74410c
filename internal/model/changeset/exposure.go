package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// guards tells whose firewalls each server is behind now, by its ID.
type guards struct{ own, others map[int64]bool }

func (b *builder) guards() guards {
	g := guards{own: map[int64]bool{}, others: map[int64]bool{}}
	for _, firewall := range b.project.Firewalls {
		direct := g.others
		if b.owner.Owns(firewall.Labels) {
			direct = g.own
		}
		for _, id := range firewall.Servers {
			direct[id] = true
		}
		// Slipway never sets or removes a label selector, whoever owns the firewall.
		for _, id := range firewall.SelectedServers {
			g.others[id] = true
		}
	}
	return g
}

// exposure names the public servers that will have no firewall, and refuses to make a node without one.
// It returns those that have had one, by their index.
func (b *builder) exposure() (losing map[int]bool) {
	losing = map[int]bool{}
	guards := b.guards()
	for i, host := range b.wanted {
		if !b.isExposed(i, host, guards) {
			continue
		}
		b.out.NoFirewall = append(b.out.NoFirewall, host.Name)
		machine := b.machines[i]
		if machine != nil {
			losing[i] = guards.own[machine.ID]
		} else if was := b.Records[i].Host.Hetzner; was != nil && b.orders[i].GoneID != 0 {
			losing[i] = was.Firewall != ""
		}
		isNew := b.stays(i) == nil && b.orders[i].Create != nil
		if isNew && host.Node != nil && !slices.Contains(b.Desired.Hetzner.NodesWithoutFirewall, host.Name) {
			b.refuse("%s: a Kubernetes node with no firewall has its kubelet and other ports open to the internet; "+
				"add firewall: [{port: %d}] under hetzner, or write firewall: none", subject(host), host.SSH.Port)
		}
	}
	if len(b.out.NoFirewall) > 0 {
		b.warn("no firewall guards the public address of %s, so every port is open; hetzner.firewall sets one",
			text.List(b.out.NoFirewall))
	}
	return losing
}

// isExposed reports whether a server will have a public address and no firewall once the run is over.
func (b *builder) isExposed(i int, host *desired.Host, guards guards) bool {
	machine := b.stays(i)
	switch {
	case host.Hetzner.Firewall != "":
		return false
	case machine == nil:
		return !host.Hetzner.PrivateOnly
	case guards.own[machine.ID] && !b.leavesFirewalls(i):
		return false
	}
	return machine.IsPublic() && !guards.others[machine.ID]
}
