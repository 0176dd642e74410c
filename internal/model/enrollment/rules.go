package enrollment

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// ParsePrefix parses a CIDR, a single address, or the first octets of an IPv4 address.
// Both "10.1" and "10.1." mean 10.1.0.0/16.
func ParsePrefix(input string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(toCIDR(input))
	if err != nil {
		const example = "10.1.0.0/16 or 10.1."
		return netip.Prefix{}, fmt.Errorf("%q is not a range of addresses; write one like %s", input, example)
	}
	return prefix.Masked(), nil
}

func toCIDR(input string) string {
	if strings.Contains(input, "/") {
		return input
	}

	octets := strings.Split(strings.TrimSuffix(input, "."), ".")
	if strings.Contains(input, ":") || len(octets) > 4 {
		return input + "/128"
	}
	padding := strings.Repeat(".0", 4-len(octets))
	return fmt.Sprintf("%s%s/%d", strings.Join(octets, "."), padding, 8*len(octets))
}

// ruleMatches reports whether the claim meets all conditions of the rule.
func ruleMatches(rule desired.EnrollmentRule, claim Claim) bool {
	for key, want := range rule.MatchLabels {
		if value, ok := claim.Labels[key]; !ok || value != want {
			return false
		}
	}

	hostnameMatches := strings.HasPrefix(strings.ToLower(claim.Hostname), strings.ToLower(rule.HostnamePrefix))
	return hostnameMatches && firstAllowedAddress(rule, claim) != ""
}

// firstAllowedAddress returns the first of the claim's addresses that is within the rule's prefixes, or "".
// A rule without prefixes allows any.
func firstAllowedAddress(rule desired.EnrollmentRule, claim Claim) string {
	for _, address := range claim.Addresses {
		parsed, _ := netip.ParseAddr(address) // Normalize has validated it.
		contains := func(input string) bool {
			prefix, _ := ParsePrefix(input) // The spec's loader has validated it.
			return prefix.Contains(parsed)
		}

		if len(rule.IPPrefixes) == 0 || slices.ContainsFunc(rule.IPPrefixes, contains) {
			return address
		}
	}
	return ""
}
