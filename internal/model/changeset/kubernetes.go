package changeset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// KindEtcd is the data of a Kubernetes cluster.
const KindEtcd inventory.Kind = "etcd"

func (k ServerRecord) hasJoined() bool {
	return k.Host.Node != nil && (k.Entry(k.Host.Node.Task).State == ledger.Completed || k.NodeVersion != "")
}

// kubernetes refuses what would cost the cluster its data, its address, or a supported mix of versions.
func (b *builder) kubernetes() {
	var going, staying []string
	for i, member := range b.Roster {
		known := b.Records[i]
		if !known.hasJoined() {
			continue
		}
		goes := b.Selected.Has(i) && (b.Operation == cluster.Destroy || b.out.Work.RemoveServers.Has(i) || b.orders[i].ReplaceID != 0 || b.orders[i].GoneID != 0)
		if b.Operation == cluster.Apply && i < len(b.Desired.Servers) {
			b.compareMembership(i, goes)
		}
		if known.Host.IsControlPlane() && goes {
			going = append(going, member.Name)
		} else if known.Host.IsControlPlane() {
			staying = append(staying, member.Name)
		}
	}
	newcomer := func(server desired.Server) bool {
		return server.IsControlPlane() && !slices.Contains(going, server.Name)
	}
	alive := slices.ContainsFunc(going, func(name string) bool { return b.orders[slices.Index(cluster.Names(b.Roster), name)].GoneID == 0 })
	switch {
	case len(going) == 0 || len(staying) > 0:
	case !alive:
		b.refuse("every control plane is gone, and a new one would have none to join; destroy the cluster, and apply afresh")
	case len(going) > 1 && b.Operation == cluster.Apply && len(b.Replace) > 0:
	case b.Operation == cluster.Destroy || !slices.ContainsFunc(b.Desired.Servers, newcomer):
		b.refuse("etcd would lose its quorum and its data with %s, since no other control plane stays; add one first, or destroy the whole cluster", text.List(going))
	}
}

func (b *builder) compareMembership(i int, goes bool) {
	known, host := b.Records[i], b.Desired.Servers[i].Host
	was, wanted := known.Host.Node, host.Node
	switch {
	case wanted == nil && b.Selected.Has(i):
		b.refuse("%s is a node, and would stop being one without leaving the cluster; first run: slipway node remove %[1]s", host.Name)
	case wanted == nil:
	case known.Host.IsControlPlane() != host.IsControlPlane():
		b.refuse("%s cannot change between a control plane and a worker; first run: slipway node remove %[1]s", host.Name)
	case was.Endpoint != wanted.Endpoint || b.movesAPI(was.APIService, wanted.APIService):
		b.refuse("the API's address is in every node's certificates, and cannot change; put kubernetes.api and its service's load_balancer back")
	case known.NodeVersion == "" || known.NodeVersion == wanted.Version:
	case kubeadm.CheckUpgrade(known.NodeVersion, wanted.Version) != nil:
		b.refuse("%v", kubeadm.CheckUpgrade(known.NodeVersion, wanted.Version))
	case !host.IsControlPlane():
	case !b.Selected.Has(i) && b.changesNodeAfter(i):
		b.refuse("%s would stay at Kubernetes %s while later nodes go to %s; control planes go first and in order, so leave it in", host.Name, known.NodeVersion, wanted.Version)
	case goes:
		b.refuse("%s cannot be made again in the apply that changes the version; keep Kubernetes %s until it is back", host.Name, known.NodeVersion)
	}
}

// changesNodeAfter reports whether a selected node that must wait for this control plane would get a new version.
func (b *builder) changesNodeAfter(controlPlane int) bool {
	for i, server := range b.Desired.Servers {
		if b.Selected.Has(i) && server.Node != nil && b.Records[i].NodeVersion != server.Node.Version && (i > controlPlane || !server.IsControlPlane()) {
			return true
		}
	}
	return false
}

func (b *builder) movesAPI(was, is string) bool {
	place := func(p *desired.Cluster, name string) string {
		for _, service := range cmp.Or(p, &desired.Cluster{}).Services {
			if service.Name == name && service.Balancer != nil {
				return fmt.Sprint(service.Balancer.Name, service.Balancer.Port, service.Balancer.Hetzner.Token)
			}
		}
		return ""
	}
	return place(b.Applied, was) != "" && place(b.Applied, was) != place(b.Desired, is)
}

func (b *builder) restore() {
	b.change(Change{Action: Replace, Kind: KindEtcd, Name: b.owner.Cluster, Details: []string{
		"with backup " + b.Subject, "all that Kubernetes has recorded since is lost, and its API is down meanwhile",
	}})
}
