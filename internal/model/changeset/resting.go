package changeset

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/desired"
)

// rest finds the servers that an apply need not wake. One that others go through must answer them in every run.
func (b *builder) rest() {
	if len(b.out.Changes) > 0 {
		return
	}
	gateways := map[string]bool{}
	for i, server := range b.Desired.Servers {
		gateways[cmp.Or(server.SSH.Bastion, &desired.Bastion{}).Server], gateways[b.orders[i].NATServer] = true, true
	}
	for i, server := range b.Desired.Servers {
		known, machine, orders := b.Records[i], b.machines[i], b.orders[i]
		asSeen := server.Hetzner == nil || machine != nil && machine.Status == "running" && machine.IPv4 == known.PublicIP &&
			machine.PrivateIP(orders.Network.ID) == known.PrivateIP && len(orders.Volumes)+len(orders.FloatingIPs) == 0
		if b.Selected.Has(i) && known.UpToDate && asSeen && !gateways[server.Name] {
			b.out.Work.UpToDate.Add(i)
		}
	}
}
