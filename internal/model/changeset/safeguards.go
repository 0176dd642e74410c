package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// The details that take a safeguard away. Approvals are matched by them, so they are a stored format.
const (
	DetailLiftProtection = "lift its protection"
	DetailDropFirewall   = "leave it without a firewall"
)

// LosesData reports whether something goes that no spec can bring back: data, a public address or a zone.
func (c Change) LosesData() bool {
	kinds := []inventory.Kind{
		inventory.KindServer, inventory.KindVolume, inventory.KindFloatingIP,
		inventory.KindLoadBalancer, inventory.Kind(publish.KindZone),
	}
	deletes := c.Action == Delete || c.Action == Replace
	return c.losesKubernetesData() || deletes && slices.Contains(kinds, c.Kind)
}

// liftedSafeguards says which safeguards the change takes away.
func (c Change) liftedSafeguards() (titles []string) {
	if slices.Contains(c.Details, DetailLiftProtection) {
		titles = append(titles, fmt.Sprintf("lift the protection of %s %s", c.Kind, c.Name))
	}
	if slices.Contains(c.Details, DetailDropFirewall) {
		titles = append(titles, fmt.Sprintf("leave %s %s without a firewall", c.Kind, c.Name))
	}
	return titles
}

// needsApproval says what of the change a run may do only if its approved plan listed it.
func (c Change) needsApproval() []string {
	if c.IsDestructive() {
		return append([]string{c.String()}, c.liftedSafeguards()...)
	}
	return c.liftedSafeguards()
}

// Losses lists what takes more than a yes: lost data and addresses, and lifted safeguards.
func (p *ChangeSet) Losses() (titles []string) {
	for _, change := range p.Changes {
		if change.LosesData() {
			titles = append(titles, change.String())
		}
		titles = append(titles, change.liftedSafeguards()...)
	}
	return titles
}

// CheckLosses returns the error for an apply that has losses and was not given --allow-destroy.
func (p *ChangeSet) CheckLosses() error {
	losses := p.Losses()
	if len(losses) == 0 {
		return nil
	}
	const advice = "add --allow-destroy, or apply a plan saved with slipway plan --out"
	return p.afterRenames(fmt.Sprintf("nothing was done: this would %s; %s", text.List(losses), advice))
}

// serverSafeguards returns the details for the safeguards that each server loses, by its index.
func (b *builder) serverSafeguards() map[int][]string {
	// The state has a protection of its own, which is the only one that an existing host has.
	protected := map[string]bool{}
	for _, member := range b.State.Roster {
		protected[member.Name] = member.Protect
	}
	lifted := map[int][]string{}
	losesFirewall := b.exposure()
	for i := range b.Desired.Servers {
		host := &b.Desired.Servers[i].Host
		wasProtected, known := protected[host.Name]
		if !known {
			wasProtected = protected[host.RenamedFrom]
		}
		if wasProtected && !host.Protect {
			lifted[i] = append(lifted[i], DetailLiftProtection)
		}
		if losesFirewall[i] {
			lifted[i] = append(lifted[i], DetailDropFirewall)
		}
	}
	return lifted
}
