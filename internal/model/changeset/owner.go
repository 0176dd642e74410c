package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// labelled is a resource of any kind.
type labelled struct {
	kind inventory.Kind
	inventory.Resource
}

func (l labelled) String() string { return string(l.kind) + " " + l.Name }

func tagged[T inventory.Item](kind inventory.Kind, items []T) (all []labelled) {
	for _, item := range items {
		all = append(all, labelled{kind, item.Base()})
	}
	return all
}

func (b *builder) everything() []labelled {
	p := b.project
	all := slices.Concat(
		tagged(inventory.KindServer, p.Servers), tagged(inventory.KindNetwork, p.Networks), tagged(inventory.KindFirewall, p.Firewalls),
		tagged(inventory.KindPlacementGroup, p.PlacementGroups), tagged(inventory.KindVolume, p.Volumes),
		tagged(inventory.KindFloatingIP, p.FloatingIPs), tagged(inventory.KindSSHKey, p.SSHKeys),
	)
	for _, image := range p.Images {
		all = append(all, labelled{inventory.KindImage, imageResource(image)})
	}
	return all
}

// namesakes returns what carries the cluster's name, and has not been let go of by a destroy. A key can be borrowed, so it does not count.
func (b *builder) namesakes() []labelled {
	return slices.DeleteFunc(b.everything(), func(r labelled) bool {
		return r.Labels[ownership.LabelCluster] != b.owner.Cluster || b.owner.Inherits(r.Labels) || r.kind == inventory.KindSSHKey
	})
}

// CheckHetznerProject refuses a token that is not known to be the cluster's project's. The API has no ID
// for a project, so the proof is that it sees something of the cluster's. Without it nothing counts as absent.
func CheckHetznerProject(state cluster.State, token digest.Digest, project *inventory.Inventory) error {
	if !state.Project.IsBound() || state.Project.Token == token {
		return nil
	}
	for _, r := range (&builder{project: project}).everything() {
		if state.Owns(r.Labels) || r.kind == inventory.KindSSHKey && slices.Contains(state.Project.SSHKeys, r.ID) {
			return nil
		}
	}
	return fmt.Errorf("HCLOUD_TOKEN is for another Hetzner project: it sees none of the servers and keys of cluster %s; use a token of the cluster's own project or, if all of it is gone, run slipway destroy --force", state.Cluster)
}

// checkOwner refuses state that has been superseded, or that is empty beside a living cluster.
func (b *builder) checkOwner() bool {
	ownsAny := false
	for _, r := range b.everything() {
		if !b.owner.Owns(r.Labels) {
			continue
		}
		if err := b.owner.Check(r.String(), r.Labels); err != nil {
			b.refuse("%v", err)
			return false
		}
		ownsAny = ownsAny || r.kind != inventory.KindSSHKey
	}
	// A forced destroy gives up a state whose own resources are gone.
	givesUp := b.Operation == cluster.Destroy && b.Force && b.State.Generation > 0
	others := b.namesakes()
	if !ownsAny && len(others) > 0 && !givesUp {
		b.refuseForeign(b.owner.Check(others[0].String(), others[0].Labels).Error())
		return false
	}
	return b.checkCloudMarks()
}

func (b *builder) checkCloudMarks() bool {
	for _, group := range b.project.StateMarks {
		if !b.owner.Owns(group.Labels) {
			continue
		}
		if err := b.State.Marks.Check(ownership.HetznerPlace, ownership.Mark(group.Labels[ownership.LabelMark])); err != nil {
			b.refuseOvertaken(err)
		}
	}
	return !b.overtaken
}

// refuseOvertaken says so once, however many places have the other copy's mark.
func (b *builder) refuseOvertaken(err error) {
	if !b.overtaken {
		b.refuse("%v", err)
	}
	b.overtaken = true
}

func (b *builder) refuseForeign(refusal string) {
	b.refuse("%s", refusal)
	b.out.Work.ForeignStateRefusal = cmp.Or(b.out.Work.ForeignStateRefusal, refusal)
}

// mine reports whether a resource is the cluster's, or was left to it by a destroyed one of the same name.
func (b *builder) mine(r inventory.Resource) bool {
	return b.owner.Owns(r.Labels) || b.owner.Inherits(r.Labels)
}

// claim returns the cluster's resource of this name. It refuses, and reports false, if that is someone else's.
func claim[T inventory.Item](b *builder, kind inventory.Kind, items []T, name string) (*T, bool) {
	item := inventory.ByName(items, name)
	if item == nil || b.mine((*item).Base()) {
		return item, true
	}
	b.refuse("%v", b.owner.Check(string(kind)+" "+name, (*item).Base().Labels))
	return nil, false
}

// upkeep says what must change of what all resources have: the name, the labels and the protection.
func (b *builder) upkeep(r inventory.Resource, step Step) (details []string) {
	if r.Name != step.Name {
		details = append(details, "rename from "+r.Name)
	}
	switch {
	case step.Protect && !r.Protected:
		details = append(details, "protect from deletion")
	case !step.Protect && r.Protected && r.Labels[ownership.LabelProtect] != "":
		details = append(details, "lift its protection")
	}
	switch {
	case b.owner.Inherits(r.Labels):
		details = append(details, "take it back into use")
	case len(details) == 0 && !maps.Equal(r.Labels, b.owner.Labels(r.Labels, ownership.OptionalLabels(), step.Labels)):
		details = append(details, "correct its labels")
	}
	return details
}

// ensure records a shared resource that is wanted: made if there is none, corrected if there are details.
func (b *builder) ensure(existing bool, step Step, details []string, monthly inventory.Money) {
	step.Verb = VerbEnsure
	if existing {
		b.out.Work.Resources.Put(step.Resource)
	}
	switch {
	case !existing:
		b.change(Change{Action: Create, Kind: step.Kind, Name: step.Name, Details: details, Monthly: monthly})
	case len(details) > 0:
		b.change(Change{Action: Update, Kind: step.Kind, Name: step.Name, ID: step.ID, Details: details})
	default:
		return
	}
	b.setup(step)
}

// remove records a deletion that comes after the servers' work.
func (b *builder) remove(kind inventory.Kind, r inventory.Resource, monthly inventory.Money, details ...string) {
	b.change(Change{Action: Delete, Kind: kind, Name: r.Name, ID: r.ID, Details: details, Monthly: -monthly})
	b.removal(Step{Verb: VerbDelete, Resource: reference(kind, r), AllowAdoption: b.owner.Inherits(r.Labels), SkipAfterFailure: kind == inventory.KindSSHKey})
}

// strangers names those of the servers that are not the cluster's.
func (b *builder) strangers(servers []int64) (names []string) {
	for _, id := range servers {
		server := inventory.ByID(b.project.Servers, id)
		if server != nil && !b.owner.Owns(server.Labels) {
			names = append(names, fmt.Sprintf("server %s (ID %d)", server.Name, id))
		}
	}
	return names
}

// blocked reports whether others use a resource that is to go, and says so.
func (b *builder) blocked(kind inventory.Kind, r inventory.Resource, users []string) bool {
	if r.Protected && len(users) == 0 {
		b.block("%s %s is protected at Hetzner; lift that to have it deleted", kind, r.Name)
	} else if len(users) > 0 {
		b.block("%s %s is still used by %s, which the cluster does not own; take that off it to have it deleted", kind, r.Name, text.List(users))
	}
	return r.Protected || len(users) > 0
}

// block fails a destroy, which must leave nothing. To an apply it is only a warning.
func (b *builder) block(format string, args ...any) {
	if b.Operation == cluster.Destroy {
		addOnce(&b.out.Blockers, format, args...)
	} else {
		b.warn(format, args...)
	}
}
