package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

func validateReplacements(replace []string, servers roster, out *draft) {
	for _, name := range replace {
		if servers.wantedAtHetzner().wantedByName(name) == nil {
			suggestion := text.Suggest(name, servers.inSpec().names())
			out.refuse("--replace takes a selected Hetzner server of the spec, and %q is none%s", name, suggestion)
		}
	}
}

// decideServers decides whether each wanted Hetzner server is created, replaced, resized or left as it is.
// stateRoster is the roster before this request.
func decideServers(replace []string, stateRoster []cluster.Member, project hetznerProject, servers roster, out *draft) {
	for _, s := range servers.wantedAtHetzner() {
		sameName := inventory.ByName(project.Servers, project.fullName(s.Name))
		if err := checkServerIdentity(s, sameName, project); err != nil {
			out.refuseWith(err)
			continue
		}

		switch {
		case s.live == nil && sameName != nil:
			resumeServerCreation(s, sameName, project, out)
		case s.live == nil:
			s.work.GoneID = s.record.HetznerID
			planServerCreation(s, project, out)
		case slices.Contains(replace, s.Name):
			planServerReplacement(s, stateRoster, project, out)
		default:
			warnOfImmutableDifferences(s, project, out)
			planResize(s, project, out)
			warnOfDeprecatedSettings(s, project, out)
		}
	}
}

// checkServerIdentity returns an error unless the server with the recorded ID, and the one with the wanted name, are
// the cluster's and are this member's. Either may be absent.
func checkServerIdentity(s *server, sameName *inventory.Server, project hetznerProject) error {
	for _, live := range []*inventory.Server{s.live, sameName} {
		if live == nil {
			continue
		}
		if err := project.checkOwner(inventory.KindServer, live.Resource); err != nil {
			return err
		}
	}

	if sameName != nil && sameName != s.live && !s.record.awaitsCreateReply() {
		return fmt.Errorf("server %s has the cluster's labels, but this state does not know it; "+
			"if the state is from a backup, run slipway state recover", sameName.Name)
	}
	return nil
}

// awaitsCreateReply reports whether a create request may have been sent, but no reply to it was recorded.
func (r *ServerRecord) awaitsCreateReply() bool { return r.HetznerID == 0 && r.HetznerName != "" }

// resumeServerCreation is for a server that was created by a request whose reply was lost. The run sends the request
// again, Hetzner rejects the duplicate name, and the run then finds the server.
func resumeServerCreation(s *server, created *inventory.Server, project hetznerProject, out *draft) {
	s.live = created
	planServerCreation(s, project, out)

	// The server has the tasks of the image that it was really created from, which may not be the newest build.
	s.work.Create.BakedTasks = nil
	image := inventory.ByID(project.Images, created.ImageID)
	if image != nil {
		s.work.Create.BakedTasks = bakedTasksOf(*image)
	}
}

func planServerReplacement(s *server, stateRoster []cluster.Member, project hetznerProject, out *draft) {
	isProtectedInState := slices.ContainsFunc(stateRoster, func(member cluster.Member) bool {
		return member.Protect && (member.Name == s.Name || member.Name == s.want.RenamedFrom)
	})
	if s.want.Protect || isProtectedInState {
		out.refuse("protect is set on %s, so it is not replaced; apply it with protect: false first", s.Name)
	}

	s.work.ReplaceID = s.live.ID
	markForDeletion(s, project, out)
	planServerCreation(s, project, out)
}

// markForDeletion decides to delete a member's live server, if it has one that is still the cluster's.
func markForDeletion(s *server, project hetznerProject, out *draft) {
	if s.record.awaitsCreateReply() {
		created := inventory.ByName(project.Servers, s.record.HetznerName)
		if created != nil && project.owns(created.Resource) {
			s.live = created
		}
	}
	if s.live == nil {
		return
	}

	if !project.owns(s.live.Resource) {
		out.warn("server %s (ID %d) does not carry the cluster's labels, so it is only forgotten, and stays at Hetzner",
			s.live.Name, s.live.ID)
		s.work.GoneID = s.live.ID
		s.live = nil
		return
	}

	if err := project.checkOwner(inventory.KindServer, s.live.Resource); err != nil {
		out.refuseWith(err)
	} else if s.live.Protected {
		out.refuse("server %s is protected at Hetzner; lift that first, "+
			"by applying it with protect: false or in Hetzner's console", s.live.Name)
	}
	s.isDeleted = true
	s.work.StatusBefore = s.live.Status
	s.work.HasForeignVolumes = slices.ContainsFunc(project.Volumes, func(volume inventory.Volume) bool {
		return volume.Server == s.live.ID && !project.ownsOrInherits(volume.Resource)
	})
}

// warnOfImmutableDifferences warns of what an apply does not correct. It never replaces a server of its own accord, and
// does not start one that someone else has switched off.
func warnOfImmutableDifferences(s *server, project hetznerProject, out *draft) {
	want := s.want.Hetzner
	warn := func(field, actual, wanted string) {
		out.warn("%s: its %s is %s, but the spec says %s; only a new server can change that: slipway apply --replace %[1]s",
			s.Name, field, actual, wanted)
	}

	namesLocation := want.Location != "" && !isNumber(want.Location)
	if namesLocation && want.Location != s.live.Location {
		warn("location", s.live.Location, want.Location)
	}

	// An image that no longer exists has no name, and cannot be compared.
	image := imageNameOf(s.live, project)
	hasWantedImage := want.Image == image || want.Image == strconv.FormatInt(s.live.ImageID, 10)
	if image != "" && !hasWantedImage {
		warn("image", image, want.Image)
	}

	wantsPublicIP := !want.PrivateOnly
	if wantsPublicIP != s.live.IsPublic() {
		warn("public_ip", strconv.FormatBool(s.live.IsPublic()), strconv.FormatBool(wantsPublicIP))
	}

	if s.live.Status == inventory.StatusOff && !s.record.AwaitsPowerOn {
		out.warn("%s is off at Hetzner, so its part of the run will fail; start it, or use --exclude %[1]s", s.Name)
	}
}

// imageNameOf returns what a spec would call a server's image. All builds of a golden image have the same name.
func imageNameOf(live *inventory.Server, project hetznerProject) string {
	image := inventory.ByID(project.Images, live.ImageID)
	if live.Image != "" || image == nil {
		return live.Image
	}
	return cmp.Or(image.Labels[ownership.LabelImage], strconv.FormatInt(image.ID, 10))
}

// planResize leaves a server as it is if it has the wanted type, or any of the fallback types.
func planResize(s *server, project hetznerProject, out *draft) {
	actualType := project.FindType(s.live.Type)
	isActualType := func(nameOrID string) bool {
		return nameOrID == s.live.Type || actualType != nil && actualType.HasNameOrID(nameOrID)
	}
	if slices.ContainsFunc(s.want.Hetzner.Types(), isActualType) {
		return
	}

	newType, err := findOfferedType(s.want.Hetzner.Type, s.live.Location, project)
	switch {
	case err != nil:
		out.refuse("%s: %v", s.subject(), err)
	case newType.Architecture != s.live.Architecture:
		out.refuse("%s cannot be resized from %s to %s, which has another architecture; "+
			"replace it: slipway apply --replace %[1]s", s.Name, s.live.Type, newType.Name)
	case newType.Disk < s.live.Disk:
		out.refuse("%s cannot be resized to %s, whose disk of %d GB is smaller than its own %d GB; "+
			"replace it: slipway apply --replace %[1]s", s.Name, newType.Name, newType.Disk, s.live.Disk)
	default:
		s.work.ResizeTo = newType.Name
		s.work.StatusBefore = s.live.Status
	}
}

// emptyServerChange returns a change to a Hetzner server that has no details yet.
func emptyServerChange(s *server, project hetznerProject) Change {
	change := Change{Action: Update, Kind: inventory.KindServer, Name: project.fullName(s.Name)}
	if s.live != nil {
		change.ID = s.live.ID
	}
	return change
}

// describeServerUpdate returns the change to a Hetzner server that stays. It has no details if nothing differs.
func describeServerUpdate(s *server, project hetznerProject) Change {
	change := emptyServerChange(s, project)
	// Without a live server and without a plan to create one, the server has been refused.
	if s.live == nil {
		return change
	}

	change.Details = append(serverDifferences(s, project), hostDifferences(s)...)
	if s.work.ResizeTo != "" {
		change.Monthly = project.FindType(s.work.ResizeTo).Prices[s.live.Location] - s.live.Price
	}
	return change
}

// serverDifferences lists the changes that are made through Hetzner's API, and the mounts that follow from them.
func serverDifferences(s *server, project hetznerProject) []string {
	var details []string
	if s.work.ResizeTo != "" {
		details = append(details, fmt.Sprintf("resize from %s to %s, which restarts it", s.live.Type, s.work.ResizeTo))
	}
	if s.live.Status == inventory.StatusOff && s.record.AwaitsPowerOn {
		details = append(details, "switch it on")
	}

	wantLabels := project.owner.Labels(s.live.Labels, s.record.HetznerLabels, s.want.Labels)
	if !maps.Equal(s.live.Labels, wantLabels) {
		details = append(details, DetailSetLabels)
	}
	metadata := Step{
		Resource: cluster.Resource{Name: project.fullName(s.Name)},
		Protect:  s.want.Protect,
		Labels:   ownership.ProtectionLabels(s.want.Protect),
	}
	details = append(details, project.metadataDifferences(s.live.Resource, metadata)...)

	if joinsNetwork(s) {
		details = append(details, "join the network")
	}
	if s.work.LeaveNetworkID != 0 {
		details = append(details, "leave the network")
	}

	applied := s.record.Host.Hetzner
	wantMounts := describeMounts(s.want.Hetzner)
	if applied != nil && !slices.Equal(describeMounts(applied), wantMounts) {
		details = append(details, "mounts: "+cmp.Or(text.List(wantMounts), "none"))
	}
	return details
}

func describeMounts(settings *desired.HetznerServer) []string {
	var mounts []string
	for _, volume := range settings.Volumes {
		if volume.Mount != "" {
			mounts = append(mounts, volume.Name+" at "+volume.Mount)
		}
	}
	return mounts
}
