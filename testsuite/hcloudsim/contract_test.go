package hcloudsim

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// needContract skips the test without the OpenAPI file, even in CI. The file is Hetzner's, and cannot be kept here.
func needContract(t *testing.T) {
	if os.Getenv(ContractVariable) == "" {
		t.Skip(ContractVariable + " does not name Hetzner's OpenAPI file")
	}
}

func TestEveryEndpointKeepsTheContract(t *testing.T) {
	needContract(t)
	unvisited := New(Options{}).api()
	delete(unvisited, "/v1/")
	delete(unvisited, "GET /v1/datacenters") // Hetzner has removed this endpoint, so it only returns an error.
	scenarios := []func(fixture){
		exerciseServers, exerciseSnapshots, exerciseVolumes, exerciseFloatingIPs,
		exerciseNetworks, exerciseFirewalls, exerciseBalancers, exerciseZones,
	}
	for _, scenario := range scenarios {
		r := newFixture(t, Options{HealthInterval: 20 * time.Millisecond})
		require.NotNil(t, r.cloud.options.Contract, r.cloud.Violations())
		scenario(r)
		assert.Empty(t, r.cloud.Violations())
		for _, call := range r.cloud.Requests() {
			method, path, _ := strings.Cut(call, " ")
			_, pattern := r.cloud.routes.Handler(httptest.NewRequestWithContext(t.Context(), method, "/v1"+path, nil))
			delete(unvisited, pattern)
		}
	}
	assert.Empty(t, unvisited)
}

func TestViolationsAreCaught(t *testing.T) {
	needContract(t)
	for _, c := range []struct{ call, body, want string }{
		{"GET /servers?status=running&status=off&per_page=50", "", ""},
		{"PATCH /servers", "", "no such operation"},
		{"GET /servers?colour=red", "", "parameter colour"},
		{"GET /servers?status=asleep", "", "parameter status"},
		{"GET /servers?page=first", "", "parameter page"},
		{"GET /servers/web", "", "parameter id"},
		{"GET /actions", "", "parameter id: it is required"},
		{"POST /networks", `{"name": "n"}`, "missing property 'ip_range'"},
		{"POST /placement_groups", `{"name": "g", "type": "cluster"}`, "request: jsonschema"},
		{"DELETE /networks/1", "{}", "there should be no body"},
		{"GET /server_types?name=cx33", "", "reply 200"},
	} {
		cloud := New(Options{})
		cloud.serverType("cx33").Architecture = "sparc"
		method, path, _ := strings.Cut(c.call, " ")
		request := httptest.NewRequestWithContext(t.Context(), method, "/v1"+path, strings.NewReader(c.body))
		request.Header = http.Header{"Authorization": {"Bearer any"}, "Content-Type": {"application/json"}}
		cloud.ServeHTTP(httptest.NewRecorder(), request)
		if c.want == "" {
			assert.Empty(t, cloud.Violations())
			assert.Equal(t, []string{"GET /servers: reply 204: there is no such status"},
				cloud.options.Contract.check(request, nil, noContent()))
		} else if assert.Len(t, cloud.Violations(), 1, c.call) {
			assert.Contains(t, cloud.Violations()[0], c.want)
		}
	}
}

func TestContractMustBeOpenAPI(t *testing.T) {
	path := t.TempDir() + "/file"
	_, err := LoadContract(path)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile(path, []byte("{}"), 0o600))
	_, err = LoadContract(path)
	require.ErrorContains(t, err, "no paths")
}

func TestHetznersCLIListsEverything(t *testing.T) {
	program := peer.Find(t, "hcloud")
	r := newFixture(t, Options{})
	_, public, err := simhost.NewKey()
	require.NoError(t, err)
	must(r.SSHKey.Create(r.ctx, hcloud.SSHKeyCreateOpts{Name: "my-ssh-key", PublicKey: public}))
	n := r.network("my-network")
	groupOptions := hcloud.PlacementGroupCreateOpts{Name: "my-placement-group", Type: "spread"}
	group := must(r.PlacementGroup.Create(r.ctx, groupOptions)).PlacementGroup
	firewall := must(r.Firewall.Create(r.ctx, hcloud.FirewallCreateOpts{Name: "my-firewall"})).Firewall
	r.server("private", privateOnly(n))
	s := r.server("my-server", func(o *hcloud.ServerCreateOpts) {
		o.Networks = []*hcloud.Network{n}
		o.PlacementGroup = group
		o.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *firewall}}
	})
	r.wait(must(r.Volume.Create(r.ctx, hcloud.VolumeCreateOpts{Name: "my-volume", Size: 10, Server: s})).NextActions...)
	ipOptions := hcloud.FloatingIPCreateOpts{Name: new("my-floating-ip"), Type: "ipv4", Server: s}
	r.wait(must(r.FloatingIP.Create(r.ctx, ipOptions)).Action)
	imageOptions := &hcloud.ServerCreateImageOpts{Type: "snapshot", Description: new("my-image")}
	r.wait(must(r.Server.CreateImage(r.ctx, s, imageOptions)).Action)
	must(r.LoadBalancer.Update(r.ctx, r.balancer(), hcloud.LoadBalancerUpdateOpts{Name: "my-load-balancer"}))

	api := httptest.NewServer(r.cloud)
	defer api.Close()
	const kinds = "server network firewall volume floating-ip placement-group image ssh-key load-balancer"
	for kind := range strings.FieldsSeq(kinds) {
		list := exec.CommandContext(r.ctx, program, kind, "list")
		list.Env = []string{"HOME=" + t.TempDir(), "HCLOUD_TOKEN=any", "HCLOUD_ENDPOINT=" + api.URL + "/v1"}
		output, err := list.CombinedOutput()
		assert.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "my-"+kind)
	}
}
