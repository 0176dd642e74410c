package enrollment

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
)

// These limit what one machine can make the cluster store.
const (
	maxAddresses      = 16
	maxLabels         = 32
	maxTextBytes      = 253
	maxHostKeyBytes   = 1500
	maxMachineIDBytes = 64
)

// maxQuoted is how much of a bad value an error message repeats.
const maxQuoted = 80

// Claim is what a machine says about itself. None of it is proven.
type Claim struct {
	MachineID string            `json:"machine_id"`
	Hostname  string            `json:"hostname,omitempty"`
	Addresses []string          `json:"addresses,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	HostKey   hostkey.Key       `json:"host_key"`
}

// ParseMachineID validates the content of /etc/machine-id, and returns it in lower case.
func ParseMachineID(input string) (string, error) {
	id := strings.ToLower(strings.TrimSpace(input))

	// An image that has not booted yet has no ID, only zeros, or systemd's word "uninitialized".
	isUnset := strings.Trim(id, "0-") == "" || id == "uninitialized"
	hasOtherCharacters := strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != ""
	if isUnset || hasOtherCharacters || len(id) > maxMachineIDBytes {
		return "", fmt.Errorf("%q is not a machine ID; use what /etc/machine-id holds", text.Line(input, maxQuoted))
	}
	return id, nil
}

// Normalize validates the claim, and returns it in canonical form. source is the address that the claim came from.
// The result has only addresses that a worker may connect to, with source first if the machine reported it.
func (c Claim) Normalize(source netip.Addr) (Claim, error) {
	machineID, err := ParseMachineID(c.MachineID)
	if err != nil {
		return Claim{}, fmt.Errorf("machine_id: %w", err)
	}

	hostKey, err := parseHostKey(c.HostKey)
	if err != nil {
		return Claim{}, err
	}

	if !c.hasAcceptableText() {
		return Claim{}, fmt.Errorf(
			"send up to %d labels, and keep them and the hostname to %d bytes of printable text each",
			maxLabels, maxTextBytes)
	}

	addresses, err := usableAddresses(c.Addresses, source)
	if err != nil {
		return Claim{}, err
	}

	c.MachineID = machineID
	c.HostKey = hostKey
	c.Addresses = addresses
	return c, nil
}

// parseHostKey returns a public key without its comment. It rejects a certificate, which cannot be pinned as a key.
func parseHostKey(input hostkey.Key) (hostkey.Key, error) {
	var key hostkey.Key
	err := key.UnmarshalText([]byte(input))

	isPlainKey := key != "" && !strings.Contains(string(key), "-cert-")
	if err != nil || !isPlainKey || len(key) > maxHostKeyBytes {
		return "", errors.New("host_key is not a public key; send /etc/ssh/ssh_host_ed25519_key.pub")
	}
	return key, nil
}

func (c Claim) hasAcceptableText() bool {
	for key, value := range c.Labels {
		if !isShortAndPrintable(key) || !isShortAndPrintable(value) {
			return false
		}
	}
	return len(c.Labels) <= maxLabels && isShortAndPrintable(c.Hostname)
}

func isShortAndPrintable(value string) bool {
	isUnprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	return len(value) <= maxTextBytes && utf8.ValidString(value) && !strings.ContainsFunc(value, isUnprintable)
}

// usableAddresses drops the reported addresses that would send a worker somewhere else than to the machine.
// A link-local address may be a cloud's metadata service, and a loopback address is the worker itself.
func usableAddresses(reported []string, source netip.Addr) ([]string, error) {
	var usable []string
	for _, input := range reported {
		address, err := netip.ParseAddr(input)
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address", text.Line(input, maxQuoted))
		}
		address = address.Unmap()

		isOnThisHost := address.IsLoopback() && source.IsLoopback()
		switch {
		case address == source && !address.IsLinkLocalUnicast():
			usable = slices.Insert(usable, 0, address.String())
		case address.Zone() == "" && (address.IsGlobalUnicast() || isOnThisHost):
			usable = append(usable, address.String())
		}
	}

	if len(usable) == 0 {
		return nil, errors.New("none of the addresses is one that a worker could reach the machine at")
	}
	return usable[:min(len(usable), maxAddresses)], nil
}
