package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

const unknownHostKeys = "host keys: each is pinned as the host presents it; " +
	"compare the fingerprints with the hosts' own"

// planAdoption takes servers that no cluster owns into this one, with those of their volumes that the spec names.
// sources has each server's present name or ID at Hetzner, if the user has given one.
func planAdoption(sources map[string]string, project hetznerProject, servers roster, out *draft) {
	isAdopted := map[int64]bool{}
	for _, s := range servers.wantedAtHetzner() {
		source, err := findServerToAdopt(s.Name, sources[s.Name], project)
		if err != nil {
			out.refuseWith(err)
			continue
		}
		if err := checkAdoptable(s, source, isAdopted[source.ID], project, servers); err != nil {
			out.refuseWith(err)
		}

		isAdopted[source.ID] = true
		adoptServer(s, source, project, out)
		adoptVolumes(s, source, project, out)
	}

	for _, s := range servers.inSpec().selected() {
		if s.want.Hetzner == nil {
			details := []string{"the existing host at " + s.want.Address + "; nothing is run on it"}
			out.addChange(Change{Action: Adopt, Kind: KindHost, Name: s.Name, Details: details})
		}
	}

	if len(isAdopted) > 0 {
		out.warn("a primary IP that was made apart from its server outlives it, and Slipway neither deletes nor lists it")
	}
	out.Unknown = []string{
		unknownHostKeys,
		"what is installed: tasks are pending, and the next apply runs them, " +
			"unless slipway sync --confirm or state set completes them",
	}
}

// findServerToAdopt looks under the given name or ID. Without one, it looks under the server's name in the spec, first
// with the cluster's prefix and then without.
func findServerToAdopt(name, source string, project hetznerProject) (*inventory.Server, error) {
	candidates := []string{project.fullName(name), name}
	if source != "" {
		candidates = []string{source}
	}
	for _, candidate := range candidates {
		i := slices.IndexFunc(project.Servers, func(live inventory.Server) bool { return live.HasNameOrID(candidate) })
		if i >= 0 {
			return &project.Servers[i], nil
		}
	}

	var names []string
	for _, live := range project.Servers {
		names = append(names, live.Name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("the project has no server %q to adopt as %s%s; name it as %[2]s=NAME",
		candidates[0], name, text.Suggest(candidates[0], slices.Compact(names)))
}

// checkAdoptable accepts a server that this member has already, so that an adoption can be repeated.
func checkAdoptable(s *server, source *inventory.Server, isAdopted bool, project hetznerProject, servers roster) error {
	if s.live != nil && s.live != source {
		return fmt.Errorf("%s has a server already, with ID %d; destroy that first, or adopt under another name",
			s.Name, s.record.HetznerID)
	}

	isOtherMember := s.record.HetznerID != source.ID && servers.byLiveID(source.ID) != nil
	if isAdopted || isOtherMember {
		return fmt.Errorf("server %s is another of the cluster's servers; to give it a new name, use renamed_from",
			source.Name)
	}

	if source.Labels[ownership.LabelCluster] != "" && !project.owns(source.Resource) {
		return project.checkOwner(inventory.KindServer, source.Resource)
	}
	return nil
}

func adoptServer(s *server, source *inventory.Server, project hetznerProject, out *draft) {
	s.work.AdoptID = source.ID
	change := Change{
		Action:  Adopt,
		Kind:    inventory.KindServer,
		Name:    source.Name,
		ID:      source.ID,
		Details: []string{"as " + s.Name + "; from then on destroy deletes it"},
	}

	name := project.fullName(s.Name)
	if name != source.Name {
		change.Details = append(change.Details, "rename it to "+name)
		if inventory.ByName(project.Servers, name) != nil {
			out.refuse("another server is called %s already; rename that one", name)
		}
	}
	// A server that has the cluster's labels is already counted in the cost before the change.
	if !project.ownsOrInherits(source.Resource) {
		change.Monthly = project.serverPrice(source)
	}
	out.addChange(change)
}

// adoptVolumes adopts the volumes of the spec that are attached to the adopted server, and that no cluster owns.
func adoptVolumes(s *server, source *inventory.Server, project hetznerProject, out *draft) {
	for _, want := range s.want.Hetzner.Volumes {
		step := volumeStep(s, want, project)
		names := []string{step.Name, want.Name, want.RenamedFrom, desired.VolumeName(source.Name, want.Name)}
		i := slices.IndexFunc(project.Volumes, func(volume inventory.Volume) bool {
			isUnowned := volume.Labels[ownership.LabelCluster] == ""
			return volume.Server == source.ID && isUnowned && slices.Contains(names, volume.Name)
		})
		if i < 0 {
			continue
		}
		actual := project.Volumes[i]

		step.Verb = VerbEnsure
		step.ID = actual.ID
		step.AllowAdoption = true
		// An adoption does not resize. The next apply compares the size with the spec.
		step.Volume.Size = actual.Size
		s.work.Volumes = append(s.work.Volumes, step)
		out.addChange(Change{
			Action:  Adopt,
			Kind:    inventory.KindVolume,
			Name:    actual.Name,
			ID:      actual.ID,
			Details: []string{"as " + step.Name},
			Monthly: project.volumePrice(actual.Size),
		})
	}
}
