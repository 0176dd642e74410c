package schema

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/slipway/slipway/internal/base/document"
)

// Hetzner's limits on one firewall rule.
const (
	maxRuleAddresses   = 100
	maxRuleDescription = 255
)

// HetznerFirewall is written as a list of rules, or as the word none.
type HetznerFirewall struct {
	Rules []HetznerFirewallRule
	None  bool
}

// DecodeNode implements document.Decodable.
func (f *HetznerFirewall) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind != document.Scalar {
		return document.Decode(node, key, &f.Rules, problems)
	}
	f.None = strings.EqualFold(node.Text, "none")
	if !f.None {
		problems.Add(node.At, "%s must be a list of rules, such as [{port: 22}], or the word none", key)
	}
	return f.None
}

// Schema implements document.SchemaProvider.
func (HetznerFirewall) Schema() document.Schema { return nameOr[[]HetznerFirewallRule]() }

// HetznerFirewallRule allows some traffic.
type HetznerFirewallRule struct {
	Direction   document.Value[Enum[ruleDirections]] `key:"direction"`
	Protocol    document.Value[Enum[ruleProtocols]]  `key:"protocol"`
	Port        document.Value[PortRange]            `key:"port"`
	From        document.Value[[]AddressRange]       `key:"from"`
	To          document.Value[[]AddressRange]       `key:"to"`
	Description document.Value[string]               `key:"description"`
}

type hetznerFirewallRuleFields HetznerFirewallRule

// DecodeNode implements document.Decodable.
func (r *HetznerFirewallRule) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		problems.Add(node.At, "a rule of %s is a map; write {port: %s}", key, node.Text)
		return false
	}
	if !document.Decode(node, "a rule of "+key, (*hetznerFirewallRuleFields)(r), problems) {
		return false
	}
	refuseEmptyAddressLists(node, problems)
	r.check(node.At, problems)
	return true
}

// refuseEmptyAddressLists keeps a list that came out empty, perhaps from a generator, from opening a port to everyone.
// Only leaving out the key means "anywhere".
func refuseEmptyAddressLists(rule *document.Node, problems *document.Problems) {
	for _, field := range rule.Fields {
		isAddressList := field.Key == "from" || field.Key == "to"
		isEmptyList := field.Value.Kind == document.List && len(field.Value.Items) == 0
		if isAddressList && (isEmptyList || field.Value.IsNull()) {
			problems.Add(field.At, "%s has no address; list some, or remove it to mean anywhere", field.Key)
		}
	}
}

func (r *HetznerFirewallRule) check(at document.Position, problems *document.Problems) {
	protocol := r.Protocol.Or("tcp")
	hasPorts := protocol == "tcp" || protocol == "udp"

	switch {
	case hasPorts && !r.Port.IsSet() && !r.Protocol.IsInvalid():
		problems.Add(at, "this %s rule has no port; add one, or write port: any", protocol)
	case !hasPorts && r.Port.IsSet():
		problems.Add(r.Port.At(), "%s has no ports; remove this", protocol)
	case r.From.IsSet() && r.IsOutbound(), r.To.IsSet() && !r.IsOutbound():
		problems.Add(at, "a rule is either inbound, with from, or outbound, with to; make it two rules")
	case len(r.From.V)+len(r.To.V) > maxRuleAddresses:
		problems.Add(at, "this rule is over Hetzner's limit of %d addresses; make it two rules", maxRuleAddresses)
	case utf8.RuneCountInString(r.Description.V) > maxRuleDescription:
		problems.Add(r.Description.At(), "this is over Hetzner's limit of %d characters; shorten it", maxRuleDescription)
	}
}

// IsOutbound reports whether the rule is for outgoing traffic. Without a direction, that follows from the key "to".
func (r *HetznerFirewallRule) IsOutbound() bool {
	if r.Direction.IsSet() {
		return r.Direction.V == "out"
	}
	return r.To.IsSet()
}

// PortRange is one port, a range such as 30000-32767, or the word any.
type PortRange struct{ From, To Port }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *PortRange) UnmarshalText(data []byte) error {
	if strings.EqualFold(string(data), "any") {
		*r = PortRange{From: 1, To: math.MaxUint16}
		return nil
	}

	// A range that is copied from a web page often has an en dash.
	from, to, isRange := strings.Cut(strings.ReplaceAll(string(data), "–", "-"), "-")
	if !isRange {
		to = from
	}

	invalid := fmt.Errorf("%q is not a port; write a number from 1 to 65535, a range like 30000-32767, or any", data)
	if err := r.From.UnmarshalText([]byte(strings.TrimSpace(from))); err != nil {
		return invalid
	}
	if err := r.To.UnmarshalText([]byte(strings.TrimSpace(to))); err != nil {
		return invalid
	}
	if r.From > r.To {
		return invalid
	}
	return nil
}
