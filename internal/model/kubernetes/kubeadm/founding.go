// Package kubeadm has the rules of a cluster that Slipway builds: who initialises it, which versions
// may follow which, and what etcd's quorum allows.
package kubeadm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
)

// Action is how a server becomes a node.
type Action string

// The actions.
const (
	Init Action = "init"
	Join Action = "join"
)

// BootstrapState is all that is known of whether the cluster exists.
type BootstrapState struct {
	cluster.Kubernetes
	// Recovered is true if the state was rebuilt, and so may not know of an initialisation.
	Recovered bool `json:"recovered,omitempty"`
	// Joined names the control planes whose node task has been completed; Tried, all on which it has run.
	Joined    []string `json:"joined,omitempty"`
	Attempted []string `json:"tried,omitempty"`
}

// ClusterExists reports whether the cluster has been initialised.
func (s BootstrapState) ClusterExists() bool { return s.Initialised || len(s.Joined) > 0 }

// ChooseAction never answers Init if the cluster may exist, since that would leave two behind one address.
func (s BootstrapState) ChooseAction(server string, controlPlane bool) (Action, error) {
	switch {
	case s.ClusterExists():
		return Join, nil
	case s.Recovered:
		return "", errors.New("since the state was recovered, it is unknown whether Kubernetes was initialised, so it is not initialised again; " +
			"if a control plane runs, mark its task with slipway state set, and else destroy the cluster and apply afresh")
	case !controlPlane:
		return "", errors.New("no control plane has initialised Kubernetes yet; apply one first")
	case s.InitNode != server && slices.Contains(s.Attempted, s.InitNode):
		return "", fmt.Errorf("%s has begun to initialise Kubernetes; apply that server first, or destroy it", s.InitNode)
	}
	return Init, nil
}
