package provisioned

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestKubernetesEndsOnlyIfItRunsOnServersThatAreDeleted(t *testing.T) {
	server := func(role string, isAtHetzner bool) desired.Server {
		var s desired.Server
		s.Name = "a"
		s.Role = role
		if role != "" {
			s.Node = &desired.KubeadmNode{}
		}
		if isAtHetzner {
			s.Hetzner = &desired.HetznerServer{}
		}
		return s
	}
	const controlPlane = desired.RoleControlPlane
	fromTask := &desired.Kubeconfig{Output: &desired.OutputRef{Server: "a"}}

	tests := map[string]struct {
		servers    []desired.Server
		kubeconfig *desired.Kubeconfig
		ends       bool
	}{
		"control planes at Hetzner": {servers: []desired.Server{server(controlPlane, true)}, ends: true},
		"a control plane on a host": {
			servers: []desired.Server{server(controlPlane, true), server(controlPlane, false)},
		},
		"a kubeconfig from a server": {servers: []desired.Server{server("", true)}, kubeconfig: fromTask, ends: true},
		"a kubeconfig from a host":   {servers: []desired.Server{server("", false)}, kubeconfig: fromTask},
		"a kubeconfig from a file":   {servers: []desired.Server{server("", true)}, kubeconfig: &desired.Kubeconfig{}},
		"no kubeconfig":              {servers: []desired.Server{server("", true)}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			applied := &desired.Cluster{Servers: test.servers, Kubernetes: &desired.Kubernetes{Kubeconfig: test.kubeconfig}}
			assert.Equal(t, test.ends, EndsWithServers(applied))
		})
	}
}
