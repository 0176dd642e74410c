package preview

import (
	"slices"

	"github.com/slipway/slipway/internal/delivery"
	"github.com/slipway/slipway/internal/inventory"
)

// Delivery has the manifests and releases that have been applied, and those that the spec has.
type Delivery struct {
	Applied, Wanted []delivery.Item
	// Abandon leaves the applied ones where they are, and forgets them.
	Abandon bool
}

func (b *builder) deliver() {
	// Each object and release that has changed is shown by itself.
	b.out.Secrets = slices.DeleteFunc(slices.Clone(b.out.Secrets), func(name string) bool { return name == delivery.Secret })
	if len(b.Delivery.Applied)+len(b.Delivery.Wanted) == 0 {
		return
	}
	work := delivery.Compare(b.Delivery.Applied, b.Delivery.Wanted)
	show := func(action Action, ref delivery.Ref, details ...string) {
		b.change(Change{Action: action, Kind: inventory.Kind(ref.Kind), Name: ref.Path(), Details: details})
	}
	for _, ref := range work.Create {
		show(Create, ref)
	}
	for _, ref := range work.Change {
		show(Update, ref)
	}
	for _, item := range work.Remove {
		switch {
		case b.Delivery.Abandon:
			show(Forget, item.Ref, "it stays in Kubernetes")
		case item.Kind == delivery.KindRelease:
			show(Delete, item.Ref, "uninstall it, with any data that its chart does not keep")
		case item.Kind == delivery.KindDefinition:
			show(Delete, item.Ref, "and every "+item.Defines)
		case delivery.HoldsData(item.Kind):
			show(Delete, item.Ref, "and all that is in it")
		default:
			show(Delete, item.Ref)
		}
	}
	if b.Delivery.Abandon {
		work.Remove = nil
	} else if !b.Plan.HasKubeconfig() {
		b.warn("the spec has no kubeconfig any more, so the last one is used to remove what Slipway applied; to leave all that in place, add --force")
	}
	for _, conflict := range work.Conflicts() {
		b.refuse("%s", conflict)
	}
	b.out.Work.Delivery = &work
}

func (c Change) losesKubernetesData() bool {
	return c.Action == Delete && delivery.HoldsData(string(c.Kind))
}
