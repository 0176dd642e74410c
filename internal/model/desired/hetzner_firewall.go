package desired

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// HetznerFirewall is a list of rules that servers share.
type HetznerFirewall struct {
	// Name says which section of the spec has the rules, such as "default" or "pool-web".
	Name  string                `json:"name"`
	Rules []HetznerFirewallRule `json:"rules"`
}

// HetznerFirewallRule allows some traffic.
type HetznerFirewallRule struct {
	Outbound bool   `json:"outbound,omitempty"`
	Protocol string `json:"protocol"`
	// FromPort and ToPort are the ends of a range. They are zero for a protocol that has no ports.
	FromPort int `json:"from_port,omitempty"`
	ToPort   int `json:"to_port,omitempty"`
	// Peers are the sources of an inbound rule or the destinations of an outbound one, sorted.
	Peers       []netip.Prefix `json:"peers"`
	Description string         `json:"description,omitempty"`
}

// Anywhere returns the prefixes that cover all of IPv4 and IPv6.
func Anywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

// Ports returns the rule's port or range in the format of Hetzner's API.
func (r HetznerFirewallRule) Ports() string {
	switch r.FromPort {
	case 0:
		return ""
	case r.ToPort:
		return strconv.Itoa(r.FromPort)
	}
	return fmt.Sprintf("%d-%d", r.FromPort, r.ToPort)
}

// String describes the rule, such as "tcp 22 from anywhere". It covers every field, so rules can be compared by it.
func (r HetznerFirewallRule) String() string {
	direction := "from"
	if r.Outbound {
		direction = "to"
	}
	traffic := strings.TrimSpace(r.Protocol + " " + r.Ports())

	line := traffic + " " + direction + " " + r.describePeers()
	if r.Description != "" {
		line += " " + strconv.Quote(r.Description)
	}
	return line
}

func (r HetznerFirewallRule) describePeers() string {
	if slices.Equal(r.Peers, Anywhere()) {
		return "anywhere"
	}
	peers := make([]string, len(r.Peers))
	for i, peer := range r.Peers {
		peers[i] = peer.String()
	}
	return strings.Join(peers, ", ")
}
