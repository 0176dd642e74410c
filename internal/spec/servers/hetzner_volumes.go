package servers

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// Hetzner's limits on volumes.
const (
	maxVolumesPerServer = 16
	maxVolumeNameLength = 64
)

// addVolumes converts a member's volumes, and reserves their names at Hetzner.
func (b *hetznerBuilder) addVolumes(m *Member) []desired.HetznerVolume {
	var volumes []desired.HetznerVolume
	for _, item := range m.Traits.Volumes {
		b.requireLocation(m, "has volumes")
		written := item.V
		volume := convertVolume(written)

		name := desired.HetznerName(b.cluster.Name, desired.VolumeName(m.Name, volume.Name))
		owner, isTaken := b.volumeOwners[name]
		hasSameMount := func(other desired.HetznerVolume) bool { return other.Mount == volume.Mount }
		switch {
		case !written.Name.IsSet() || !written.Size.IsSet():
			b.Problems.Add(item.At(),
				"a volume needs a name and a size in GB; write {name: data, size: 50, mount: /srv/data}")
		case owner == m.Name:
			b.Problems.Add(item.At(), "volume %q is in this list twice; keep one", volume.Name)
		case isTaken:
			b.Problems.Add(item.At(), "this volume of %s and one of %s would both be called %s; rename one",
				m.Name, owner, name)
		case len(name) > maxVolumeNameLength:
			b.Problems.Add(item.At(),
				"the names of the cluster, %s and this volume come to more than Hetzner's limit of %d characters; shorten one",
				m.Subject(), maxVolumeNameLength)
		case volume.Mount != "" && slices.ContainsFunc(volumes, hasSameMount):
			b.Problems.Add(written.Mount.At(), "another volume of %s is mounted at %s; choose another folder",
				m.Subject(), volume.Mount)
		case written.RenamedFrom.Valid && m.Traits.HasVolume(written.RenamedFrom.V):
			b.Problems.Add(written.RenamedFrom.At(),
				"this volume is renamed from a name that is still in the spec; remove the old one")
		}

		b.volumeOwners[name] = m.Name
		volumes = append(volumes, volume)
	}

	if len(volumes) > maxVolumesPerServer {
		b.Problems.Add(m.At, "%s is over the limit of %d volumes; use fewer and larger ones",
			m.Subject(), maxVolumesPerServer)
	}
	return volumes
}

func convertVolume(written schema.HetznerVolume) desired.HetznerVolume {
	volume := desired.HetznerVolume{
		Name:        string(written.Name.V),
		RenamedFrom: string(written.RenamedFrom.V),
		Size:        int(written.Size.V),
		Mount:       string(written.Mount.V),
		Format:      string(written.Format.V),
		Protect:     written.Protect.V,
	}
	if volume.Mount != "" && volume.Format == "" {
		volume.Format = "ext4"
	}
	return volume
}
