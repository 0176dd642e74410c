package changeset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// planFloatingIPs creates or updates each floating IP of the spec, and decides which server it is assigned to.
// recorded are the resources in the state.
func planFloatingIPs(
	want []desired.HetznerFloatingIP, recorded cluster.Resources, project hetznerProject, servers roster, out *draft,
) {
	for _, wantIP := range want {
		actual, err := findFloatingIP(wantIP, recorded, project)
		if err == nil && actual == nil {
			err = project.checkLocation("floating IP "+wantIP.Name, wantIP.Location)
		}
		if err != nil {
			out.refuseWith(err)
			continue
		}
		planFloatingIP(wantIP, actual, project, servers, out)
	}
}

// findFloatingIP looks under the present name and the former one. It also looks under the IDs that the state records
// for those names, since someone may have renamed the address at Hetzner. It returns nil if there is none.
func findFloatingIP(
	want desired.HetznerFloatingIP, recorded cluster.Resources, project hetznerProject,
) (*inventory.FloatingIP, error) {
	ip, err := findOwned(project, inventory.KindFloatingIP, project.FloatingIPs, project.fullName(want.Name))
	if ip != nil || err != nil {
		return ip, err
	}

	for _, name := range []string{want.Name, want.RenamedFrom} {
		if name == "" {
			continue
		}
		known := recorded.Resolve(cluster.Resource{Kind: inventory.KindFloatingIP, Name: project.fullName(name)})
		ip = cmp.Or(inventory.ByName(project.FloatingIPs, known.Name), inventory.ByID(project.FloatingIPs, known.ID))
		if ip != nil && project.ownsOrInherits(ip.Resource) {
			return ip, nil
		}
	}
	return nil, nil //nolint:nilnil // An address that does not exist yet is not an error.
}

// planFloatingIP takes a nil actual for an address that has yet to be created.
func planFloatingIP(
	want desired.HetznerFloatingIP, actual *inventory.FloatingIP, project hetznerProject, servers roster, out *draft,
) {
	step := Step{
		Resource:   cluster.Resource{Kind: inventory.KindFloatingIP, Name: project.fullName(want.Name)},
		Labels:     ownership.ProtectionLabels(want.Protect),
		Protect:    want.Protect,
		FloatingIP: &want,
	}
	details := []string{want.Type + ", " + want.Location}
	var current *server
	if actual != nil {
		step.ID = actual.ID
		step.Address = actual.Address
		step.AllowAdoption = project.inherits(actual.Resource)
		details = project.metadataDifferences(actual.Resource, step)
		current = servers.byLiveID(actual.Server)
		if actual.Type != want.Type {
			out.refuse("floating IP %s is %s, and cannot become %s; add one under another name",
				step.Name, actual.Type, want.Type)
		}
	}

	assignee := chooseAssignee(want, current, servers)
	if assignee != nil {
		details = append(details, "assign to "+assignee.Name)
	}
	if actual == nil {
		out.createResource(step, details, project.floatingIPPrice(want.Type, want.Location))
	} else {
		out.updateResource(step, details)
	}

	// Every server that may be given the address is configured for it, so that a failover needs no login.
	for _, s := range servers.wantedAtHetzner() {
		if !slices.Contains(want.Servers, s.Name) && s != current {
			continue
		}
		serverStep := Step{Resource: step.Resource}
		if s == assignee {
			serverStep.Verb = VerbAssign
			// While another server answers at the address, it moves only to one whose tasks have succeeded.
			serverStep.Reassigns = current != nil && current != s
			serverStep.SkipAfterFailure = serverStep.Reassigns
		}
		s.work.FloatingIPs = append(s.work.FloatingIPs, serverStep)
	}
}

// chooseAssignee returns the server that a floating IP must be assigned to, or nil to leave it where it is.
// An address stays with any of the servers that the spec lists for it, so that an apply does not undo a failover.
func chooseAssignee(want desired.HetznerFloatingIP, current *server, servers roster) *server {
	staysInSpec := current != nil && current.want != nil
	if staysInSpec && (len(want.Servers) == 0 || slices.Contains(want.Servers, current.Name)) {
		// Deleting a server unassigns its addresses, so its replacement must be given them.
		if current.remaining() == nil {
			return current
		}
		return nil
	}

	for _, name := range want.Servers {
		candidate := servers.wantedByName(name)
		if candidate != nil && candidate.isSelected {
			return candidate
		}
	}
	return nil
}

// planFloatingIPMove assigns a floating IP to the selected server, or unassigns it if none is selected.
func planFloatingIPMove(nameOrAddress string, project hetznerProject, servers roster, out *draft) {
	out.Work.Listing = listResources(project)
	ip, err := findListedFloatingIP(nameOrAddress, out.Work.FloatingIPs, project)
	if err != nil {
		out.refuseWith(err)
		return
	}

	step := Step{Verb: VerbAssign, Resource: referenceTo(inventory.KindFloatingIP, ip.Resource)}
	step.Address = ip.Address
	step.Reassigns = ip.Server != 0

	targets := servers.selected()
	if len(targets) == 0 {
		out.addSetup(step)
		out.addChange(updateOf(step.Resource, "unassign it"))
		return
	}

	// The server's own workflow takes the step, because it must also configure the guest.
	for _, s := range targets {
		if s.live == nil || !s.live.IsPublic() {
			out.refuse("%s cannot hold a floating IP; choose a Hetzner server that exists and has a public address", s.Name)
		}
		s.work.FloatingIPs = []Step{step}
	}
	out.addChange(updateOf(step.Resource, "assign to "+targets[len(targets)-1].Name))
}

func findListedFloatingIP(
	nameOrAddress string, listed []FloatingIP, project hetznerProject,
) (*inventory.FloatingIP, error) {
	var names []string
	for _, ip := range listed {
		if ip.Name == nameOrAddress || ip.Address == nameOrAddress {
			return inventory.ByID(project.FloatingIPs, ip.ID), nil
		}
		names = append(names, ip.Name)
	}
	return nil, fmt.Errorf("the cluster has no floating IP %q%s", nameOrAddress, text.Suggest(nameOrAddress, names))
}
