package changeset

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// firewalls puts every server behind its new firewall before it takes any from behind its old one.
func (b *builder) firewalls() {
	changing := map[string]bool{}
	for _, wanted := range b.Desired.Hetzner.Firewalls {
		name := b.cloudName(wanted.Name)
		actual, free := claim(b, inventory.KindFirewall, b.project.Firewalls, name)
		if !free {
			continue
		}
		step, present := Step{Resource: cluster.Resource{Kind: inventory.KindFirewall, Name: name}, Rules: wanted.Rules}, cmp.Or(actual, &inventory.Firewall{})
		step.ID = present.ID
		details := FirewallRuleDifferences(present.Rules, wanted.Rules)
		changing[wanted.Name] = actual == nil || len(details) > 0
		if actual != nil {
			details = append(details, b.upkeep(actual.Resource, step)...)
		}
		var newcomers []string
		for i, host := range b.wanted {
			machine := b.stays(i)
			switch {
			case host.Hetzner.Firewall != wanted.Name:
			case machine != nil && machine.IsPublic() && !slices.Contains(present.Servers, machine.ID):
				step.ServerIDs, newcomers, changing[wanted.Name] = append(step.ServerIDs, machine.ID), append(newcomers, host.Name), true
			case b.orders[i].Create != nil:
				b.orders[i].Create.Firewall, changing[wanted.Name] = step.Resource, true
			}
		}
		if len(newcomers) > 0 {
			details = append(details, "apply to "+text.List(newcomers))
		}
		b.ensure(actual != nil, step, details, 0)
	}
	b.unapplyFirewalls()
	for _, wanted := range b.Desired.Hetzner.Firewalls {
		for _, host := range b.wanted {
			if host.Hetzner.Firewall == wanted.Name && changing[wanted.Name] && !host.SSH.PrivateIP {
				b.warnOfLockout(wanted, host.SSH.Port)
			}
		}
	}
}

// FirewallRuleDifferences says what must change for a firewall to have the wanted rules, in whatever order.
func FirewallRuleDifferences(actual, wanted []desired.HetznerFirewallRule) (details []string) {
	lines := func(rules []desired.HetznerFirewallRule) (lines []string) {
		for _, rule := range rules {
			lines = append(lines, rule.String())
		}
		return lines
	}
	for _, rule := range without(lines(wanted), lines(actual)) {
		details = append(details, "allow "+rule)
	}
	for _, rule := range without(lines(actual), lines(wanted)) {
		details = append(details, "no longer allow "+rule)
	}
	return details
}

func (b *builder) unapplyFirewalls() {
	for _, firewall := range b.project.Firewalls {
		if !b.owner.Owns(firewall.Labels) {
			continue
		}
		step := Step{Verb: VerbDetach, Resource: reference(inventory.KindFirewall, firewall.Resource)}
		var names []string
		for i, host := range b.wanted {
			machine := b.stays(i)
			if machine != nil && b.leavesFirewalls(i) && slices.Contains(firewall.Servers, machine.ID) && b.cloudName(host.Hetzner.Firewall) != firewall.Name {
				step.ServerIDs, names = append(step.ServerIDs, machine.ID), append(names, host.Name)
			}
		}
		if len(names) > 0 {
			b.setup(step)
			b.change(Change{Action: Update, Kind: step.Kind, Name: step.Name, ID: step.ID, Details: []string{"take it off " + text.List(names)}})
		}
	}
}

// leavesFirewalls is false for a server that is to have no public address, and so no firewall, but still has the address.
func (b *builder) leavesFirewalls(i int) bool {
	return i < len(b.Desired.Servers) && !b.Desired.Servers[i].Hetzner.PrivateOnly
}

// warnOfLockout cannot know the address that the worker has in Hetzner's eyes, so anything short of anywhere earns a warning.
func (b *builder) warnOfLockout(firewall desired.HetznerFirewall, port int) {
	var sources []netip.Prefix
	for _, rule := range firewall.Rules {
		if !rule.Outbound && rule.Protocol == "tcp" && rule.FromPort <= port && port <= rule.ToPort {
			sources = append(sources, rule.Peers...)
		}
	}
	name := b.cloudName(firewall.Name)
	switch {
	case len(sources) == 0:
		b.warn("firewall %s will lock the worker out: no rule allows SSH; add {port: %d}", name, port)
	case !slices.Contains(sources, desired.Anywhere()[0]):
		b.warn("firewall %s may lock the worker out: it allows SSH on port %d only from %s, so the worker or its bastion must be there", name, port, join(sources))
	}
}

func (b *builder) removeFirewalls() {
	for _, firewall := range b.project.Firewalls {
		if !b.owner.Owns(firewall.Labels) || b.isWanted(inventory.KindFirewall, firewall.Resource) || !b.vacated(firewall.Servers, b.leavesFirewalls) {
			continue
		}
		users := b.strangers(firewall.Servers)
		for _, selector := range firewall.Selectors {
			users = append(users, "the label selector "+strconv.Quote(selector))
		}
		if !b.blocked(inventory.KindFirewall, firewall.Resource, users) {
			b.remove(inventory.KindFirewall, firewall.Resource, 0)
		}
	}
}
