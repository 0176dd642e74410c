package changeset

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

const (
	keptBecauseProtected = "it is protected"
	adviceRenameOrLift   = "if it has a new name, use renamed_from; otherwise apply it with protect: false first"
)

// cleanup finds what carries the cluster's labels and is no longer wanted, and deletes or keeps it. It must be created
// after the servers' deletions are decided, and used after the wanted resources have been retained in the draft.
type cleanup struct {
	deleter
	servers      roster
	isDestroy    bool
	wholeCluster bool
	options      Options

	// deletedServers has the IDs of all servers that the run deletes.
	deletedServers map[int64]bool
	// deletedBalancers has the IDs of the load balancers of Kubernetes that the run deletes.
	deletedBalancers map[int64]bool
}

func newCleanup(in Input, project hetznerProject, servers roster, out *draft) *cleanup {
	isDestroy := in.Operation == cluster.Destroy
	c := &cleanup{
		deleter:          deleter{project: project, out: out, mustDeleteAll: isDestroy},
		servers:          servers,
		isDestroy:        isDestroy,
		wholeCluster:     in.WholeCluster,
		options:          in.Options,
		deletedServers:   map[int64]bool{},
		deletedBalancers: map[int64]bool{},
	}
	for _, s := range servers {
		if s.isDeleted {
			c.deletedServers[s.live.ID] = true
		}
	}
	return c
}

// deleteUnwanted goes through the kinds in the order that Hetzner needs: a resource comes after those that use it.
func (c *cleanup) deleteUnwanted() {
	// A request with a filter cannot tell whether these two belong to the selected servers.
	if c.wholeCluster {
		c.deleteOrphanedServers()
		c.deleteFloatingIPs()
	}
	c.deleteVolumes()
	c.deleteFirewalls()
	c.deletePlacementGroups()
	c.deleteNetworks()
}

// deleteOrphanedServers deletes the labelled servers that are not on the roster, such as the builder of a terminated
// image build, or a server that the spec of a recovery no longer had.
func (c *cleanup) deleteOrphanedServers() {
	isMember := map[int64]bool{}
	for _, s := range c.servers {
		if s.live != nil {
			isMember[s.live.ID] = true
		}
		// An apply never deletes a server with a member's name, even if the state has another ID for that member.
		sameName := inventory.ByName(c.project.Servers, c.project.fullName(s.Name))
		if sameName != nil && !c.isDestroy {
			isMember[sameName.ID] = true
		}
	}

	for _, live := range c.project.Servers {
		if !c.project.owns(live.Resource) || isMember[live.ID] {
			continue
		}
		target := anyResource{Resource: live.Resource, kind: inventory.KindServer}
		details := []string{"it has the cluster's labels, but no place in it", "all the data on its disk"}
		c.deletedServers[live.ID] = c.deleteUnlessBlocked(target, nil, c.project.serverPrice(&live), details...)
	}
}

func (c *cleanup) deleteFloatingIPs() {
	for _, ip := range c.project.FloatingIPs {
		target := anyResource{Resource: ip.Resource, kind: inventory.KindFloatingIP}
		if !c.project.ownsOrInherits(ip.Resource) || c.out.isRetained(target.kind, ip.ID) {
			continue
		}

		price := c.project.floatingIPPrice(ip.Type, ip.Location)
		wasDropped := !c.isDestroy && !c.project.inherits(ip.Resource)
		switch {
		case c.isProtected(ip.Resource) && wasDropped:
			c.out.refuse("floating IP %s has left the spec, but is protected; %s", ip.Name, adviceRenameOrLift)
		case c.isProtected(ip.Resource):
			c.keep(target, price, keptBecauseProtected)
		default:
			detail := "the address " + ip.Address + " is given up"
			c.deleteUnlessBlocked(target, c.project.foreignServers(ip.Server), price, detail)
		}
	}
}

// deleteVolumes deletes a volume that has been dropped from a server that stays. A volume whose server is removed is
// kept, unless the request has --delete-volumes.
func (c *cleanup) deleteVolumes() {
	isWanted := map[int64]bool{}
	for _, s := range c.servers {
		for _, step := range s.work.Volumes {
			isWanted[step.ID] = true
		}
	}
	for _, volume := range c.project.Volumes {
		if c.project.ownsOrInherits(volume.Resource) && !isWanted[volume.ID] {
			c.deleteVolume(volume)
		}
	}
}

func (c *cleanup) deleteVolume(volume inventory.Volume) {
	member := c.memberOf(volume)
	isSelected := c.wholeCluster
	if member != nil {
		isSelected = member.isSelected
	}
	if !isSelected {
		return
	}

	target := anyResource{Resource: volume.Resource, kind: inventory.KindVolume}
	price := c.project.volumePrice(volume.Size)
	serverStays := !c.isDestroy && member != nil && member.want != nil
	wasDropped := serverStays && !c.project.inherits(volume.Resource)
	switch {
	case c.isProtected(volume.Resource) && wasDropped:
		c.out.refuse("volume %s has left the spec, but is protected; %s", volume.Name, adviceRenameOrLift)
	case c.isProtected(volume.Resource):
		c.keep(target, price, keptBecauseProtected)
	case !wasDropped && !c.options.DeleteVolumes:
		c.keep(target, price, "--delete-volumes deletes it")
	default:
		detail := fmt.Sprintf("%d GB, and all the data on it", volume.Size)
		c.deleteUnlessBlocked(target, c.project.foreignServers(volume.Server), price, detail)
	}
}

// memberOf returns the server that a volume was created for or is attached to, or nil.
func (c *cleanup) memberOf(volume inventory.Volume) *server {
	name := volume.Labels[ownership.LabelServer]
	return c.servers.find(func(s *server) bool {
		hasName := name != "" && (s.Name == name || s.record.Host.Name == name)
		isAttached := s.live != nil && s.live.ID == volume.Server
		return hasName || isAttached
	})
}

func (c *cleanup) deleteFirewalls() {
	for _, firewall := range c.project.Firewalls {
		target := anyResource{Resource: firewall.Resource, kind: inventory.KindFirewall}
		if !c.isUnwanted(target) || c.staysInUse(firewall.Servers, mayLeaveFirewall) {
			continue
		}

		users := c.project.foreignServers(firewall.Servers...)
		for _, selector := range firewall.Selectors {
			users = append(users, "the label selector "+strconv.Quote(selector))
		}
		c.deleteUnlessBlocked(target, users, 0)
	}
}

func (c *cleanup) deletePlacementGroups() {
	neverLeaves := func(*server) bool { return false }
	for _, group := range c.project.PlacementGroups {
		target := anyResource{Resource: group.Resource, kind: inventory.KindPlacementGroup}
		if !c.isUnwanted(target) {
			continue
		}
		if c.staysInUse(group.Servers, neverLeaves) {
			c.out.retain(referenceTo(target.kind, group.Resource))
			continue
		}
		c.deleteUnlessBlocked(target, c.project.foreignServers(group.Servers...), 0)
	}
}

// deleteNetworks must itself notice others' members. Hetzner would delete the network all the same, and detach them.
func (c *cleanup) deleteNetworks() {
	for _, network := range c.project.Networks {
		target := anyResource{Resource: network.Resource, kind: inventory.KindNetwork}
		leaves := func(s *server) bool { return s.work.LeaveNetworkID == network.ID }
		if !c.isUnwanted(target) || c.staysInUse(network.Servers, leaves) {
			continue
		}

		users := c.project.foreignServers(network.Servers...)
		for _, id := range network.LoadBalancers {
			balancer := inventory.ByID(c.project.LoadBalancers, id)
			if balancer != nil && !c.project.owns(balancer.Resource) && !c.deletedBalancers[id] {
				users = append(users, fmt.Sprintf("load balancer %s (ID %d)", balancer.Name, id))
			}
		}
		c.deleteUnlessBlocked(target, users, 0, network.Range.String())
	}
}

// deleteImages is for a destroy of the whole cluster. It keeps the images unless the request has --delete-images.
func (c *cleanup) deleteImages() {
	for _, image := range c.project.ownImages() {
		target := anyResource{Resource: namedImage(image), kind: inventory.KindImage}
		price := c.project.imagePrice(image)
		switch {
		case image.Protected:
			c.keep(target, price, keptBecauseProtected)
		case c.options.DeleteImages:
			c.delete(target, price)
		default:
			c.keep(target, price, "--delete-images deletes it")
		}
	}
}

// deleteSSHKeys is for a destroy of the whole cluster. A borrowed key does not have the cluster's labels, so it stays.
func (c *cleanup) deleteSSHKeys() {
	for _, key := range withKind(inventory.KindSSHKey, c.project.SSHKeys) {
		if c.project.owns(key.Resource) {
			c.delete(key, 0)
		}
	}
}

// warnOfForeignAttachments mentions others' volumes and floating IPs on the deleted servers, since they go on costing
// money. It leaves out those that the plan lists already.
func (c *cleanup) warnOfForeignAttachments() {
	check := func(kind inventory.Kind, r inventory.Resource, serverID int64) {
		if c.deletedServers[serverID] && !c.project.ownsOrInherits(r) && !c.out.accountsFor(kind, r.ID) {
			c.out.Work.ForeignAttachments = append(c.out.Work.ForeignAttachments, r.ID)
			c.out.warn("%s %s is not the cluster's; it comes off its server, and stays", kind, r.Name)
		}
	}
	for _, volume := range c.project.Volumes {
		check(inventory.KindVolume, volume.Resource, volume.Server)
	}
	for _, ip := range c.project.FloatingIPs {
		check(inventory.KindFloatingIP, ip.Resource, ip.Server)
	}
}

// keep leaves an unwanted resource in place. A destroy of the whole cluster also labels it as kept, so that the next
// cluster of this name can use it.
func (c *cleanup) keep(r anyResource, monthly inventory.Money, reason string) {
	c.listAsKept(r, monthly, reason)
	if c.isDestroy && c.wholeCluster && !c.project.inherits(r.Resource) {
		c.out.addRemoval(Step{
			Verb:     VerbRelabel,
			Resource: referenceTo(r.kind, r.Resource),
			Labels:   map[string]string{ownership.LabelKept: "true"},
		})
	}
}

func (c *cleanup) listAsKept(r anyResource, monthly inventory.Money, reason string) {
	c.out.Kept = append(c.out.Kept, BilledResource{Kind: r.kind, Name: r.Name, ID: r.ID, Monthly: monthly, Note: reason})
}

func (c *cleanup) isUnwanted(r anyResource) bool {
	return c.project.owns(r.Resource) && !c.out.isRetained(r.kind, r.ID)
}

func (c *cleanup) isProtected(r inventory.Resource) bool {
	return r.Protected || slices.Contains(c.options.ProtectedInSpec, r.Name)
}

// staysInUse reports whether one of the cluster's servers still uses a resource after the run. userIDs are the servers
// that use it now, and leaves says whether a selected member that is not deleted stops using it.
func (c *cleanup) staysInUse(userIDs []int64, leaves func(*server) bool) bool {
	for _, id := range userIDs {
		live := inventory.ByID(c.project.Servers, id)
		if live == nil || c.deletedServers[id] || !c.project.owns(live.Resource) {
			continue
		}
		member := c.servers.byLiveID(id)
		if member == nil || !member.isSelected || !leaves(member) {
			return true
		}
	}
	return false
}
