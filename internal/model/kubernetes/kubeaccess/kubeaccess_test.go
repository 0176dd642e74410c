package kubeaccess

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestTunnelServer(t *testing.T) {
	bastion := func(port int) *desired.Bastion {
		b := &desired.Bastion{Address: "jump.test"}
		b.Port = port
		return b
	}
	servers := []desired.Server{
		{Host: desired.Host{Name: "direct"}},
		{Host: desired.Host{Name: "behind", SSH: desired.SSH{Bastion: bastion(22)}}},
	}

	for name, test := range map[string]struct {
		settings desired.Kubernetes
		want     string
	}{
		"no tunnel":                        {desired.Kubernetes{}, ""},
		"a named server":                   {desired.Kubernetes{ThroughServer: "direct"}, "direct"},
		"a bastion that a server uses":     {desired.Kubernetes{ThroughBastion: bastion(22)}, "behind"},
		"the same address on another port": {desired.Kubernetes{ThroughBastion: bastion(2222)}, ""},
	} {
		server, found := TunnelServer(&desired.Cluster{Servers: servers, Kubernetes: &test.settings})
		assert.Equal(t, test.want, server.Name, name)
		assert.Equal(t, test.want != "", found, name)
	}
}

func TestDecideFallback(t *testing.T) {
	withFallback := func(activeRun string) cluster.State {
		return cluster.State{
			Credentials:   "applied",
			FallbackLogin: &cluster.FallbackLogin{ReplacedBy: "replacing"},
			Runs:          []cluster.Run{{Nonce: activeRun}},
		}
	}

	for name, test := range map[string]struct {
		state       cluster.State
		desired     digest.Digest
		credentials digest.Digest
		want        Fallback
	}{
		"there is none":                     {cluster.State{}, "", "", NoFallback},
		"a caller asks for the last apply":  {withFallback("replacing"), "", "", FallbackAllowed},
		"a command brings its own":          {withFallback("later"), "spec", "its own", NoFallback},
		"a later run has the applied ones":  {withFallback("later"), "spec", "applied", FallbackAllowed},
		"the replacing run is still listed": {withFallback("replacing"), "spec", "applied", FallbackIfRunClosed},
	} {
		assert.Equal(t, test.want, DecideFallback(test.state, test.desired, test.credentials), name)
	}
}
