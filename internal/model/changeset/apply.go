package changeset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func (b *builder) apply() {
	for _, name := range b.Replace {
		i := slices.Index(b.Desired.ServerNames(), name)
		if i < 0 || b.Desired.Servers[i].Hetzner == nil || !b.Selected.Has(i) {
			b.refuse("--replace takes a selected Hetzner server of the spec, and %q is none%s", name, text.Suggest(name, b.Desired.ServerNames()))
		}
	}
	for i, host := range b.wanted {
		b.decideServer(i, host)
	}
	b.dropServers()
	if b.Project != nil {
		b.keys()
		b.network()
		b.firewalls()
		b.placementGroups()
	}
	lifted := b.serverSafeguards()
	for i, server := range b.Desired.Servers {
		if b.Selected.Has(i) {
			b.describeServer(i, &server.Host, lifted[i])
		}
	}
	if b.Project != nil {
		b.volumes()
		b.floatingIPs()
		b.removeDropped()
		b.removeUnwanted()
	}
	b.publication()
	b.kubernetes()
	b.fleet()
	b.tasks()
	b.flagRenames()
	b.out.ChangedSecrets = b.ChangedSecrets
	b.deliver()
	if b.out.IsEmpty() && (b.Applied == nil || b.Applied.SpecDigest != b.Desired.SpecDigest) {
		b.change(Change{Action: Update, Kind: KindSettings, Name: b.owner.Cluster, Details: []string{"record the spec, which differs from the one last applied"}})
	}
	b.rest()
}

// dropServers dooms the Hetzner servers that have left the spec. An existing host is only ever forgotten by name.
func (b *builder) dropServers() {
	for i := len(b.Desired.Servers); i < len(b.Roster); i++ {
		member := b.Roster[i]
		switch {
		case !b.Selected.Has(i):
		case !member.Hetzner:
			b.warn("%s is no longer in the spec, and is left alone; forget it with: slipway destroy --server %[1]s", member.Name)
		case member.Protect:
			b.refuse("%s has left the spec, but protect is set on it; if it has a new name, use renamed_from; "+
				"otherwise apply it with protect: false first, or use --exclude %[1]s", member.Name)
		default:
			b.out.Work.RemoveServers.Add(i)
			b.doom(i)
		}
	}
}

// doom marks a member's machine as going, also one that was ordered and never heard of again.
func (b *builder) doom(i int) {
	known := b.Records[i]
	if known.ProviderID == 0 && known.HetznerName != "" {
		ordered := inventory.ByName(b.project.Servers, known.HetznerName)
		if ordered != nil && b.owner.Owns(ordered.Labels) {
			b.machines[i] = ordered
		}
	}
	machine := b.machines[i]
	if machine == nil {
		return
	}
	if !b.owner.Owns(machine.Labels) {
		b.machines[i], b.orders[i].GoneID = nil, machine.ID
		b.warn("server %s (ID %d) does not carry the cluster's labels, so it is only forgotten, and stays at Hetzner", machine.Name, machine.ID)
		return
	}
	if err := b.owner.Check("server "+machine.Name, machine.Labels); err != nil {
		b.refuse("%v", err)
	} else if machine.Protected {
		b.refuse("server %s is protected at Hetzner; lift that first, by applying it with protect: false or in Hetzner's console", machine.Name)
	}
	b.doomed[machine.ID], b.orders[i].StatusBefore = true, machine.Status
}

func (b *builder) removeDropped() {
	for i := range b.Roster {
		if b.out.Work.RemoveServers.Has(i) {
			b.describeRemoval(i)
		}
	}
}

func (b *builder) describeRemoval(i int) {
	name, known := b.Roster[i].Name, b.Records[i]
	change := Change{Action: Forget, Kind: KindHost, Name: name}
	machine := b.machines[i]
	switch {
	case machine != nil:
		change = Change{Action: Delete, Kind: inventory.KindServer, Name: machine.Name, ID: machine.ID, Monthly: -b.serverPrice(machine)}
		change.Details = []string{fmt.Sprintf("%s at %s, and all the data on its disk", machine.Type, cmp.Or(machine.IPv4, known.Address))}
	case b.orders[i].GoneID != 0:
		change.Details = []string{"its server is left as it is"}
	case known.ProviderID != 0:
		change.Details = []string{"its server is gone already"}
	case known.Dir != "" && !b.Roster[i].Hetzner:
		change.Details = []string{fmt.Sprintf("keep the host %s; remove %s there", known.Address, known.Dir)}
	default:
		change.Details = []string{"nothing was made"}
	}
	if known.hasJoined() && (b.Operation != cluster.Destroy || !b.WholeCluster) {
		change.Details = append(change.Details, "first it is drained, and leaves Kubernetes")
	}
	b.change(change)
}

// removeUnwanted deletes what carries the cluster's labels and has no place in it, in the order that Hetzner needs.
func (b *builder) removeUnwanted() {
	b.removeStrays()
	b.removeFloatingIPs()
	b.removeVolumes()
	b.removeFirewalls()
	b.removePlacementGroups()
	b.removeNetworks()
}

// removeStrays deletes servers that the state knows nothing of: the builder of a terminated run, or what a recovered spec no longer has.
func (b *builder) removeStrays() {
	members := map[int64]bool{}
	for i, machine := range b.machines {
		ordered := inventory.ByName(b.project.Servers, b.cloudName(b.Roster[i].Name))
		if ordered != nil && b.Operation != cluster.Destroy {
			members[ordered.ID] = true
		}
		if machine != nil {
			members[machine.ID] = true
		}
	}
	for _, server := range b.project.Servers {
		if b.WholeCluster && b.owner.Owns(server.Labels) && !members[server.ID] && !b.blocked(inventory.KindServer, server.Resource, nil) {
			b.doomed[server.ID] = true
			b.remove(inventory.KindServer, server.Resource, b.serverPrice(&server), "it has the cluster's labels, but no place in it", "all the data on its disk")
		}
	}
}

// isWanted reports whether the preview has kept a shared resource.
func (b *builder) isWanted(kind inventory.Kind, r inventory.Resource) bool {
	return slices.ContainsFunc(b.out.Work.Resources, func(kept cluster.Resource) bool { return kept.ID == r.ID && kept.Kind == kind })
}

// vacated reports whether none of the cluster's servers will be left among these.
func (b *builder) vacated(servers []int64, leaves func(index int) bool) bool {
	return !slices.ContainsFunc(servers, func(id int64) bool {
		server := inventory.ByID(b.project.Servers, id)
		if server == nil || b.doomed[id] || !b.owner.Owns(server.Labels) {
			return false
		}
		i := slices.Index(b.machines, server)
		return i < 0 || !b.Selected.Has(i) || !leaves(i)
	})
}

func (b *builder) keys() {
	for i, host := range b.wanted {
		purchase := b.orders[i].Create
		if purchase == nil {
			continue
		}
		public := b.LoginKeys[host.SSH.Key]
		purchase.PublicKey = string(public)
		purchase.SSHKey = cluster.Resource{Kind: inventory.KindSSHKey, Name: b.cloudName("key-" + string(digest.Of([]byte(public))[:8]))}
		fingerprint := public.LegacyFingerprint()
		// A project holds each key once, so one that is there already is borrowed.
		at := slices.IndexFunc(b.project.SSHKeys, func(k inventory.SSHKey) bool { return k.Fingerprint == fingerprint })
		if at >= 0 {
			purchase.SSHKey = reference(inventory.KindSSHKey, b.project.SSHKeys[at].Resource)
			b.out.Work.Resources.Put(purchase.SSHKey)
		} else if !slices.ContainsFunc(b.out.Work.Setup, func(s Step) bool { return s.Resource == purchase.SSHKey }) {
			b.ensure(false, Step{Resource: purchase.SSHKey, PublicKey: purchase.PublicKey}, []string{public.Fingerprint()}, 0)
		}
	}
	for _, key := range b.project.SSHKeys {
		if b.owner.Owns(key.Labels) {
			b.out.Work.Resources.Put(reference(inventory.KindSSHKey, key.Resource))
		}
	}
}
