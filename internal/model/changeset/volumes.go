package changeset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

func (b *builder) volumes() {
	for i, host := range b.wanted {
		for _, wanted := range host.Hetzner.Volumes {
			step, change, ok := b.volume(i, host, wanted)
			if ok {
				if len(change.Details) > 0 {
					step.Verb = VerbEnsure
					b.change(change)
				}
				b.orders[i].Volumes = append(b.orders[i].Volumes, step)
			}
		}
	}
}

func (b *builder) volumeStep(host *desired.Host, wanted desired.HetznerVolume) Step {
	step := Step{Volume: &wanted, Protect: wanted.Protect, Labels: ownership.ProtectionLabels(wanted.Protect)}
	step.Kind, step.Name, step.Labels[ownership.LabelServer] = inventory.KindVolume, b.cloudName(desired.VolumeName(host.Name, wanted.Name)), host.Name
	return step
}

// findVolume also looks under former names, and under the ID, for one that someone has renamed at Hetzner.
func (b *builder) findVolume(i int, host *desired.Host, wanted desired.HetznerVolume) (actual *inventory.Volume, vanished int64) {
	servers := []string{host.Name, host.RenamedFrom}
	for _, known := range b.Records[i].Volumes {
		volume := inventory.ByID(b.project.Volumes, known.ID)
		if volume != nil {
			servers = append(servers, volume.Labels[ownership.LabelServer])
		}
	}
	for _, server := range servers {
		for _, volume := range []string{wanted.Name, wanted.RenamedFrom} {
			name := b.cloudName(desired.VolumeName(server, volume))
			actual = inventory.ByName(b.project.Volumes, name)
			at := slices.IndexFunc(b.Records[i].Volumes, func(r cluster.Resource) bool { return r.Name == name })
			if at >= 0 && actual == nil {
				vanished = b.Records[i].Volumes[at].ID
				actual = inventory.ByID(b.project.Volumes, vanished)
			}
			if server != "" && volume != "" && actual != nil && b.mine(actual.Resource) {
				return actual, 0
			}
		}
	}
	return nil, vanished
}

func (b *builder) volume(i int, host *desired.Host, wanted desired.HetznerVolume) (Step, Change, bool) {
	step := b.volumeStep(host, wanted)
	change := Change{Action: Create, Kind: step.Kind, Name: step.Name, Monthly: b.project.VolumePricePerGB.Times(float64(wanted.Size))}
	_, free := claim(b, step.Kind, b.project.Volumes, step.Name)
	if !free {
		return step, change, false
	}
	actual, vanished := b.findVolume(i, host, wanted)
	if actual == nil {
		change.Details = []string{strings.TrimSuffix(fmt.Sprintf("%d GB, %s", wanted.Size, wanted.Format), ", ")}
		if vanished != 0 {
			change.Details = append(change.Details, fmt.Sprintf("volume %d no longer exists, and this one starts empty", vanished))
		}
		return step, change, true
	}
	step.ID, step.AllowAdoption, change.ID, change.Action = actual.ID, b.owner.Inherits(actual.Labels), actual.ID, Update
	step.Address = actual.Device
	change.Details, change.Monthly = b.upkeep(actual.Resource, step), change.Monthly-b.volumePrice(*actual)
	if wanted.Size > actual.Size {
		change.Details = append(change.Details, fmt.Sprintf("grow from %d to %d GB", actual.Size, wanted.Size))
	}
	machine := b.stays(i)
	if machine == nil || actual.Server != machine.ID {
		change.Details = append(change.Details, "attach it to "+host.Name+", with its data")
	}
	if actual.Format != "" && wanted.Format != "" && actual.Format != wanted.Format {
		b.warn("volume %s is %s, and stays so: Slipway never formats a volume that exists", actual.Name, actual.Format)
		step.Volume.Format = actual.Format
	}
	b.checkVolume(i, host, wanted, actual)
	return step, change, true
}

func (b *builder) checkVolume(i int, host *desired.Host, wanted desired.HetznerVolume, actual *inventory.Volume) {
	location, holder := host.Hetzner.Location, inventory.ByID(b.project.Servers, actual.Server)
	machine := b.stays(i)
	if machine != nil {
		location = machine.Location
	}
	switch {
	case wanted.Size < actual.Size:
		b.refuse("volume %s has %d GB, and cannot shrink to %d; put the size back, or add a new volume", actual.Name, actual.Size, wanted.Size)
	case actual.Location != location:
		b.refuse("volume %s is in %s, and cannot follow %s to %s; keep the location, or give the volume a new name", actual.Name, actual.Location, host.Name, location)
	case holder != nil && holder != b.machines[i]:
		b.refuse("volume %s is attached to server %s; detach it there first", actual.Name, holder.Name)
	}
}

// removeVolumes deletes a volume that its server has dropped. One whose server goes is kept, unless the request says otherwise.
func (b *builder) removeVolumes() {
	inUse := map[int64]bool{}
	for _, orders := range b.orders {
		for _, step := range orders.Volumes {
			inUse[step.ID] = true
		}
	}
	for _, volume := range b.project.Volumes {
		if !b.mine(volume.Resource) || inUse[volume.ID] {
			continue
		}
		i, price := b.memberOf(volume), b.volumePrice(volume)
		serverStays := i >= 0 && b.Operation == cluster.Apply && i < len(b.Desired.Servers) && !b.owner.Inherits(volume.Labels)
		protected := volume.Protected || slices.Contains(b.ProtectedInSpec, volume.Name)
		switch {
		case i >= 0 && !b.Selected.Has(i), i < 0 && !b.WholeCluster:
		case serverStays && protected:
			b.refuse("volume %s has left the spec, but is protected; if it has a new name, use renamed_from; "+
				"otherwise apply it with protect: false first", volume.Name)
		case protected:
			b.keep(inventory.KindVolume, volume.Resource, price, "it is protected")
		case !serverStays && !b.DeleteVolumes:
			b.keep(inventory.KindVolume, volume.Resource, price, "--delete-volumes deletes it")
		case !b.blocked(inventory.KindVolume, volume.Resource, b.strangers([]int64{volume.Server})):
			b.remove(inventory.KindVolume, volume.Resource, price, fmt.Sprintf("%d GB, and all the data on it", volume.Size))
		}
	}
}

// memberOf returns the index of the server that a volume was made for, or -1.
func (b *builder) memberOf(volume inventory.Volume) int {
	name := volume.Labels[ownership.LabelServer]
	for i, member := range b.Roster {
		if member.Name == name || name != "" && b.Records[i].Host.Name == name || b.machines[i] != nil && b.machines[i].ID == volume.Server {
			return i
		}
	}
	return -1
}
