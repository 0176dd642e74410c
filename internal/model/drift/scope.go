package drift

import (
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
)

// NewBasis returns the basis of a sync that starts now. activeRun is the number of the unfinished run, or zero.
// The workflow sets the start time.
func NewBasis(state *cluster.State, activeRun int) cluster.SyncBasis {
	basis := cluster.SyncBasis{
		Cluster:      state.Cluster,
		UID:          state.UID,
		Generation:   state.Generation,
		LastEndedRun: state.NextRunNumber() - 1,
	}
	if activeRun > 0 {
		basis.LastEndedRun = activeRun - 1
	}
	return basis
}

// ChecksHetzner reports whether a sync has to read the Hetzner project. A server that has left the spec is still there
// until a run destroys it.
func ChecksHetzner(state *cluster.State, applied *desired.Cluster) bool {
	isAtHetzner := func(member cluster.Member) bool { return member.Hetzner }
	return applied.UsesHetzner() || slices.ContainsFunc(state.Roster, isAtHetzner)
}

// ChecksNodeLabels reports whether a sync has to compare the labels of Kubernetes nodes.
func ChecksNodeLabels(applied *desired.Cluster) bool {
	return applied.HasKubeconfig() && len(applied.Kubernetes.Nodes) > 0
}
