package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// SetKubeconfigFile replaces the spec's kubeconfig with a file. A spec without a kubernetes section gets the defaults.
func (s *Spec) SetKubeconfigFile(path string) {
	s.UseKubeconfig(File{Path: path, At: document.Position{File: path}})
}

// KeepOnlyServer removes all servers except the one at index, which comes first, and the server that is its bastion.
// Only the SSH keys of those two are then needed. The result is good for logging in, and not for running tasks.
func (s *Spec) KeepOnlyServer(index int) {
	servers := []desired.Server{s.Desired.Servers[index]}
	access := []Access{s.SSHAccess[index]}

	bastion := servers[0].SSH.Bastion
	if bastion != nil && bastion.Server != "" {
		bastionIndex := slices.Index(s.Desired.ServerNames(), bastion.Server)
		servers = append(servers, s.Desired.Servers[bastionIndex])
		access = append(access, s.SSHAccess[bastionIndex])
	}

	s.Desired.Servers = servers
	s.SSHAccess = access
}
