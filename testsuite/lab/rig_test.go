//go:build lab

package lab_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/lab"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestMain(m *testing.M) { lab.Main(m) }

// rig is a lab with a private network and a client for its API.
type rig struct {
	*lab.Lab
	t       *testing.T
	api     *hcloud.Client
	network *hcloud.Network
}

func newRig(t *testing.T) *rig {
	r := &rig{Lab: lab.Start(t), t: t}
	r.api = hcloud.NewClient(hcloud.WithEndpoint(r.Endpoint), hcloud.WithToken("lab"), hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(100 * time.Millisecond)}))
	whole, subnet := prefix(t, "10.0.0.0/16"), prefix(t, "10.0.0.0/24")
	var err error
	r.network, _, err = r.api.Network.Create(t.Context(), hcloud.NetworkCreateOpts{
		Name: "private", IPRange: whole, Subnets: []hcloud.NetworkSubnet{{Type: "cloud", IPRange: subnet, NetworkZone: "eu-central"}},
	})
	require.NoError(t, err)
	return r
}

func prefix(t *testing.T, text string) *net.IPNet {
	_, parsed, err := net.ParseCIDR(text)
	require.NoError(t, err)
	return parsed
}

func (r *rig) finish(action *hcloud.Action, _ *hcloud.Response, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
	require.NoError(r.t, r.api.Action.WaitFor(r.t.Context(), action))
}

// create returns a server that has booted.
func (r *rig) create(opts hcloud.ServerCreateOpts) *hcloud.Server {
	r.t.Helper()
	opts.ServerType, opts.Image, opts.Networks = &hcloud.ServerType{Name: "cx23"}, &hcloud.Image{Name: "debian-12"}, []*hcloud.Network{r.network}
	created, _, err := r.api.Server.Create(r.t.Context(), opts)
	require.NoError(r.t, err)
	require.NoError(r.t, r.api.Action.WaitFor(r.t.Context(), append(created.NextActions, created.Action)...))
	r.awaitBoot(opts.Name)
	server, _, err := r.api.Server.GetByID(r.t.Context(), created.Server.ID)
	require.NoError(r.t, err)
	return server
}

func (r *rig) awaitBoot(server string) {
	r.t.Helper()
	r.await(server, "systemctl is-system-running")
}

// balance makes a load balancer for the servers that have the label "target", and returns its public and private address.
func (r *rig) balance(port int) (public, private string) {
	r.t.Helper()
	created, _, err := r.api.LoadBalancer.Create(r.t.Context(), hcloud.LoadBalancerCreateOpts{
		Name: "balancer", LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"}, Location: &hcloud.Location{Name: "nbg1"}, Network: r.network,
		Services: []hcloud.LoadBalancerCreateOptsService{{Protocol: "tcp", ListenPort: &port, DestinationPort: &port}},
		Targets: []hcloud.LoadBalancerCreateOptsTarget{{
			Type: "label_selector", LabelSelector: hcloud.LoadBalancerCreateOptsTargetLabelSelector{Selector: "target"}, UsePrivateIP: new(true),
		}},
	})
	r.finish(created.Action, nil, err)
	balancer, _, err := r.api.LoadBalancer.GetByID(r.t.Context(), created.LoadBalancer.ID)
	require.NoError(r.t, err)
	return fmt.Sprintf("%s:%d", balancer.PublicNet.IPv4.IP, port), fmt.Sprintf("%s:%d", balancer.PrivateNet[0].IP, port)
}

func (r *rig) on(server, script string) string {
	r.t.Helper()
	said, err := r.Run(r.t.Context(), server, script)
	require.NoError(r.t, err, said)
	return said
}

// await repeats a script until it succeeds, and returns what it said then.
func (r *rig) await(server, script string) (said string) {
	r.t.Helper()
	peer.Await(r.t, script+" on "+server, func() bool {
		var err error
		said, err = r.Run(r.t.Context(), server, script)
		if err != nil {
			time.Sleep(500 * time.Millisecond)
		}
		return err == nil
	})
	return said
}
