package kubeadm

import (
	"cmp"
	"slices"
)

// ControlPlane is what Slipway's state says about a server with the control plane role.
type ControlPlane struct {
	Name string
	// Attempted is true if the node task has run on it, and Joined if that task has been completed.
	Attempted bool
	Joined    bool
	// Running is true if its machine was last seen running.
	Running bool
	// Drained is true if a run has drained its node, and so may be about to stop it.
	Drained bool
}

// ContactOrder returns the names of the control planes that have joined, in the order in which to send them a
// request. Those that are not running or are drained come after the others.
//
// subject names the server that the request is about, if there is one. That server is joining or leaving, so it is
// asked last.
func ContactOrder(controlPlanes []ControlPlane, subject string) []string {
	rank := func(controlPlane ControlPlane) int {
		switch {
		case controlPlane.Name == subject:
			return 2
		case !controlPlane.Running || controlPlane.Drained:
			return 1
		default:
			return 0
		}
	}
	sorted := slices.Clone(controlPlanes)
	slices.SortStableFunc(sorted, func(a, b ControlPlane) int { return cmp.Compare(rank(a), rank(b)) })

	var names []string
	for _, controlPlane := range sorted {
		if controlPlane.Joined {
			names = append(names, controlPlane.Name)
		}
	}
	return names
}
