// Package enrollment decides what becomes of a machine that phones home. Its JSON is a stored format.
package enrollment

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
)

// These bound what one machine can make the cluster keep.
const (
	maxAddresses = 16
	maxLabels    = 32
	maxText      = 253
	maxKeyBytes  = 1500
)

// Claim is what a machine says of itself. None of it is proof.
type Claim struct {
	MachineID string            `json:"machine_id"`
	Hostname  string            `json:"hostname,omitempty"`
	Addresses []string          `json:"addresses,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	HostKey   hostkey.Key       `json:"host_key"`
}

// ParseMachineID returns an ID in lower case.
func ParseMachineID(typed string) (string, error) {
	id := strings.ToLower(strings.TrimSpace(typed))
	if id == "" || id == "uninitialized" || len(id) > 64 || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" || strings.Trim(id, "0-") == "" {
		return "", fmt.Errorf("%q is not a machine ID; use what /etc/machine-id holds", text.Line(typed, 80))
	}
	return id, nil
}

func printable(values ...string) bool {
	return !slices.ContainsFunc(values, func(value string) bool {
		return len(value) > maxText || !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) })
	})
}

// Normalize returns the claim in one spelling, with only usable addresses, and first the one that it came from.
func (c Claim) Normalize(source netip.Addr) (_ Claim, err error) {
	c.MachineID, err = ParseMachineID(c.MachineID)
	if err != nil {
		return c, fmt.Errorf("machine_id: %w", err)
	}
	if err := c.HostKey.UnmarshalText([]byte(c.HostKey)); err != nil || c.HostKey == "" || len(c.HostKey) > maxKeyBytes || strings.Contains(string(c.HostKey), "-cert-") {
		return c, errors.New("host_key is not a public key; send /etc/ssh/ssh_host_ed25519_key.pub")
	}
	if len(c.Labels) > maxLabels || !printable(c.Hostname) || !printable(slices.Collect(maps.Keys(c.Labels))...) || !printable(slices.Collect(maps.Values(c.Labels))...) {
		return c, fmt.Errorf("send up to %d labels, and keep them and the hostname to %d bytes of printable text each", maxLabels, maxText)
	}
	reported := c.Addresses
	c.Addresses = nil
	for _, typed := range reported {
		address, err := netip.ParseAddr(typed)
		if err != nil {
			return c, fmt.Errorf("%q is not an IP address", text.Line(typed, 80))
		}
		// A link-local address may be a cloud's metadata service, and a loopback one is the worker itself.
		address = address.Unmap()
		if address == source && !address.IsLinkLocalUnicast() {
			c.Addresses = slices.Insert(c.Addresses, 0, address.String())
		} else if address.Zone() == "" && (address.IsGlobalUnicast() || address.IsLoopback() && source.IsLoopback()) {
			c.Addresses = append(c.Addresses, address.String())
		}
	}
	c.Addresses = c.Addresses[:min(len(c.Addresses), maxAddresses)]
	if len(c.Addresses) == 0 {
		return c, errors.New("none of the addresses is one that a worker could reach the machine at")
	}
	return c, nil
}
