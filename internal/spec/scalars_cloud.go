package spec

import (
	"fmt"
	"net/netip"
	"path"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/base/document"
)

// The types in this file are the single values of Hetzner's resources.

// addressSpan is a CIDR block, or one address.
type addressSpan struct{ prefix netip.Prefix }

func (s *addressSpan) UnmarshalText(data []byte) (err error) {
	if single, err := netip.ParseAddr(string(data)); err == nil && single.Zone() == "" && !single.IsUnspecified() {
		s.prefix = netip.PrefixFrom(single, single.BitLen())
		return nil
	}
	s.prefix, err = netip.ParsePrefix(string(data))
	switch {
	case err != nil:
		return fmt.Errorf("%q is neither an address nor a range; write one like 198.51.100.7 or 198.51.100.0/24", data)
	case s.prefix != s.prefix.Masked():
		return fmt.Errorf("%s does not start its range; write %s for the range, or %s for the one address", data, s.prefix.Masked(), s.prefix.Addr())
	}
	return nil
}

type privateRange addressSpan

func (r *privateRange) UnmarshalText(data []byte) error {
	if err := (*addressSpan)(r).UnmarshalText(data); err != nil {
		return err
	}
	for _, block := range []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"} {
		if within(r.prefix, netip.MustParsePrefix(block)) && r.prefix.Bits() <= 30 {
			return nil
		}
	}
	return fmt.Errorf("%s is not a private IPv4 range; choose one of /30 or larger within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", data)
}

func within(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()
}

type portRange struct{ from, to port }

func (r *portRange) UnmarshalText(data []byte) error {
	if strings.EqualFold(string(data), "any") {
		*r = portRange{1, 65535}
		return nil
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(string(data), "–", "-"), "-")
	if !isRange {
		to = from
	}
	if r.from.UnmarshalText([]byte(strings.TrimSpace(from))) != nil || r.to.UnmarshalText([]byte(strings.TrimSpace(to))) != nil || r.from > r.to {
		return fmt.Errorf("%q is not a port; write a number from 1 to 65535, a range like 30000-32767, or any", data)
	}
	return nil
}

// volumeSize is in GB.
type volumeSize int

func (s *volumeSize) UnmarshalText(data []byte) error {
	number := strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(string(data)), "GB"))
	if parseRange(s, []byte(number), 10, 10240, "") != nil {
		return fmt.Errorf("%q is not a volume's size; use a whole number of GB from 10 to 10240", data)
	}
	return nil
}

type mountPoint string

func (m *mountPoint) UnmarshalText(data []byte) error {
	*m = mountPoint(path.Clean(string(data)))
	if !path.IsAbs(string(data)) || *m == "/" || len(data) > 255 || strings.ContainsFunc(string(data), unicode.IsControl) {
		return fmt.Errorf("%q is not a place to mount a volume; write a folder like /srv/data", data)
	}
	return nil
}

type direction string

func (direction) choices() []string                  { return []string{"in", "out"} }
func (d *direction) UnmarshalText(data []byte) error { return choose(d, data) }
func (d direction) Schema() document.Schema          { return enumOf(d) }

type ruleProtocol string

func (ruleProtocol) choices() []string                  { return []string{"tcp", "udp", "icmp", "esp", "gre"} }
func (p *ruleProtocol) UnmarshalText(data []byte) error { return choose(p, data) }
func (p ruleProtocol) Schema() document.Schema          { return enumOf(p) }

type volumeFormat string

func (volumeFormat) choices() []string                  { return []string{"ext4", "xfs"} }
func (f *volumeFormat) UnmarshalText(data []byte) error { return choose(f, data) }
func (f volumeFormat) Schema() document.Schema          { return enumOf(f) }

type ipFamily string

func (ipFamily) choices() []string                  { return []string{"ipv4", "ipv6"} }
func (f *ipFamily) UnmarshalText(data []byte) error { return choose(f, data) }
func (f ipFamily) Schema() document.Schema          { return enumOf(f) }
