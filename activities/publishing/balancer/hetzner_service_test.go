package balancer

import (
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// updateByHand changes the only service. A health check keeps its protocol and port, which Hetzner wants to be sent.
func (f *fixture) updateByHand(options hcloud.LoadBalancerUpdateServiceOpts) {
	lb := f.atHetzner()
	service := lb.Services[0]
	if options.HealthCheck != nil {
		options.HealthCheck.Protocol = service.HealthCheck.Protocol
		options.HealthCheck.Port = new(service.HealthCheck.Port)
	}
	f.env.Await(f.env.API.LoadBalancer.UpdateService(f.t.Context(), lb, service.ListenPort, options))
}

func TestEachListenerHasItsOwnBackendPortAndPROXYProtocol(t *testing.T) {
	f := newHetznerFixture(t)
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", f.request.Members[0].Address+":0")
	require.NoError(t, err)
	f.request.Health.Type = desired.HealthHTTP
	f.request.Health.Path = "/"
	f.request.Balancer.Hetzner.BackendPort = f.startBackend()
	f.request.Balancer.Listeners = []desired.Listener{
		{Port: 8080, Protocol: desired.HTTP},
		{Port: 8443, Protocol: desired.TCP, BackendPort: echoFirstLine(t, socket), ProxyProtocol: new(true)},
	}
	outcome := f.requireChange(publish.Create, "lb11; listen on http port 8080; listen on tcp port 8443; add a .*")

	front := outcome.Addresses[0]
	assert.Empty(t, outcome.FailingChecks)
	assert.Equal(t, "a", get(t, "http://"+front+":8080", nil).body)
	assert.Regexp(t, `^PROXY TCP4 \S+ `+front+` \d+ 8443`, readFrom(t, front+":8443"))
}

func TestStickySessionsKeepAClientOnOneTarget(t *testing.T) {
	f := newHetznerFixture(t)
	address := net.JoinHostPort(f.request.Members[1].Address, strconv.Itoa(f.startBackend()))
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	f.request.Members[1].Membership = publish.Included
	spec := &f.request.Balancer
	spec.Protocol = desired.HTTP
	spec.StickySessions = new(true)
	spec.Hetzner.CookieName = "shop"
	spec.Hetzner.BackendPort = serveName(t, socket, "b")
	url := "http://" + f.requireChange(publish.Create, ".*").Addresses[0] + ":8080"

	first := get(t, url, nil)
	cookie, err := http.ParseSetCookie(first.header.Get("Set-Cookie"))
	require.NoError(t, err)
	for range 4 {
		assert.Equal(t, first.body, get(t, url, http.Header{"Cookie": {"shop=" + cookie.Value}}).body)
	}
}

func TestOnlyWhatTheSpecMentionsIsEnforced(t *testing.T) {
	f := newHetznerFixture(t)
	spec := &f.request.Balancer
	spec.Protocol = desired.HTTP
	f.reconcile()
	api := &f.env.API.LoadBalancer
	lb := f.atHetzner()
	larger := hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb21"}}
	f.env.Await(api.ChangeType(t.Context(), lb, larger))
	f.env.Await(api.ChangeAlgorithm(t.Context(), lb, hcloud.LoadBalancerChangeAlgorithmOpts{Type: "least_connections"}))
	f.updateByHand(hcloud.LoadBalancerUpdateServiceOpts{
		Proxyprotocol: new(true),
		HTTP: &hcloud.LoadBalancerUpdateServiceOptsHTTP{
			StickySessions: new(true),
			CookieName:     new("mine"),
			TimeoutIdle:    new(2 * time.Minute),
		},
		HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
			Interval: new(20 * time.Second),
			Timeout:  new(15 * time.Second),
			Retries:  new(4),
		},
	})
	want := f.atHetzner().Services
	assert.Empty(t, f.reconcile().Changes)

	f.updateByHand(hcloud.LoadBalancerUpdateServiceOpts{DestinationPort: new(9)})
	f.requireChange(publish.Update, `correct http port 8080 \(backend port 2222 in place of 9\)`)
	assert.Equal(t, want, f.atHetzner().Services, "a correction of something else keeps them too")

	spec.Listeners = []desired.Listener{{Port: 8080, Protocol: desired.HTTP, ProxyProtocol: new(false)}}
	spec.StickySessions = new(false)
	spec.Hetzner.TypePinned = true
	spec.Hetzner.AlgorithmPinned = true
	spec.Hetzner.TimeoutPinned = true
	const steps = "change its type to lb11; change its algorithm to round_robin; " +
		`correct http port 8080 \(proxy_protocol becomes false\)`
	f.requireChange(publish.Update, steps)
	want[0].Proxyprotocol = false
	want[0].HTTP.StickySessions = false
	want[0].HealthCheck.Timeout = desired.DefaultProbeTimeout
	assert.Equal(t, want, f.atHetzner().Services)
}
