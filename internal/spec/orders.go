package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
)

const (
	maxVolumes    = 16
	maxVolumeName = 64
	maxFallbacks  = 10
)

// order works out what to buy for a member that is no existing host.
func (l *loader) order(m member, merged traits) *desired.HetznerServer {
	l.checkOrder(m, merged)
	order := &desired.HetznerServer{
		Type: string(merged.Type.V), Image: string(merged.Image.V), Location: string(merged.Location.V),
		IsGoldenImage: slices.Contains(l.file.Images.Keys(), string(merged.Image.V)), UserData: l.addUserData(merged.UserData),
	}
	for _, fallback := range merged.Fallbacks.V {
		if !slices.Contains(order.Types(), string(fallback.V)) {
			order.FallbackTypes = append(order.FallbackTypes, string(fallback.V))
		}
	}
	if len(order.FallbackTypes) > maxFallbacks {
		l.problems.Add(merged.Fallbacks.At(), "over the limit of %d fallback types; remove some", maxFallbacks)
	}
	// An image's builder stands alone, whatever its class says of the servers made from it.
	if l.options.Image != "" {
		return order
	}
	order.PrivateOnly, order.PlacementGroup = !merged.PublicIP.Or(true), string(merged.PlacementGroup.V)
	// Hetzner's firewalls guard only public addresses.
	if !order.PrivateOnly {
		order.Firewall = l.addFirewall(m, merged.Firewall)
	}
	l.joinNetwork(m, merged, order)
	l.addVolumes(m, merged, order)
	return order
}

func (l *loader) checkExisting(m member) {
	own := m.own.cloudTraits
	order := own.Type.Over(own.Image)
	if order.IsSet() {
		l.problems.Add(order.At(), "%s has an address, so it exists already and takes no type or image; remove one or the other", m.name)
	}
	at := cmp.Or(own.Firewall.At(), own.UserData.At(), own.PublicIP.At(), own.Subnet.At(), own.PlacementGroup.At(), own.Fallbacks.At())
	if len(own.Volumes) > 0 {
		at = own.Volumes[0].At()
	}
	if at.Line > 0 {
		l.problems.Add(at, "this is for servers that Slipway makes at Hetzner, and %s is an existing host; remove it", m.name)
	}
}

func (l *loader) checkOrder(m member, merged traits) {
	switch {
	case !m.complete:
	case !merged.Type.IsSet():
		l.problems.Add(m.at, "%s has neither an address nor a type; give an existing host's address, or a Hetzner type and image", m.subject())
	case !merged.Image.IsSet():
		l.problems.Add(m.at, "%s has no image; add one, such as debian-12", m.subject())
	}
	if m.own.PrivateAddress.IsSet() {
		l.problems.Add(m.own.PrivateAddress.At(), "private_address is for existing hosts; add an address, or remove it")
	}
	if m.own.SSH.HostKey.IsSet() {
		l.problems.Add(m.own.SSH.HostKey.At(), "host_key is for existing hosts, since a Hetzner server makes its own; add an address, or remove it")
	}
	if len(desired.HetznerName(l.spec.Cluster, m.name)) > 63 {
		l.problems.Add(m.at, "the names of the cluster and %s come to more than the 63 characters of a host name; shorten one", m.subject())
	}
}

func (l *loader) needLocation(m member, merged traits, because string) {
	if m.complete && !merged.Location.IsSet() {
		l.problems.Add(m.at, "%s %s, so it needs a location; set hetzner.location, such as fsn1", m.subject(), because)
	}
}

func (l *loader) addVolumes(m member, merged traits, order *desired.HetznerServer) {
	for _, item := range merged.Volumes {
		l.needLocation(m, merged, "has volumes")
		written := item.V
		volume := desired.HetznerVolume{
			Name: string(written.Name.V), RenamedFrom: string(written.RenamedFrom.V), Size: int(written.Size.V),
			Mount: string(written.Mount.V), Format: string(written.Format.V), Protect: written.Protect.V,
		}
		if volume.Mount != "" {
			volume.Format = cmp.Or(volume.Format, "ext4")
		}
		name := desired.HetznerName(l.spec.Cluster, desired.VolumeName(m.name, volume.Name))
		other, taken := l.volumeOwners[name]
		switch {
		case !written.Name.IsSet() || !written.Size.IsSet():
			l.problems.Add(item.At(), "a volume needs a name and a size in GB; write {name: data, size: 50, mount: /srv/data}")
		case other == m.name:
			l.problems.Add(item.At(), "volume %q stands twice in this list; keep one", volume.Name)
		case taken:
			l.problems.Add(item.At(), "this volume of %s and one of %s would both be called %s; rename one", m.name, other, name)
		case len(name) > maxVolumeName:
			l.problems.Add(item.At(), "the names of the cluster, %s and this volume come to more than Hetzner's limit of %d characters; shorten one", m.subject(), maxVolumeName)
		case volume.Mount != "" && slices.ContainsFunc(order.Volumes, func(v desired.HetznerVolume) bool { return v.Mount == volume.Mount }):
			l.problems.Add(written.Mount.At(), "another volume of %s is mounted at %s; choose another folder", m.subject(), volume.Mount)
		case slices.ContainsFunc(merged.Volumes, func(v optional[volumeSection]) bool {
			return written.RenamedFrom.Valid && v.V.Name.V == written.RenamedFrom.V
		}):
			l.problems.Add(written.RenamedFrom.At(), "this volume is renamed from a name that is still in the spec; remove the old one")
		}
		l.volumeOwners[name], order.Volumes = m.name, append(order.Volumes, volume)
	}
	if len(order.Volumes) > maxVolumes {
		l.problems.Add(m.at, "%s is over the limit of %d volumes; join some", m.subject(), maxVolumes)
	}
}

// maxUserDataFileBytes is far over what Hetzner takes, of which cloudinit.Check tells more exactly.
const maxUserDataFileBytes = 1 << 20

// addUserData takes text that starts with #, as all that cloud-init reads does, for the document itself.
func (l *loader) addUserData(written optional[string]) digest.Digest {
	if known, read := l.userData[written.Node]; read || written.V == "" {
		return known
	}
	l.userData[written.Node] = ""
	content := []byte(written.V)
	if !strings.HasPrefix(written.V, "#") && !strings.Contains(written.V, "\n") {
		file := l.locate(optional[localPath]{V: localPath(written.V), Node: written.Node, Valid: true})
		var err error
		content, err = fileio.Read(file.Path, maxUserDataFileBytes)
		if err != nil {
			l.problems.Add(written.At(), "cannot read the user data: %v", err)
			return ""
		}
	}
	data := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(document.ToUTF8(content)))
	if err := cloudinit.Validate(data); err != nil {
		l.problems.Add(written.At(), "%v", err)
		return ""
	}
	cloud, name := &l.spec.Desired.Hetzner, digest.Of([]byte(data))
	if cloud.UserData == nil {
		cloud.UserData = map[digest.Digest]string{}
	}
	cloud.UserData[name], l.userData[written.Node] = data, name
	return name
}
