package commands

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// NodesWorkflow lists the nodes with what etcd says of the control planes. It changes nothing.
func NodesWorkflow(ctx workflow.Context, clusterName string) ([]protocol.Node, error) {
	nodes, err := wf.Execute(ctx, wf.Options("list the nodes"), protocol.ListNodes, clusterName)
	if err != nil || !slices.ContainsFunc(nodes, func(node protocol.Node) bool { return node.Etcd != "" }) {
		return nodes, err
	}
	members, _ := wf.Execute(ctx, wf.Options("look at etcd's members"), protocol.InspectEtcdMembers, clusterName) // They then stay unknown.
	for i, node := range nodes {
		member := members.Find(node.Name)
		switch {
		case member == nil || node.Name == "":
		case member.Problem != "":
			nodes[i].Etcd = "down"
		case member.Learner:
			nodes[i].Etcd = "learner"
		case member.Leader:
			nodes[i].Etcd = "leader"
		default:
			nodes[i].Etcd = "member"
		}
	}
	return nodes, nil
}

func KubeconfigWorkflow(ctx workflow.Context, request protocol.KubeconfigRequest) (seal.Sealed, error) {
	return wf.Execute(ctx, wf.Options("seal the kubeconfig for a command"), protocol.ResealKubeconfig, request)
}
