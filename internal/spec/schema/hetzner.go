package schema

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// Hetzner is the hetzner section.
type Hetzner struct {
	Location document.Value[Keyword]         `key:"location"`
	Network  document.Value[HetznerNetwork]  `key:"network"`
	Firewall document.Value[HetznerFirewall] `key:"firewall"`
	Timeout  document.Value[Duration]        `key:"timeout"`
}

// HetznerTraits are the Traits that apply only to a server that Slipway creates.
type HetznerTraits struct {
	Type           document.Value[Keyword]                   `key:"type"`
	FallbackTypes  document.Value[[]document.Value[Keyword]] `key:"fallback_types"`
	Image          document.Value[Keyword]                   `key:"image"`
	Location       document.Value[Keyword]                   `key:"location"`
	PublicIP       document.Value[bool]                      `key:"public_ip"`
	Subnet         document.Value[string]                    `key:"subnet"`
	Firewall       document.Value[HetznerFirewall]           `key:"firewall"`
	PlacementGroup document.Value[DNSLabel]                  `key:"placement_group"`
	UserData       document.Value[string]                    `key:"user_data"`
	Volumes        []document.Value[HetznerVolume]           `key:"volumes"`
}

func (t *HetznerTraits) over(inherited HetznerTraits) HetznerTraits {
	// Volumes add up, except that one replaces an inherited volume of the same name.
	var volumes []document.Value[HetznerVolume]
	for _, volume := range inherited.Volumes {
		if !t.HasVolume(volume.V.Name.V) {
			volumes = append(volumes, volume)
		}
	}
	return HetznerTraits{
		Type:           t.Type.Over(inherited.Type),
		FallbackTypes:  t.FallbackTypes.Over(inherited.FallbackTypes),
		Image:          t.Image.Over(inherited.Image),
		Location:       t.Location.Over(inherited.Location),
		PublicIP:       t.PublicIP.Over(inherited.PublicIP),
		Subnet:         t.Subnet.Over(inherited.Subnet),
		Firewall:       t.Firewall.Over(inherited.Firewall),
		PlacementGroup: t.PlacementGroup.Over(inherited.PlacementGroup),
		UserData:       t.UserData.Over(inherited.UserData),
		Volumes:        append(volumes, t.Volumes...),
	}
}

// HasVolume reports whether one of the volumes has this name.
func (t *HetznerTraits) HasVolume(name DNSLabel) bool {
	return slices.ContainsFunc(t.Volumes, func(volume document.Value[HetznerVolume]) bool {
		return volume.V.Name.V == name
	})
}

// HetznerNetwork is a private network. It is written as a range, or as a map that has one.
type HetznerNetwork struct {
	Range   document.Value[PrivateRange]               `key:"range"`
	Subnets document.Map[document.Value[PrivateRange]] `key:"subnets"`
	NAT     document.Value[string]                     `key:"nat"`
}

type hetznerNetworkFields HetznerNetwork

// DecodeNode implements document.Decodable.
func (n *HetznerNetwork) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return n.Range.DecodeNode(node, key, problems)
	}
	decoded := document.Decode(node, key, (*hetznerNetworkFields)(n), problems)
	if decoded && !n.Range.IsSet() {
		problems.Add(node.At, "the network has no range; add one, such as 10.0.0.0/16")
	}
	return n.Range.Valid
}

// Schema implements document.SchemaProvider.
func (HetznerNetwork) Schema() document.Schema { return nameOr[hetznerNetworkFields]() }

// HetznerVolume is an item of volumes.
type HetznerVolume struct {
	Name        document.Value[DNSLabel]            `key:"name"`
	Size        document.Value[VolumeSize]          `key:"size"`
	Mount       document.Value[MountPoint]          `key:"mount"`
	Format      document.Value[Enum[volumeFormats]] `key:"format"`
	Protect     document.Value[bool]                `key:"protect"`
	RenamedFrom document.Value[DNSLabel]            `key:"renamed_from"`
}

// HetznerFloatingIP is an entry of floating_ips.
type HetznerFloatingIP struct {
	Type        document.Value[Enum[ipFamilies]] `key:"type"`
	Location    document.Value[Keyword]          `key:"location"`
	Server      document.Value[string]           `key:"server"`
	Servers     []document.Value[string]         `key:"servers"`
	Pool        document.Value[string]           `key:"pool"`
	Protect     document.Value[bool]             `key:"protect"`
	RenamedFrom document.Value[DNSLabel]         `key:"renamed_from"`
}

// AddressRange is a CIDR block or a single address.
type AddressRange struct{ Prefix netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *AddressRange) UnmarshalText(data []byte) error {
	// 0.0.0.0 without a length is refused below, because whoever writes it means 0.0.0.0/0.
	single, err := netip.ParseAddr(string(data))
	if err == nil && single.Zone() == "" && !single.IsUnspecified() {
		r.Prefix = netip.PrefixFrom(single, single.BitLen())
		return nil
	}

	r.Prefix, err = netip.ParsePrefix(string(data))
	if err != nil {
		return fmt.Errorf("%q is neither an address nor a range; write one like 198.51.100.7 or 198.51.100.0/24", data)
	}
	if r.Prefix != r.Prefix.Masked() {
		return fmt.Errorf("%s does not start its range; write %s for the range, or %s for the one address",
			data, r.Prefix.Masked(), r.Prefix.Addr())
	}
	return nil
}

// PrivateRange is an AddressRange within the private IPv4 blocks of RFC 1918.
type PrivateRange AddressRange

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *PrivateRange) UnmarshalText(data []byte) error {
	if err := (*AddressRange)(r).UnmarshalText(data); err != nil {
		return err
	}
	if desired.IsPrivateRange(r.Prefix) && r.Prefix.Bits() <= 30 {
		return nil
	}
	return fmt.Errorf(
		"%s is not a private IPv4 range; choose one of /30 or larger within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16",
		data)
}

// IsWithin reports whether all of the range lies in outer.
func (r *PrivateRange) IsWithin(outer netip.Prefix) bool {
	return outer.Contains(r.Prefix.Addr()) && r.Prefix.Bits() >= outer.Bits()
}

// VolumeSize is a size in GB. The unit may be written.
type VolumeSize int

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *VolumeSize) UnmarshalText(data []byte) error {
	number := strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(string(data)), "GB"))
	if err := parseInRange(s, []byte(number), 10, 10240, "a size"); err != nil {
		return fmt.Errorf("%q is not a volume's size; use a whole number of GB from 10 to 10240", data)
	}
	return nil
}

// MountPoint is an absolute path other than the root.
type MountPoint string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MountPoint) UnmarshalText(data []byte) error {
	written := string(data)
	*m = MountPoint(path.Clean(written))
	isBelowRoot := path.IsAbs(written) && *m != "/"
	if !isBelowRoot || len(written) > 255 || hasControl(written) {
		return fmt.Errorf("%q is not a place to mount a volume; write a folder like /srv/data", data)
	}
	return nil
}
