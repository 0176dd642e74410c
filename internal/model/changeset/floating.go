package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// floatingIPs leaves an address with any of its servers, so that a failover is not undone.
func (b *builder) floatingIPs() {
	names := b.Desired.ServerNames()
	for _, wanted := range b.Desired.Hetzner.FloatingIPs {
		step := Step{FloatingIP: &wanted, Protect: wanted.Protect, Labels: ownership.ProtectionLabels(wanted.Protect)}
		step.Kind, step.Name = inventory.KindFloatingIP, b.cloudName(wanted.Name)
		actual, free := claim(b, step.Kind, b.project.FloatingIPs, step.Name)
		if actual == nil {
			actual = b.findRenamedIP(wanted)
		}
		details, holder := []string{wanted.Type + ", " + wanted.Location}, -1
		switch {
		case !free, actual == nil && !b.checkLocation("floating IP "+wanted.Name, wanted.Location):
			continue
		case actual != nil:
			step.ID, step.Address, step.AllowAdoption = actual.ID, actual.Address, b.owner.Inherits(actual.Labels)
			details = b.upkeep(actual.Resource, step)
			holder = slices.IndexFunc(b.machines, func(m *inventory.Server) bool { return m != nil && m.ID == actual.Server })
			if actual.Type != wanted.Type {
				b.refuse("floating IP %s is %s, and cannot become %s; add one under another name", step.Name, actual.Type, wanted.Type)
			}
		}
		heir := b.heir(wanted, holder, names)
		if heir >= 0 {
			details = append(details, "assign to "+names[heir])
		}
		b.ensure(actual != nil, step, details, b.project.FloatingIPPrices[[2]string{wanted.Type, wanted.Location}])
		for i, host := range b.wanted {
			own := (Step{Resource: step.Resource})
			if slices.Contains(wanted.Servers, host.Name) || i == holder {
				if i == heir {
					// While another server answers at the address, it moves only to one whose tasks have succeeded.
					own.Verb, own.SkipAfterFailure = VerbAssign, holder >= 0 && holder != i
					own.Reassigns = own.SkipAfterFailure
				}
				b.orders[i].FloatingIPs = append(b.orders[i].FloatingIPs, own)
			}
		}
	}
}

// findRenamedIP looks under the spec's former name, and under the ID, for one that someone has renamed at Hetzner.
func (b *builder) findRenamedIP(wanted desired.HetznerFloatingIP) *inventory.FloatingIP {
	for _, name := range []string{wanted.Name, wanted.RenamedFrom} {
		known := b.State.Resources.Resolve(cluster.Resource{Kind: inventory.KindFloatingIP, Name: b.cloudName(name)})
		ip := inventory.ByName(b.project.FloatingIPs, known.Name)
		if ip == nil {
			ip = inventory.ByID(b.project.FloatingIPs, known.ID)
		}
		if name != "" && ip != nil && b.mine(ip.Resource) {
			return ip
		}
	}
	return nil
}

// heir returns the index of the server that is to be given an address, or -1 to leave it where it is.
func (b *builder) heir(wanted desired.HetznerFloatingIP, holder int, names []string) int {
	if holder >= 0 && holder < len(names) && (len(wanted.Servers) == 0 || slices.Contains(wanted.Servers, names[holder])) {
		if b.stays(holder) == nil {
			return holder
		}
		return -1
	}
	for _, name := range wanted.Servers {
		i := slices.Index(names, name)
		if b.Selected.Has(i) {
			return i
		}
	}
	return -1
}

func (b *builder) removeFloatingIPs() {
	for _, ip := range b.project.FloatingIPs {
		if !b.WholeCluster || !b.mine(ip.Resource) || b.isWanted(inventory.KindFloatingIP, ip.Resource) {
			continue
		}
		protected, price := ip.Protected || slices.Contains(b.ProtectedInSpec, ip.Name), b.floatingIPPrice(ip)
		switch {
		case protected && b.Operation == cluster.Apply && !b.owner.Inherits(ip.Labels):
			b.refuse("floating IP %s has left the spec, but is protected; if it has a new name, use renamed_from; "+
				"otherwise apply it with protect: false first", ip.Name)
		case protected:
			b.keep(inventory.KindFloatingIP, ip.Resource, price, "it is protected")
		case !b.blocked(inventory.KindFloatingIP, ip.Resource, b.strangers([]int64{ip.Server})):
			b.remove(inventory.KindFloatingIP, ip.Resource, price, "the address "+ip.Address+" is given up")
		}
	}
}

// move assigns a floating IP to the selected server, or to none.
func (b *builder) move() {
	b.list()
	var names []string
	for _, ip := range b.out.Work.FloatingIPs {
		names = append(names, ip.Name)
	}
	at := slices.IndexFunc(b.out.Work.FloatingIPs, func(ip FloatingIP) bool { return ip.Name == b.Subject || ip.Address == b.Subject })
	if at < 0 {
		b.refuse("the cluster has no floating IP %q%s", b.Subject, text.Suggest(b.Subject, names))
		return
	}
	ip := inventory.ByID(b.project.FloatingIPs, b.out.Work.FloatingIPs[at].ID)
	step := Step{Verb: VerbAssign, Resource: reference(inventory.KindFloatingIP, ip.Resource)}
	step.Address, step.Reassigns = ip.Address, ip.Server != 0
	change := Change{Action: Update, Kind: step.Kind, Name: step.Name, ID: step.ID, Details: []string{"unassign it"}}
	for i, member := range b.Roster {
		if !b.Selected.Has(i) {
			continue
		}
		machine := b.machines[i]
		if machine == nil || !machine.IsPublic() {
			b.refuse("%s cannot hold a floating IP; choose a Hetzner server that exists and has a public address", member.Name)
		}
		b.orders[i].FloatingIPs, change.Details = []Step{step}, []string{"assign to " + member.Name}
	}
	b.change(change)
	if b.Selected.Len() == 0 {
		b.setup(step)
	}
}
