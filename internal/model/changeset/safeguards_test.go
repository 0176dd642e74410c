package changeset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

const production = `hetzner: {location: fsn1, firewall: [{port: 22}]}
floating_ips: {front: {protect: true}}
servers:
  db: {type: cx23, image: debian-12, protect: true, tasks: [os], volumes: [{name: data, size: 10, protect: true}]}
  nas: {address: nas.test, protect: true, tasks: [os]}`

// editingProduction returns the input for an edit of production, whose resources all exist.
func editingProduction(t *testing.T, edits ...string) Input {
	t.Helper()
	in := applying(t, production, strings.NewReplacer(edits...).Replace(production))
	protected := func(r inventory.Resource) inventory.Resource {
		r.Protected, r.Labels = true, owner().Labels(nil, nil, ownership.ProtectionLabels(true))
		return r
	}
	project := in.Project
	project.Servers = project.Servers[:1]
	project.Servers[0].Resource = protected(project.Servers[0].Resource)
	project.Firewalls = []inventory.Firewall{
		{Resource: own(7, "default"), Rules: in.Applied.Hetzner.Firewalls[0].Rules, Servers: []int64{1}},
	}
	project.Volumes = []inventory.Volume{{Resource: protected(own(8, "db-data")), Size: 10, Location: "fsn1", Server: 1}}
	project.Volumes[0].Labels[ownership.LabelServer] = "db"
	project.FloatingIPs = []inventory.FloatingIP{{Resource: protected(own(9, "front")), Type: "ipv4"}}
	for i := range in.Records {
		if in.Records[i].Host.Address != "" {
			in.Records[i].ProviderID, in.Records[i].Dir = 0, "/var/lib/slipway"
		}
	}
	return in
}

func TestLiftingASafeguardNeedsConsent(t *testing.T) {
	publishing := func(change publish.Change) func(*Input) {
		return func(in *Input) { in.Publication.Changes = []publish.Change{change} }
	}
	const dropped = "leave server shop-db without a firewall"
	noFirewall := []string{", firewall: [{port: 22}]", ""}
	for name, test := range map[string]struct {
		edits []string
		world func(*Input)
		loss  string
	}{
		"nothing":          {},
		"other rules":      {edits: []string{"{port: 22}", "{port: 22}, {port: 443}"}},
		"another firewall": {edits: []string{"type:", "firewall: [{port: 22}], type:"}},
		"no firewall":      {edits: noFirewall, loss: dropped},
		"firewall: none":   {edits: []string{"type:", "firewall: none, type:"}, loss: dropped},
		"no firewall for a server that is made again": {
			edits: noFirewall, loss: dropped,
			world: func(in *Input) { in.Project.Servers, in.Project.Firewalls[0].Servers = nil, nil },
		},
		"someone else's firewall stays": {edits: noFirewall, world: func(in *Input) {
			in.Project.Firewalls = append(in.Project.Firewalls, inventory.Firewall{SelectedServers: []int64{1}})
		}},
		"server": {edits: []string{"12, protect: true", "12"}, loss: "lift the protection of server shop-db"},
		"server that only the state protects": {
			edits: []string{"12, protect: true", "12"}, loss: "lift the protection of server shop-db",
			world: func(in *Input) { in.Project.Servers[0].Protected = false },
		},
		"existing host": {edits: []string{"test, protect: true", "test"}, loss: "lift the protection of host nas"},
		"volume":        {edits: []string{"10, protect: true", "10"}, loss: "lift the protection of volume shop-db-data"},
		"floating IP":   {edits: []string{"{protect: true}", "{}"}, loss: "lift the protection of floating IP shop-front"},
		"balancer": {
			world: publishing(publish.Change{Action: publish.Delete, Kind: publish.KindBalancer, Name: "shop-www"}),
			loss:  "delete load balancer shop-www",
		},
		"zone": {
			world: publishing(publish.Change{Action: publish.Delete, Kind: publish.KindZone, Name: "shop.test"}),
			loss:  "delete DNS zone shop.test",
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := editingProduction(t, test.edits...)
			if test.world != nil {
				test.world(&in)
			}
			result, harmless := Compute(in), Compute(editingProduction(t))
			require.NoError(t, result.Err())
			assert.Empty(t, result.Unapproved(&result.ChangeSet))
			if test.loss == "" {
				assert.NoError(t, result.CheckLosses())
				return
			}
			assert.Equal(t, []string{test.loss}, result.Losses())
			assert.ErrorContains(t, result.CheckLosses(), test.loss+"; add --allow-destroy")
			assert.Contains(t, result.Unapproved(&harmless.ChangeSet), test.loss)
		})
	}
}

func TestApprovingAChangeDoesNotApproveLiftingItsProtection(t *testing.T) {
	resized := Compute(editingProduction(t, "cx23", "cx33"))
	unprotected := Compute(editingProduction(t, "cx23", "cx33", "12, protect: true", "12"))
	assert.Equal(t, []string{"lift the protection of server shop-db"}, unprotected.Unapproved(&resized.ChangeSet))
}

func TestALikelyRenameComesFirst(t *testing.T) {
	for name, test := range map[string]struct {
		edits  []string
		former string
	}{
		"server":         {[]string{"db:", "pg:"}, "db"},
		"resized server": {[]string{"db:", "pg:", "cx23", "cx33"}, "db"},
		"volume":         {[]string{"name: data", "name: rows"}, "data"},
		"floating IP":    {[]string{"front:", "edge:"}, "front"},
	} {
		t.Run(name, func(t *testing.T) {
			result := Compute(editingProduction(t, test.edits...))
			require.ErrorContains(t, result.Err(), "protect: false")
			first, _, _ := strings.Cut(result.Err().Error(), "\n")
			assert.Contains(t, first, "give it renamed_from: "+test.former+",")
		})
	}
	result := Compute(applying(t, web, strings.Replace(web, "web:", "app:", 1)))
	assert.Regexp(t, "^pool app .* renamed_from: web, .*\n.*--allow-destroy", result.CheckLosses().Error())

	another := "api: {count: 1, type: cx23, image: debian-12, tasks: [os]}, web: {count: 1"
	assert.Empty(t, Compute(applying(t, web, strings.Replace(web, "web: {count: 2", another, 1))).LikelyRenames, "the pool has only shrunk")
}

func TestARenamedFloatingIPKeepsItsAddress(t *testing.T) {
	result := Compute(editingProduction(t, "front: {", "edge: {renamed_from: front, "))
	require.NoError(t, result.Err())
	assert.Equal(t, []Change{
		{Action: Update, Kind: inventory.KindFloatingIP, Name: "shop-edge", ID: 9, Details: []string{"rename from shop-front"}},
	}, result.Changes)
	assert.Empty(t, result.LikelyRenames)
}

func TestPublicServersWithoutAFirewallAreNamed(t *testing.T) {
	result := Compute(applying(t, web, strings.Replace(web, "count: 2", "count: 3", 1)))
	assert.Equal(t, []string{"web-1", "web-2", "web-3"}, result.NoFirewall)
	assert.Contains(t, result.Warnings[0], "web-1, web-2, web-3")
	assert.Empty(t, Compute(editingProduction(t)).NoFirewall)
}

func TestANodeIsMadeWithoutAFirewallOnlyOnPurpose(t *testing.T) {
	silent := strings.Replace(managed, ", firewall: none", "", 1)
	grown := func(spec string) string { return strings.Replace(spec, "count: 1", "count: 2", 1) }

	existing := Compute(applying(t, silent, silent))
	require.NoError(t, existing.Err())
	assert.Equal(t, []string{"cp-1", "cp-2", "w-1"}, existing.NoFirewall)

	refused := Compute(applying(t, silent, grown(silent)))
	assert.ErrorContains(t, refused.Err(), "pool w: a Kubernetes node with no firewall")

	for _, spec := range []string{managed, strings.Replace(managed, "none", "[{port: 22}]", 1)} {
		assert.Empty(t, Compute(applying(t, silent, grown(spec))).Refusals)
	}
	assert.Equal(t, planOf(t, silent).SpecDigest, planOf(t, managed).SpecDigest, "neither has a firewall")
}
