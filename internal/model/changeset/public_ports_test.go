package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func TestPublicPortsAreShownWhenTheyChange(t *testing.T) {
	const source = `hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 22}, {port: 80}]}
pools: {web: {count: 2, type: cx23, image: debian-12, tasks: [os]}}
services: {site: {instances: {pool: web}, port: 80, load_balancer: {provider: hetzner, port: 443}}}`
	const (
		web      = "web-1, web-2: tcp 22 from anywhere; tcp 80 from anywhere"
		balancer = "load balancer shop-site: tcp 443 from anywhere; no firewall covers a load balancer"
	)
	withForeignFirewall := func(in *Input) {
		rule := desired.HetznerFirewallRule{Protocol: "udp", FromPort: 53, ToPort: 53, Peers: desired.Anywhere()}
		in.Project.Firewalls = append(in.Project.Firewalls, inventory.Firewall{
			Resource:        inventory.Resource{ID: 999, Name: "theirs"},
			Rules:           []desired.HetznerFirewallRule{rule},
			SelectedServers: []int64{1},
		})
	}
	withMissingBalancer := func(in *Input) {
		in.Publication.Changes = []publish.Change{{Action: publish.Create, Kind: publish.KindBalancer, Name: "shop-site"}}
	}
	noFirewall := []string{"[{port: 22}, {port: 80}]", "none"}

	for _, c := range []struct {
		name  string
		isNew bool
		edits []string
		given option
		want  []string
	}{
		{name: "a new cluster", isNew: true, want: []string{web, balancer}},
		{name: "no change"},
		{name: "a larger pool", edits: []string{"count: 2", "count: 3"}},
		{name: "a smaller pool", edits: []string{"count: 2", "count: 1"}},
		{name: "a replacement", given: replacing("web-1")},
		{name: "rules in another order", edits: []string{"22}, {port: 80", "80}, {port: 22"}},
		{name: "a rule for private addresses", edits: []string{"22}", "22}, {port: 81, from: [10.0.0.0/8]}"}},
		{
			name:  "a narrower rule reaches servers that are not selected",
			edits: []string{"22}", "22, from: [192.0.2.0/24]}"},
			given: selecting("web-1"),
			want:  []string{"web-1, web-2: tcp 22 from 192.0.2.0/24; tcp 80 from anywhere", balancer},
		},
		{name: "no firewall", edits: noFirewall, want: []string{"web-1, web-2: " + portsWithoutFirewall, balancer}},
		{
			name:  "someone else's firewall counts",
			edits: noFirewall,
			given: withForeignFirewall,
			want:  []string{"web-1: udp 53 from anywhere", "web-2: " + portsWithoutFirewall, balancer},
		},
		{name: "a private balancer", edits: []string{"port: 443", "port: 443, public: false"}, want: []string{web}},
		{name: "a balancer that the last apply did not create", given: withMissingBalancer, want: []string{web, balancer}},
		{
			name:  "the last port is closed",
			edits: []string{"22}, {port: 80", "22, from: [10.0.0.0/8]", "port: 443", "port: 443, public: false"},
			want:  []string{"nothing at Hetzner"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := source
			if c.isNew {
				before = ""
			}
			in := newInput(t, before, edited(source, c.edits...))
			if c.given != nil {
				c.given(&in)
			}

			result := Compute(in)

			require.NoError(t, result.Err())
			assert.Equal(t, c.want, result.PublicPorts)
		})
	}
}

func TestOfExistingHostsOnlyNewNodesAreShown(t *testing.T) {
	const source = `servers:
  a: {address: 127.0.0.2, role: control-plane, tasks: [{name: kubeadm, uses: os}]}
  b: {address: 127.0.0.3, tasks: [os]}
kubernetes: {version: 1.36.8, api: "api.example.com:6443"}`

	assert.Equal(t, []string{"a: " + portsOfExistingNode}, Compute(newInput(t, "", source)).PublicPorts)
	assert.Empty(t, Compute(newInput(t, source, source)).PublicPorts)
}
