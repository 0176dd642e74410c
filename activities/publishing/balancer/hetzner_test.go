package balancer

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// sshPort is the one port on which the simulated servers answer, so a TCP check of it passes.
const sshPort = 2222

// newHetznerFixture asks for a load balancer in front of the server a. The server b is excluded.
func newHetznerFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.request.Health = desired.Health{Type: desired.HealthTCP}
	f.request.Balancer = desired.Balancer{
		Provider:  desired.ProviderHetzner,
		Name:      "web",
		Port:      8080,
		Protocol:  desired.TCP,
		Algorithm: "round_robin",
		Hetzner:   desired.HetznerBalancer{Type: "lb11", BackendPort: sshPort},
	}
	for _, name := range []string{"a", "b"} {
		server := f.env.CreateServer(name)
		f.request.Members = append(f.request.Members, publish.Member{
			Server:     name,
			ID:         server.ID,
			Address:    server.PublicNet.IPv4.IP.String(),
			Membership: publish.Included,
		})
	}
	f.request.Members[1].Membership = publish.Excluded
	return f
}

// atHetzner returns the load balancer named web, or nil.
func (f *fixture) atHetzner() *hcloud.LoadBalancer {
	lb, _, err := f.env.API.LoadBalancer.GetByName(f.t.Context(), "web")
	require.NoError(f.t, err)
	return lb
}

func (f *fixture) createByHand(labels map[string]string) {
	result, response, err := f.env.API.LoadBalancer.Create(f.t.Context(), hcloud.LoadBalancerCreateOpts{
		Name:             "web",
		LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		Location:         &hcloud.Location{Name: "fsn1"},
		Labels:           labels,
	})
	f.env.Await(result.Action, response, err)
}

func (f *fixture) deleteByHand() {
	result, response, err := f.env.API.LoadBalancer.DeleteWithResult(f.t.Context(), f.atHetzner())
	f.env.Await(result.Action, response, err)
}

func TestAHetznerBalancerIsCreatedWhereItsInstancesAre(t *testing.T) {
	f := newHetznerFixture(t)
	outcome := f.requireChange(publish.Create, `lb11; listen on tcp port 8080; add a \(server \d+\)`)

	lb := f.atHetzner()
	assert.Equal(t, "nbg1", lb.Location.Name)
	assert.True(t, activitytest.Owner().Owns(lb.Labels))
	assert.Equal(t, lb.PublicNet.IPv4.IP.String(), outcome.Addresses[0])
	assert.Equal(t, []string{"a"}, outcome.Servers)
	assert.Positive(t, outcome.Changes[0].Monthly)

	f.request.Delete = true
	deleted := f.requireChange(publish.Delete, outcome.Addresses[0]+".*")
	assert.Equal(t, lb.ID, deleted.Changes[0].ID)
	assert.Equal(t, -outcome.Changes[0].Monthly, deleted.Changes[0].Monthly)
	assert.Nil(t, f.atHetzner())
}

func TestChangesToAHetznerBalancer(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		change     func(*fixture)
		wantDetail string
	}{
		"another port": {
			func(f *fixture) { f.request.Balancer.Port = 8081 },
			"listen on tcp port 8081; stop listening on tcp port 8080",
		},
		"another protocol": {func(f *fixture) { f.request.Balancer.Protocol = desired.HTTP }, "correct http port 8080"},
		"another health check": {
			func(f *fixture) {
				f.request.Health = desired.Health{Type: desired.HealthHTTP, Path: "/up", Statuses: []int{204}}
			},
			"correct tcp port 8080",
		},
		"another type": {func(f *fixture) { f.request.Balancer.Hetzner.Type = "lb21" }, "change its type to lb21"},
		"another algorithm": {
			func(f *fixture) { f.request.Balancer.Algorithm = "least_connections" },
			"change its algorithm",
		},
		"another name":      {func(f *fixture) { f.request.Balancer.Name = "shop" }, "restore its name and labels"},
		"a recovered state": {func(f *fixture) { f.request.Owner.Epoch = 2 }, "restore its name and labels"},
		"a target added by hand": {
			func(f *fixture) {
				options := hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "role=none"}
				f.env.Await(f.env.API.LoadBalancer.AddLabelSelectorTarget(f.t.Context(), f.atHetzner(), options))
			},
			"remove selector role=none",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newHetznerFixture(t)
			id := f.reconcile().ID
			test.change(f)

			assert.Equal(t, id, f.requireChange(publish.Update, test.wantDetail).ID)
		})
	}
}

func TestANewHetznerTargetIsCheckedBeforeTheOldOneIsRemoved(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.request.Members[0].Membership = publish.Excluded
	f.request.Members[1].Membership = publish.Included
	seen := len(f.env.Cloud.Requests())
	outcome := f.reconcile()

	var calls []string
	for _, request := range f.env.Cloud.Requests()[seen:] {
		if strings.Contains(request, "/load_balancers/") {
			calls = append(calls, strings.Replace(request, "/load_balancers/"+outcome.ID, "", 1))
		}
	}
	want := []string{"GET ", "POST /actions/add_target", "GET ", "POST /actions/remove_target", "GET "}
	assert.Equal(t, want, slices.Compact(calls))
	assert.Equal(t, []string{"b"}, outcome.Servers)
}

func TestAHetznerTargetThatFailsItsCheckIsReported(t *testing.T) {
	f := newHetznerFixture(t)
	f.env.Cloud.Machine("a").PowerOff()

	assert.Equal(t, []string{"a"}, f.reconcile().FailingChecks)
}

func TestPrivateTargetsNeedTheClustersNetwork(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.request.Balancer.Hetzner.Private = true
	_, err := f.try()
	require.ErrorContains(t, err, "the cluster's network is not in its project")

	_, ipRange, err := net.ParseCIDR("10.0.0.0/16")
	require.NoError(t, err)
	subnet := hcloud.NetworkSubnet{Type: "cloud", IPRange: ipRange, NetworkZone: hcloud.NetworkZoneEUCentral}
	network, _, err := f.env.API.Network.Create(t.Context(), hcloud.NetworkCreateOpts{
		Name:    "shop",
		IPRange: ipRange,
		Subnets: []hcloud.NetworkSubnet{subnet},
		Labels:  activitytest.Owner().Labels(nil, nil, nil),
	})
	require.NoError(t, err)
	server := &hcloud.Server{ID: f.request.Members[0].ID}
	f.env.Await(f.env.API.Server.AttachToNetwork(t.Context(), server, hcloud.ServerAttachToNetworkOpts{Network: network}))

	f.requireChange(publish.Update, `attach it to the network; replace a \(server \d+\)`)
	assert.True(t, f.atHetzner().Targets[0].UsePrivateIP)
}

func TestAnExistingHostIsFoundByItsAddressWithATokenOfItsOwn(t *testing.T) {
	f := newHetznerFixture(t)
	f.request.Balancer.Hetzner.Token = "lb"
	serverID := f.request.Members[0].ID
	f.request.Members[0].ID = 0

	assert.Equal(t, []string{"a"}, f.reconcile().Servers)
	assert.Equal(t, serverID, f.atHetzner().Targets[0].Server.Server.ID)
}

func TestWhatHetznerCannotDoIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		change func(*publish.BalancerRequest)
		want   string
	}{
		"an unknown type": {
			func(r *publish.BalancerRequest) { r.Balancer.Hetzner.Type = "lb12" },
			`Hetzner has no load_balancer.type "lb12"`,
		},
		"an unknown location": {
			func(r *publish.BalancerRequest) { r.Balancer.Hetzner.Location = "moon" },
			`Hetzner has no lb11 in location "moon"`,
		},
		"too many instances": {
			func(r *publish.BalancerRequest) { r.Members = slices.Repeat(r.Members, 13) },
			"type lb11 takes 25 targets, and there are 26 instances",
		},
		"a missing certificate": {
			func(r *publish.BalancerRequest) {
				r.Balancer.Protocol = desired.TerminatedHTTPS
				r.Balancer.Certificate = "shop"
			},
			`the project has no certificate "shop"`,
		},
		"a host outside the project": {
			func(r *publish.BalancerRequest) {
				r.Balancer.Hetzner.Token = "lb"
				r.Members[0] = publish.Member{Server: "c", Address: "192.0.2.1", Membership: publish.Included}
			},
			"c (192.0.2.1) is no server in the project",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newHetznerFixture(t)
			test.change(&f.request)
			outcome, err := f.try()

			require.ErrorContains(t, err, test.want)
			assert.True(t, outcome.Unsupported)
			assert.Nil(t, f.atHetzner())
		})
	}
}

func TestAHetznerBalancerInTheWrongLocationIsStillKeptUpToDate(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.request.Balancer.Hetzner.Location = "fsn1"
	f.request.Balancer.Hetzner.LocationPinned = true
	f.request.Members[1].Membership = publish.Included
	outcome, err := f.try()

	require.ErrorContains(t, err, "it is in nbg1, and Hetzner cannot move it to fsn1")
	assert.Equal(t, []string{"a", "b"}, outcome.Servers)
}

func TestAHetznerBalancerOfSomeoneElseIsLeftAlone(t *testing.T) {
	f := newHetznerFixture(t)
	f.createByHand(nil)
	outcome, err := f.try()
	require.ErrorContains(t, err, "Slipway did not make it")
	assert.False(t, outcome.Found || outcome.MayHaveWritten)

	f.request.Delete = true
	assert.Equal(t, publish.Forget, f.reconcile().Changes[0].Action)
	assert.Empty(t, f.atHetzner().Services)
}

func TestADeletionSparesTheReplacementThatHasTheSameName(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.deleteByHand()
	f.createByHand(activitytest.Owner().Labels(nil, nil, nil))
	f.request.Delete = true

	assert.Empty(t, f.reconcile().Changes)
	assert.NotNil(t, f.atHetzner())
}

func TestTheTokenOfAnotherProjectDoesNotProveADeletion(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.request.Delete = true
	f.request.Credentials = f.env.StoreCredentials("revoked", nil)
	f.request.NewestCredentials = f.env.StoreCredentials(activitytest.OtherToken, nil)
	_, err := f.try()

	require.ErrorContains(t, err, "the newest credentials do not see it")
}

func TestACreatedBalancerIsReportedEvenIfALaterStepFails(t *testing.T) {
	f := newHetznerFixture(t)
	f.env.Cloud.Inject(hcloudsim.Fault{Request: "POST /load_balancers/*/actions/add_target", Code: "server_error"})
	outcome, err := f.try()

	assert.Equal(t, failure.Unreachable, failure.KindOf(err))
	assert.NotEmpty(t, outcome.ID)
	require.Len(t, outcome.Changes, 1)
	assert.Equal(t, publish.Create, outcome.Changes[0].Action)
	assert.Equal(t, "lb11", outcome.Changes[0].Detail)
}

func TestABalancerThatIsDeletedDuringAChangeIsNotReportedAsChanged(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.request.Balancer.Algorithm = "least_connections"
	f.env.Cloud.Inject(hcloudsim.Fault{Request: "GET /load_balancers/*", Skip: 1, Code: "not_found"})
	outcome, err := f.try()

	assert.Equal(t, failure.NotReady, failure.KindOf(err))
	assert.Empty(t, outcome.Changes)
}
