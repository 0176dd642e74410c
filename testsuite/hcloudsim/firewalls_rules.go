package hcloudsim

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// checkRules validates firewall rules, and normalizes them in place to the form that Hetzner returns.
func checkRules(rules []schema.FirewallRule) response {
	effective := 0
	for i := range rules {
		rule := &rules[i]
		rule.SourceIPs = append([]string{}, rule.SourceIPs...)
		rule.DestinationIPs = append([]string{}, rule.DestinationIPs...)
		problem := ruleProblem(*rule)
		if problem != "" {
			return invalid("rules["+strconv.Itoa(i)+"]", problem)
		}
		effective += len(rule.SourceIPs) + len(rule.DestinationIPs)
	}
	if len(rules) > 50 || effective > 500 {
		return invalid("rules", "more than 50 rules, or 500 effective ones")
	}
	return response{}
}

func ruleProblem(rule schema.FirewallRule) string {
	ranges := rule.SourceIPs
	other := rule.DestinationIPs
	if rule.Direction == "out" {
		ranges, other = other, ranges
	}
	hasPorts := rule.Protocol == "tcp" || rule.Protocol == "udp"
	switch {
	case rule.Direction != "in" && rule.Direction != "out":
		return "direction must be in or out"
	case !hasPorts && !slices.Contains([]string{"icmp", "esp", "gre"}, rule.Protocol):
		return "unknown protocol"
	case hasPorts != (rule.Port != nil) || hasPorts && !validPorts(*rule.Port):
		return "tcp and udp, and only they, need a port or a range of ports"
	case len(ranges) == 0 || len(ranges) > 100 || len(other) > 0:
		return "needs 1 to 100 source_ips for in, or destination_ips for out"
	case rule.Description != nil && len([]rune(*rule.Description)) > 255:
		return "the description is too long"
	}
	for i, text := range ranges {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || prefix != prefix.Masked() {
			return text + " is not a CIDR block with empty host bits"
		}
		ranges[i] = prefix.String()
	}
	return ""
}

func validPorts(text string) bool {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, _ := strconv.Atoi(first)
	high, _ := strconv.Atoi(last)
	return validPort(low) && validPort(high) && low <= high
}

func validPort(port int) bool { return port >= 1 && port <= 65535 }
