package bundle

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec"
)

// ForConvergence returns a finalized bundle with only what slipway converge needs. It has no tasks, none of their
// secrets, and only the SSH keys for the tunnel to the API. Its error is a *document.Problems.
func ForConvergence(ctx context.Context, whole *spec.Spec, operator Operator) (*Bundle, error) {
	narrowed := &spec.Spec{
		Identity:   whole.Identity,
		Kubernetes: whole.Kubernetes,
		Desired: desired.Cluster{
			Format:      desired.Format,
			Name:        whole.Cluster,
			Environment: whole.Environment,
			Kubernetes:  whole.Desired.Kubernetes,
		},
	}
	hops := tunnelServers(&whole.Desired)
	for i, server := range whole.Desired.Servers {
		if slices.Contains(hops, server.Name) {
			access := whole.SSHAccess[i]
			access.AuthorizedKeys = nil
			narrowed.Desired.Servers = append(narrowed.Desired.Servers, desired.Server{Host: server.Host})
			narrowed.SSHAccess = append(narrowed.SSHAccess, access)
		}
	}
	// This must come before Gather, which fills in the address and the port of the bastion.
	behindBastion := firstServerBehind(whole.Desired.Kubernetes.ThroughBastion, whole.Desired.Servers)

	b, err := Gather(ctx, narrowed, operator)
	if err != nil {
		return nil, err
	}
	// Nothing connects to this server. It is listed because its state has the pinned host key of the bastion.
	if behindBastion != "" {
		host := desired.Host{Name: behindBastion, SSH: desired.SSH{Bastion: b.Desired.Kubernetes.ThroughBastion}}
		b.Desired.Servers = append(b.Desired.Servers, desired.Server{Host: host})
	}

	if err := b.Finalize(nil); err != nil {
		return nil, err
	}
	// The sources of the secrets are added only now, so that Finalize does not read those of the tasks.
	b.Secrets = whole.Secrets
	return b, b.ReadKubernetes()
}

// tunnelServers names the servers through which the API is reached: kubernetes.through, and that server's bastion.
func tunnelServers(cluster *desired.Cluster) []string {
	through := cluster.FindServer(cluster.Kubernetes.ThroughServer)
	switch {
	case through == nil:
		return nil
	case through.SSH.Bastion == nil:
		return []string{through.Name}
	}
	return []string{through.Name, through.SSH.Bastion.Server}
}

// firstServerBehind names the first server that is reached through a bastion. It returns "" if there is none.
func firstServerBehind(bastion *desired.Bastion, servers []desired.Server) string {
	if bastion == nil {
		return ""
	}
	for _, server := range servers {
		own := server.SSH.Bastion
		if own != nil && own.Address == bastion.Address && own.Port == bastion.Port {
			return server.Name
		}
	}
	return ""
}
