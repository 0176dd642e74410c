package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// planVolumes plans the volumes of each wanted server. Their steps are part of the server's own work, because a volume
// can only be attached once its server exists.
func planVolumes(project hetznerProject, servers roster, out *draft) {
	for _, s := range servers.wantedAtHetzner() {
		for _, want := range s.want.Hetzner.Volumes {
			planVolume(s, want, project, out)
		}
	}
}

func planVolume(s *server, want desired.HetznerVolume, project hetznerProject, out *draft) {
	step := volumeStep(s, want, project)
	if _, err := findOwned(project, step.Kind, project.Volumes, step.Name); err != nil {
		out.refuseWith(err)
		return
	}

	var change Change
	actual, goneID := findVolume(s, want, project)
	if actual == nil {
		change = describeVolumeCreation(step, goneID, project)
	} else {
		step.ID = actual.ID
		step.Address = actual.Device
		step.AllowAdoption = project.inherits(actual.Resource)
		change = describeVolumeUpdate(s, step, actual, project)

		if actual.Format != "" && want.Format != "" && actual.Format != want.Format {
			out.warn("volume %s is %s, and stays so: Slipway never formats a volume that exists", actual.Name, actual.Format)
			step.Volume.Format = actual.Format
		}
		if err := checkVolume(s, want, actual, project); err != nil {
			out.refuseWith(err)
		}
	}

	if len(change.Details) > 0 {
		step.Verb = VerbEnsure
		out.addChange(change)
	}
	s.work.Volumes = append(s.work.Volumes, step)
}

// volumeStep returns a step without a verb or an ID. It has its own copy of the wanted volume.
func volumeStep(s *server, want desired.HetznerVolume, project hetznerProject) Step {
	labels := ownership.ProtectionLabels(want.Protect)
	labels[ownership.LabelServer] = s.Name
	name := project.fullName(desired.VolumeName(s.Name, want.Name))
	return Step{
		Resource: cluster.Resource{Kind: inventory.KindVolume, Name: name},
		Labels:   labels,
		Protect:  want.Protect,
		Volume:   &want,
	}
}

// findVolume looks under every name that the volume may have. If the state records an ID for that name, it also looks
// under the ID, since someone may have renamed the volume at Hetzner.
// If it finds none, goneID is the ID of the volume that the state records, or zero.
func findVolume(s *server, want desired.HetznerVolume, project hetznerProject) (found *inventory.Volume, goneID int64) {
	for _, name := range possibleVolumeNames(s, want, project) {
		volume := inventory.ByName(project.Volumes, name)
		recorded := slices.IndexFunc(s.record.Volumes, func(r cluster.Resource) bool { return r.Name == name })
		if volume == nil && recorded >= 0 {
			goneID = s.record.Volumes[recorded].ID
			volume = inventory.ByID(project.Volumes, goneID)
		}
		if volume != nil && project.ownsOrInherits(volume.Resource) {
			return volume, 0
		}
	}
	return nil, goneID
}

// possibleVolumeNames combines the present and former names of the server with those of the volume.
func possibleVolumeNames(s *server, want desired.HetznerVolume, project hetznerProject) []string {
	serverNames := []string{s.Name, s.want.RenamedFrom}
	// If a run renamed the server and stopped before its volumes, only their labels still have the former name.
	for _, recorded := range s.record.Volumes {
		volume := inventory.ByID(project.Volumes, recorded.ID)
		if volume != nil {
			serverNames = append(serverNames, volume.Labels[ownership.LabelServer])
		}
	}

	var names []string
	for _, serverName := range serverNames {
		for _, volumeName := range []string{want.Name, want.RenamedFrom} {
			if serverName != "" && volumeName != "" {
				names = append(names, project.fullName(desired.VolumeName(serverName, volumeName)))
			}
		}
	}
	return names
}

func describeVolumeCreation(step Step, goneID int64, project hetznerProject) Change {
	summary := fmt.Sprintf("%d GB", step.Volume.Size)
	if step.Volume.Format != "" {
		summary += ", " + step.Volume.Format
	}
	details := []string{summary}
	if goneID != 0 {
		details = append(details, fmt.Sprintf("volume %d no longer exists, and this one starts empty", goneID))
	}
	price := project.volumePrice(step.Volume.Size)
	return Change{Action: Create, Kind: step.Kind, Name: step.Name, Details: details, Monthly: price}
}

// describeVolumeUpdate returns a change without details if nothing differs.
func describeVolumeUpdate(s *server, step Step, actual *inventory.Volume, project hetznerProject) Change {
	details := project.metadataDifferences(actual.Resource, step)
	if step.Volume.Size > actual.Size {
		details = append(details, fmt.Sprintf("grow from %d to %d GB", actual.Size, step.Volume.Size))
	}
	live := s.remaining()
	if live == nil || actual.Server != live.ID {
		details = append(details, "attach it to "+s.Name+", with its data")
	}

	change := updateOf(step.Resource, details...)
	change.Monthly = project.volumePrice(step.Volume.Size) - project.volumePrice(actual.Size)
	return change
}

// checkVolume returns why an existing volume cannot become the wanted one, or nil.
func checkVolume(s *server, want desired.HetznerVolume, actual *inventory.Volume, project hetznerProject) error {
	if want.Size < actual.Size {
		return fmt.Errorf("volume %s has %d GB, and cannot shrink to %d; put the size back, or add a new volume",
			actual.Name, actual.Size, want.Size)
	}

	location := s.want.Hetzner.Location
	if s.remaining() != nil {
		location = s.live.Location
	}
	if actual.Location != location {
		return fmt.Errorf("volume %s is in %s, and cannot follow %s to %s; "+
			"keep the location, or give the volume a new name",
			actual.Name, actual.Location, s.Name, location)
	}

	attachedTo := inventory.ByID(project.Servers, actual.Server)
	if attachedTo != nil && attachedTo != s.live {
		return fmt.Errorf("volume %s is attached to server %s; detach it there first", actual.Name, attachedTo.Name)
	}
	return nil
}
