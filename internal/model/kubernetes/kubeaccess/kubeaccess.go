// Package kubeaccess decides how a cluster's Kubernetes API is reached: through which server, and when the credentials
// from before the last apply may stand in for the current ones.
package kubeaccess

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
)

// TunnelServer returns the server whose state is needed to open the SSH tunnel to the API.
//
// That is the server through which the API is reached. If the API is reached through a bastion, it is the first server
// behind that bastion, since a server remembers the host key that its bastion had on first contact.
func TunnelServer(want *desired.Cluster) (desired.Server, bool) {
	for _, server := range want.Servers {
		isNamed := server.Name == want.Kubernetes.ThroughServer
		if isNamed || isSameBastion(server.SSH.Bastion, want.Kubernetes.ThroughBastion) {
			return server, true
		}
	}
	return desired.Server{}, false
}

func isSameBastion(a, b *desired.Bastion) bool {
	if a == nil || b == nil {
		return false
	}
	return a.Address == b.Address && a.Port == b.Port
}

// Fallback says whether a caller may use a cluster's fallback login. That is the way to the API from before an apply
// whose own kubeconfig has never worked.
type Fallback int

const (
	// NoFallback means that there is no fallback login, or that the caller's own credentials must work.
	NoFallback Fallback = iota
	// FallbackAllowed means that the fallback login may be tried.
	FallbackAllowed
	// FallbackIfRunClosed means that the state lists the apply that brought the new kubeconfig as still active, and that
	// apply must fail if its kubeconfig does. A terminated run stays listed until the next one, so the caller has to ask
	// Temporal whether the run is really open.
	FallbackIfRunClosed
)

// DecideFallback decides for a caller that names a desired state and credentials. A caller with an empty desired state
// asks for whatever was last applied.
func DecideFallback(state cluster.State, desiredState, credentials digest.Digest) Fallback {
	if state.FallbackLogin == nil {
		return NoFallback
	}
	if desiredState == "" {
		return FallbackAllowed
	}
	// Credentials that a command has brought itself must work, or fail that command.
	if credentials != state.Credentials {
		return NoFallback
	}
	active := state.ActiveRun()
	if active != nil && active.Nonce == state.FallbackLogin.ReplacedBy {
		return FallbackIfRunClosed
	}
	return FallbackAllowed
}
