package spec

import (
	"net/netip"
	"slices"
	"unicode/utf8"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// Hetzner's limits on one firewall. Each address of a rule counts toward the effective rules.
const (
	maxRules          = 50
	maxPeers          = 100
	maxEffectiveRules = 500
	maxDescription    = 255
)

func (r *rule) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	type fields rule
	if node.Kind == document.Scalar {
		problems.Add(node.At, "a rule of %s is a map; write {port: %s}", key, node.Text)
		return false
	}
	if !document.Decode(node, "a rule of "+key, (*fields)(r), problems) {
		return false
	}
	// Leaving the addresses out means anywhere, so a list that came out empty must not mean the same.
	for _, field := range node.Fields {
		if (field.Key == "from" || field.Key == "to") && field.Value.Kind != document.Mapping && len(field.Value.Items) == 0 && (field.Value.Kind == document.List || field.Value.IsNull()) {
			problems.Add(field.At, "%s has no address; list some, or remove it to mean anywhere", field.Key)
		}
	}
	protocol := r.Protocol.Or("tcp")
	hasPorts := protocol == "tcp" || protocol == "udp"
	switch {
	case hasPorts && !r.Port.IsSet() && r.Protocol.Valid == r.Protocol.IsSet():
		problems.Add(node.At, "this %s rule has no port; add one, or write port: any", protocol)
	case !hasPorts && r.Port.IsSet():
		problems.Add(r.Port.At(), "%s has no ports; remove this", protocol)
	case r.From.IsSet() && r.outbound(), r.To.IsSet() && !r.outbound():
		problems.Add(node.At, "a rule is either inbound, with from, or outbound, with to; make it two rules")
	case len(r.From.V)+len(r.To.V) > maxPeers:
		problems.Add(node.At, "this rule is over Hetzner's limit of %d addresses; make it two rules", maxPeers)
	case utf8.RuneCountInString(r.Description.V) > maxDescription:
		problems.Add(r.Description.At(), "this is over Hetzner's limit of %d characters; shorten it", maxDescription)
	}
	return true
}

func (r *rule) outbound() bool { return r.Direction.V == "out" || !r.Direction.IsSet() && r.To.IsSet() }

func (r *rule) planned() desired.HetznerFirewallRule {
	planned := desired.HetznerFirewallRule{
		Outbound: r.outbound(), Protocol: string(r.Protocol.Or("tcp")), FromPort: int(r.Port.V.from), ToPort: int(r.Port.V.to), Description: r.Description.V,
	}
	for _, peer := range slices.Concat(r.From.V, r.To.V) {
		planned.Peers = append(planned.Peers, peer.prefix)
	}
	if len(planned.Peers) == 0 {
		planned.Peers = desired.Anywhere()
	}
	slices.SortFunc(planned.Peers, netip.Prefix.Compare)
	planned.Peers = slices.Compact(planned.Peers)
	return planned
}

// addFirewall returns the name of a member's firewall, which is that of the section that has its rules.
func (l *loader) addFirewall(m member, written optional[firewall]) string {
	if !written.Valid || written.V.none {
		return ""
	}
	name := "default"
	switch {
	case m.own.Firewall.IsSet():
		name = "server-" + m.name
	case m.pool.Firewall.IsSet():
		name = "pool-" + m.poolName
	case len(m.layers) == 3 && m.layers[0].Firewall.IsSet():
		name = "class-" + m.own.Class.Over(m.pool.Class).V
	}
	cloud := &l.spec.Desired.Hetzner
	if slices.ContainsFunc(cloud.Firewalls, func(f desired.HetznerFirewall) bool { return f.Name == name }) {
		return name
	}
	planned, effective := desired.HetznerFirewall{Name: name}, 0
	for _, written := range written.V.rules {
		rule := written.planned()
		if !slices.ContainsFunc(planned.Rules, func(other desired.HetznerFirewallRule) bool { return other.String() == rule.String() }) {
			planned.Rules, effective = append(planned.Rules, rule), effective+len(rule.Peers)
		}
	}
	if len(planned.Rules) > maxRules || effective > maxEffectiveRules {
		l.problems.Add(written.At(), "this firewall is over Hetzner's limit of %d rules with %d addresses in all; use ranges of ports or addresses", maxRules, maxEffectiveRules)
	}
	cloud.Firewalls = append(cloud.Firewalls, planned)
	return name
}

// addOpenNodes tells a node that is meant to have no firewall from one whose firewall was forgotten.
// Both have the same servers, so this comes after the spec's digest.
func (l *loader) addOpenNodes(members []member) {
	p := &l.spec.Desired
	open := map[string]bool{}
	for _, m := range members {
		open[m.name] = l.merge(m).Firewall.V.none
	}
	for _, server := range p.Servers {
		if open[server.Name] && server.Node != nil && server.Hetzner != nil && !server.Hetzner.PrivateOnly {
			p.Hetzner.NodesWithoutFirewall = append(p.Hetzner.NodesWithoutFirewall, server.Name)
		}
	}
}
