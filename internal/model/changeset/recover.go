package changeset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// planRecovery rebuilds a lost state from the labels in the project and the markers on the hosts.
// It returns the owner that the state has afterwards.
func planRecovery(in Input, project hetznerProject, servers roster, out *draft) ownership.Owner {
	owner, err := chooseRecoveredOwner(in.RecoverUID, project, servers)
	if err != nil {
		out.refuseWith(err)
		return project.owner
	}
	project.owner = owner
	out.Work.RecoveredOwner = owner

	// Relabelling gives every resource the new epoch.
	for _, resource := range project.allResources() {
		if !project.owns(resource.Resource) {
			continue
		}
		change := Change{Action: Adopt, Kind: resource.kind, Name: resource.Name, ID: resource.ID}
		if resource.kind == inventory.KindServer {
			change.Details = recoverServer(resource.Resource, project, servers)
		}
		out.addChange(change)
		out.addSetup(Step{Verb: VerbRelabel, Resource: referenceTo(resource.kind, resource.Resource)})
	}

	for _, s := range servers.inSpec() {
		if s.want.Hetzner == nil {
			details := []string{"read its markers at " + s.want.Address}
			out.addChange(Change{Action: Adopt, Kind: KindHost, Name: s.Name, Details: details})
		} else if s.work.AdoptID == 0 && s.live == nil {
			out.warn("%s has no server in the project, so the next plan offers to make it", s.Name)
		}
	}

	out.Unknown = listUnrecoverable(in.Desired)
	return owner
}

// listUnrecoverable returns what a recovery cannot find out, of the things that the spec has.
// The list is never empty, because the state's copy of it is also the sign that a recovery has taken place.
func listUnrecoverable(want *desired.Cluster) []string {
	isOutput := func(param desired.Param) bool { return param.Output != nil }
	readsOutput := func(task desired.Task) bool { return slices.ContainsFunc(task.Params, isOutput) }
	hasNoLabels := func(service desired.Service) bool {
		usesNginx := service.Balancer != nil && service.Balancer.Provider == desired.ProviderNginx
		usesRFC2136 := service.Record != nil && service.Record.Zone.Provider == desired.ProviderRFC2136
		return usesNginx || usesRFC2136
	}

	var lines []string
	if want.Kubernetes != nil || slices.ContainsFunc(want.Tasks, readsOutput) {
		lines = append(lines, "outputs: a task that needs one fails until its producer has run again")
	}
	lines = append(lines, unknownHostKeys)
	if slices.ContainsFunc(want.Services, hasNoLabels) {
		lines = append(lines, "RFC 2136 records and nginx balancers: the next apply finds those that the spec has, "+
			"and a destroy before it leaves them")
	}
	if want.Kubernetes != nil {
		lines = append(lines, "whether Kubernetes was initialised")
	}
	return append(lines,
		"tasks that started and left no completion marker: they run again only by name, with apply --rerun")
}

// chooseRecoveredOwner takes on the UID in the project's labels, at an epoch above all that were used with it. The
// higher epoch fences whatever state held that UID before. requestedUID may be empty.
func chooseRecoveredOwner(requestedUID string, project hetznerProject, servers roster) (ownership.Owner, error) {
	owner := project.owner
	highestEpochs := map[string]int{}
	for _, resource := range project.resourcesWithClusterName() {
		uid := resource.Labels[ownership.LabelUID]
		highestEpochs[uid] = max(highestEpochs[uid], ownership.EpochOf(resource.Labels))
	}
	uids := slices.Sorted(maps.Keys(highestEpochs))

	if requestedUID != "" && !slices.Contains(uids, requestedUID) {
		found := cmp.Or(text.List(uids), "none of this cluster's")
		return owner, fmt.Errorf("nothing in the project has the UID %s; it has %s", requestedUID, found)
	}
	if requestedUID == "" && len(uids) > 1 {
		return owner, fmt.Errorf("the project holds several clusters called %s; choose one with --uid: %s",
			owner.Cluster, text.List(uids))
	}
	if len(uids) == 0 {
		// Existing hosts are recovered from their markers alone, under the state's own UID.
		hasExistingHost := slices.ContainsFunc(servers, func(s *server) bool { return !s.Hetzner })
		if project.wasRead && !hasExistingHost {
			return owner, fmt.Errorf("the project holds nothing of cluster %s to recover; "+
				"check HCLOUD_TOKEN and the spec's name", owner.Cluster)
		}
		return owner, nil
	}

	uid := cmp.Or(requestedUID, uids[0])
	hasOwnServers := slices.ContainsFunc(servers, func(s *server) bool { return s.record.HetznerID != 0 })
	if uid != owner.UID && hasOwnServers {
		return owner, errors.New("this state has servers of its own under another UID; " +
			"recover into an empty state, with another SLIPWAY_STATE_DIR or namespace")
	}
	owner.UID = uid
	owner.Epoch = max(highestEpochs[uid], owner.Epoch) + 1
	return owner, nil
}

// recoverServer gives a server in the project to the member of the spec that has its name.
// It returns the details of the change.
func recoverServer(live inventory.Resource, project hetznerProject, servers roster) []string {
	member := servers.find(func(s *server) bool { return isNamedAfter(live, s, project) })
	if member != nil {
		member.work.AdoptID = live.ID
		member.work.Volumes = attachedVolumes(live.ID, project)
		return nil
	}

	isRecorded := slices.ContainsFunc(servers, func(s *server) bool { return s.record.HetznerID == live.ID })
	if isRecorded {
		return nil
	}
	return []string{"it is not in the spec, so the next plan offers to delete it"}
}

// isNamedAfter accepts a member's former name too, unless a server with its present name exists.
func isNamedAfter(live inventory.Resource, s *server, project hetznerProject) bool {
	if s.want == nil || s.want.Hetzner == nil {
		return false
	}
	name := project.fullName(s.Name)
	if live.Name == name {
		return true
	}
	hasFormerName := s.want.RenamedFrom != "" && live.Name == project.fullName(s.want.RenamedFrom)
	return hasFormerName && inventory.ByName(project.Servers, name) == nil
}

// attachedVolumes returns steps without a verb, which only record the volumes in the server's state.
func attachedVolumes(serverID int64, project hetznerProject) []Step {
	var steps []Step
	for _, volume := range project.Volumes {
		if volume.Server == serverID && project.owns(volume.Resource) {
			step := Step{Resource: referenceTo(inventory.KindVolume, volume.Resource)}
			step.Address = volume.Device
			steps = append(steps, step)
		}
	}
	return steps
}
