package changeset

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

func (b *builder) destroy() {
	b.publication()
	for i := range b.Roster {
		if b.Selected.Has(i) {
			b.doom(i)
			b.describeRemoval(i)
		}
	}
	if !b.WholeCluster {
		b.refuseToEmptyProtectedServices()
		b.kubernetes()
		b.removeVolumes()
		b.warnOfBystanders()
		return
	}
	b.Desired = &desired.Cluster{}
	b.removeUnwanted()
	b.warnOfBystanders()
	for _, image := range b.ownImages() {
		r, price := imageResource(image), b.project.ImagePricePerGB.Times(image.Size)
		switch {
		case r.Protected:
			b.keep(inventory.KindImage, r, price, "it is protected")
		case b.DeleteImages:
			b.remove(inventory.KindImage, r, price)
		default:
			b.keep(inventory.KindImage, r, price, "--delete-images deletes it")
		}
	}
	// A borrowed key does not carry the cluster's labels.
	for _, key := range b.project.SSHKeys {
		if b.owner.Owns(key.Labels) {
			b.remove(inventory.KindSSHKey, key.Resource, 0)
		}
	}
}

// keep leaves a resource be. A whole destroy also lets go of it, for the next cluster of this name to take.
func (b *builder) keep(kind inventory.Kind, r inventory.Resource, monthly inventory.Money, why string) {
	b.out.Kept = append(b.out.Kept, BilledResource{Kind: kind, Name: r.Name, ID: r.ID, Monthly: monthly, Note: why})
	if b.Operation == cluster.Destroy && b.WholeCluster && !b.owner.Inherits(r.Labels) {
		b.removal(Step{Verb: VerbRelabel, Resource: reference(kind, r), Labels: map[string]string{ownership.LabelKept: "true"}})
	}
}

// warnOfBystanders is for what the cluster's own controllers have made, such as the volumes of a CSI driver.
func (b *builder) warnOfBystanders() {
	note := func(kind inventory.Kind, r inventory.Resource, server int64) {
		if b.doomed[server] && !b.mine(r) {
			b.out.Work.ForeignAttachments = append(b.out.Work.ForeignAttachments, r.ID)
			b.warn("%s %s is not the cluster's; it comes off its server, and stays", kind, r.Name)
		}
	}
	for _, volume := range b.project.Volumes {
		note(inventory.KindVolume, volume.Resource, volume.Server)
	}
	for _, ip := range b.project.FloatingIPs {
		note(inventory.KindFloatingIP, ip.Resource, ip.Server)
	}
}
