package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// Manifests has the manifests and releases that have been applied, and those that the spec has.
type Manifests struct {
	Applied, Wanted []manifests.Item
	// Abandon leaves the applied ones where they are, and forgets them.
	Abandon bool
}

func (b *builder) deliver() {
	// Each object and release that has changed is shown by itself.
	b.out.ChangedSecrets = slices.DeleteFunc(slices.Clone(b.out.ChangedSecrets), func(name string) bool { return name == manifests.SecretName })
	if len(b.Manifests.Applied)+len(b.Manifests.Wanted) == 0 {
		return
	}
	work := manifests.Compare(b.Manifests.Applied, b.Manifests.Wanted)
	for _, ref := range work.Create {
		b.showDelivery(Create, ref)
	}
	for _, ref := range work.Change {
		if ref.Kind == manifests.KindRelease {
			b.showDelivery(Update, ref, "delete what its chart no longer has, except what holds data")
		} else {
			b.showDelivery(Update, ref)
		}
	}
	var removals []manifests.Item
	for _, item := range work.Remove {
		if b.removeDelivered(work, item) {
			removals = append(removals, item)
		}
	}
	work.Remove = removals
	if !b.Manifests.Abandon && !b.Desired.HasKubeconfig() {
		b.warn("the spec has no kubeconfig any more, so the last one is used to remove what Slipway applied; to leave all that in place, add --force")
	}
	b.out.Work.Manifests = &work
}

// removeDelivered shows what becomes of something that has left the spec, and reports whether the run may delete it.
func (b *builder) removeDelivered(work manifests.Diff, item manifests.Item) bool {
	if b.Manifests.Abandon {
		b.showDelivery(Forget, item.Ref, "it stays in Kubernetes")
		return false
	}
	dependent, needed := work.WantedDependent(item)
	// It may be on its way into a chart, which only the run can tell.
	if needed && work.ChangesReleases() {
		b.showDelivery(Forget, item.Ref, "it stays in Kubernetes, since "+dependent.String()+" needs it")
		return false
	}
	if needed {
		b.refuse("%s has left kubernetes.manifests, and deleting it would delete %s, which has not; "+
			"put the one back, or take the other out too", item.Ref, dependent)
	}
	var details []string
	switch {
	case item.Kind == manifests.KindRelease:
		details = append(details, "uninstall it, with any data that its chart does not keep")
	case item.Kind == manifests.KindCRD:
		details = append(details, "and every "+item.DefinedKind)
	case manifests.HoldsData(item.Kind):
		details = append(details, "and all that is in it")
	}
	if item.Kind == manifests.KindRelease && len(work.Wanted) > 0 {
		details = append(details, "objects that the spec still has stay")
	} else if work.ChangesReleases() {
		details = append(details, "unless a chart now has it")
	}
	b.showDelivery(Delete, item.Ref, details...)
	return true
}

func (b *builder) showDelivery(action Action, ref manifests.Ref, details ...string) {
	b.change(Change{Action: action, Kind: inventory.Kind(ref.Kind), Name: ref.Path(), Details: details})
}

func (c Change) losesKubernetesData() bool {
	return c.Action == Delete && manifests.HoldsData(string(c.Kind))
}
