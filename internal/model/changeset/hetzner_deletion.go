package changeset

import (
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// deleter adds the removal steps. Every VerbDelete step comes from here, together with the change that shows it.
type deleter struct {
	project hetznerProject
	out     *draft
	// mustDeleteAll is true for a destroy, which fails if it has to leave something. Other operations only warn.
	mustDeleteAll bool
}

// deleteUnlessBlocked deletes a resource unless it is protected or has users that are not the cluster's.
// It reports whether it did.
func (d deleter) deleteUnlessBlocked(r anyResource, users []string, monthly inventory.Money, details ...string) bool {
	switch {
	case len(users) > 0:
		d.block("%s %s is still used by %s, which the cluster does not own; take that off it to have it deleted",
			r.kind, r.Name, text.List(users))
		return false
	case r.Protected:
		d.block("%s %s is protected at Hetzner; lift that to have it deleted", r.kind, r.Name)
		return false
	default:
		d.delete(r, monthly, details...)
		return true
	}
}

func (d deleter) delete(r anyResource, monthly inventory.Money, details ...string) {
	d.out.addChange(deletionOf(r.kind, r.Resource, monthly, details...))
	d.out.addRemoval(Step{
		Verb:          VerbDelete,
		Resource:      referenceTo(r.kind, r.Resource),
		AllowAdoption: d.project.inherits(r.Resource),
		IsProvisioned: !d.project.ownsOrInherits(r.Resource) && d.out.accountsFor(r.kind, r.ID),
		// The SSH key stays while anything else is left, since it is also how a new token is matched to the project.
		SkipAfterFailure: r.kind == inventory.KindSSHKey,
	})
}

func (d deleter) block(format string, args ...any) {
	if d.mustDeleteAll {
		d.out.Blockers = appendMessage(d.out.Blockers, format, args...)
	} else {
		d.out.warn(format, args...)
	}
}

// deletionOf returns the change that deletes a resource with the given monthly price.
func deletionOf(kind inventory.Kind, r inventory.Resource, monthly inventory.Money, details ...string) Change {
	return Change{Action: Delete, Kind: kind, Name: r.Name, ID: r.ID, Details: details, Monthly: -monthly}
}
