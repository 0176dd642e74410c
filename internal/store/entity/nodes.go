package entity

import (
	"context"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// Nodes returns the states of the roster's servers that are, or are to be, Kubernetes nodes.
func Nodes(ctx context.Context, c client.Client, clusterName string) (cluster.State, []protocol.ServerState, error) {
	state, err := Cluster(ctx, c, clusterName)
	if err != nil {
		return state, nil, err
	}
	servers, err := Servers(ctx, c, clusterName, cluster.Names(state.UnlessDestroyed().Roster))
	return state, slices.DeleteFunc(servers, func(s protocol.ServerState) bool { return s.Removed || s.Host.Node == nil }), err
}

// ControlPlanes is Nodes for those that run etcd and the API. It asks no other server.
func ControlPlanes(ctx context.Context, c client.Client, clusterName string) (cluster.State, []protocol.ServerState, error) {
	state, err := Cluster(ctx, c, clusterName)
	if err != nil {
		return state, nil, err
	}
	members := slices.DeleteFunc(slices.Clone(state.UnlessDestroyed().Roster), func(m cluster.Member) bool { return !m.ControlPlane })
	servers, err := Servers(ctx, c, clusterName, cluster.Names(members))
	return state, slices.DeleteFunc(servers, func(s protocol.ServerState) bool { return s.Removed || s.Host.Node == nil }), err
}
