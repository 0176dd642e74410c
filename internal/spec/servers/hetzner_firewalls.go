package servers

import (
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// Hetzner's limits on one firewall. Each address of each rule counts as one effective rule.
const (
	maxFirewallRules          = 50
	maxEffectiveFirewallRules = 500
)

// addFirewall adds a member's firewall to the cluster unless it is there already, and returns its name.
func (b *hetznerBuilder) addFirewall(m *Member) string {
	section := m.Traits.Firewall
	if !section.Valid || section.V.None {
		return ""
	}
	resources := &b.cluster.Hetzner
	name := m.firewallName()
	hasName := func(firewall desired.HetznerFirewall) bool { return firewall.Name == name }
	if slices.ContainsFunc(resources.Firewalls, hasName) {
		return name
	}

	firewall := desired.HetznerFirewall{Name: name}
	seen := map[string]bool{}
	effectiveRules := 0
	for _, written := range section.V.Rules {
		rule := convertFirewallRule(written)
		if seen[rule.String()] {
			continue
		}
		seen[rule.String()] = true
		firewall.Rules = append(firewall.Rules, rule)
		effectiveRules += len(rule.Peers)
	}

	if len(firewall.Rules) > maxFirewallRules || effectiveRules > maxEffectiveFirewallRules {
		b.Problems.Add(section.At(),
			"this firewall is over Hetzner's limit of %d rules with %d addresses in all; use ranges of ports or addresses",
			maxFirewallRules, maxEffectiveFirewallRules)
	}
	resources.Firewalls = append(resources.Firewalls, firewall)
	return name
}

// firewallName names a firewall after the section that has its rules, so that all who inherit them share it.
func (m *Member) firewallName() string {
	switch {
	case m.Own.Firewall.IsSet():
		return "server-" + m.Name
	case m.pool.Firewall.IsSet():
		return "pool-" + m.poolName
	case m.class != nil && m.class.Firewall.IsSet():
		return "class-" + m.className().V
	}
	return "default"
}

func convertFirewallRule(written schema.HetznerFirewallRule) desired.HetznerFirewallRule {
	var peers []netip.Prefix
	for _, peer := range slices.Concat(written.From.V, written.To.V) {
		peers = append(peers, peer.Prefix)
	}
	if len(peers) == 0 {
		peers = desired.Anywhere()
	}
	slices.SortFunc(peers, netip.Prefix.Compare)

	return desired.HetznerFirewallRule{
		Outbound:    written.IsOutbound(),
		Protocol:    string(written.Protocol.Or("tcp")),
		FromPort:    int(written.Port.V.From),
		ToPort:      int(written.Port.V.To),
		Peers:       slices.Compact(peers),
		Description: written.Description.V,
	}
}

// NodesWithoutFirewall names the public Kubernetes nodes that have "firewall: none". Nothing else in the desired state
// distinguishes them from nodes whose firewall was forgotten, which a plan refuses to create.
func NodesWithoutFirewall(cluster *desired.Cluster, members []*Member) []string {
	var names []string
	for i := range cluster.Servers {
		server := &cluster.Servers[i]
		if members[i].Traits.Firewall.V.None && server.Node != nil && hasPublicHetznerAddress(server) {
			names = append(names, server.Name)
		}
	}
	return names
}
