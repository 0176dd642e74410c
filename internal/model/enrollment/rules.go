package enrollment

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// ParsePrefix reads a CIDR, an address, or the first octets of one, such as 10.1 or 10.1. for 10.1.0.0/16.
func ParsePrefix(typed string) (netip.Prefix, error) {
	cidr := typed
	octets := strings.Split(strings.TrimSuffix(typed, "."), ".")
	if !strings.ContainsAny(typed, "/:") && len(octets) <= 4 {
		cidr = fmt.Sprintf("%s%s/%d", strings.Join(octets, "."), strings.Repeat(".0", 4-len(octets)), 8*len(octets))
	} else if !strings.Contains(typed, "/") {
		cidr += "/128"
	}
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return prefix, fmt.Errorf("%q is not a range of addresses; write one like 10.1.0.0/16 or 10.1.", typed) //nolint:revive,staticcheck // The dot is the example's.
	}
	return prefix.Masked(), nil
}

// addressWithin returns the first of the claim's addresses that the rule allows, or "".
func addressWithin(rule desired.EnrollmentRule, claim Claim) string {
	for _, address := range claim.Addresses {
		within := func(typed string) bool {
			prefix, _ := ParsePrefix(typed) // The spec's loader has checked it.
			parsed, _ := netip.ParseAddr(address)
			return prefix.Contains(parsed)
		}
		if len(rule.IPPrefixes) == 0 || slices.ContainsFunc(rule.IPPrefixes, within) {
			return address
		}
	}
	return ""
}

func matches(rule desired.EnrollmentRule, claim Claim) bool {
	for key, wanted := range rule.MatchLabels {
		if value, has := claim.Labels[key]; !has || value != wanted {
			return false
		}
	}
	return strings.HasPrefix(strings.ToLower(claim.Hostname), strings.ToLower(rule.HostnamePrefix)) && addressWithin(rule, claim) != ""
}
