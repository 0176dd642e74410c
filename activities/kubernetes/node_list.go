package kubernetes

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a nodeActivities) listNodes(ctx context.Context, clusterName string) ([]protocol.Node, error) {
	var nodes []kubestate.Node
	err := a.withAPI(ctx, protocol.KubeRef{Cluster: clusterName}, func(api *kubeclient.Client) (err error) {
		nodes, err = api.Nodes(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}

	state, err := entity.Cluster(ctx, a.client, clusterName)
	if err != nil {
		return nil, err
	}
	servers, err := entity.Servers(ctx, a.client, clusterName, cluster.Names(state.Roster))
	if err != nil {
		return nil, err
	}
	return joinServersAndNodes(servers, nodes), nil
}

// joinServersAndNodes lists first the servers that are nodes or are meant to be, and then the nodes without a server.
// The etcd column of a control plane is unknown here, and the Nodes workflow fills it in.
func joinServersAndNodes(servers []protocol.ServerState, nodes []kubestate.Node) []protocol.Node {
	var rows []protocol.Node
	unmatched := slices.Clone(nodes)
	for _, server := range servers {
		index := slices.IndexFunc(unmatched, func(node kubestate.Node) bool {
			return slices.Contains(server.NodeNames(), node.Name)
		})
		if index < 0 && server.Host.Node == nil {
			continue
		}

		row := protocol.Node{State: "absent"}
		if index >= 0 {
			row = nodeRow(unmatched[index])
			unmatched = slices.Delete(unmatched, index, index+1)
		}
		row.Server = server.Name
		row.Role = server.Host.Role
		if server.Host.IsControlPlane() {
			row.Etcd = "unknown"
		}
		rows = append(rows, row)
	}

	for _, node := range unmatched {
		rows = append(rows, nodeRow(node))
	}
	return rows
}

func nodeRow(node kubestate.Node) protocol.Node {
	state := "not-ready"
	if node.IsReady() {
		state = "ready"
	}
	return protocol.Node{
		Name:       node.Name,
		State:      state,
		Cordoned:   node.IsCordoned,
		Version:    node.KubeletVersion,
		ProviderID: node.ProviderID,
	}
}
