package changeset

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/spec"
)

const web = "hetzner: {location: fsn1}\npools: {web: {count: 2, type: cx23, image: debian-12, tasks: [os]}}"

func planOf(t *testing.T, source string) *desired.Cluster {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "tasks/os"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tasks/os/install.sh"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "c.yaml"), []byte("name: shop\nssh: {port: 22}\n"+source), 0o600))
	s, err := spec.Load(spec.Options{}, filepath.Join(dir, "c.yaml"))
	require.NoError(t, err)
	return &s.Desired
}

func owner() ownership.Owner { return ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1} }

func own(id int64, name string) inventory.Resource {
	return inventory.Resource{ID: id, Name: "shop-" + name, Labels: owner().Labels(nil, nil, nil)}
}

// applying returns the input for going from one spec, whose servers run with the IDs 1, 2 and so on, to another.
func applying(t *testing.T, before, after string) Input {
	t.Helper()
	in := Input{Operation: cluster.Apply, WholeCluster: true, State: cluster.State{Owner: owner()}, Applied: planOf(t, before), Desired: planOf(t, after)}
	in.Project = &inventory.Inventory{
		Catalogue: inventory.Catalogue{Zones: map[string]string{"fsn1": "eu", "nbg1": "eu", "ash": "us"}},
		Images:    []inventory.Image{{Resource: inventory.Resource{Name: "debian-12"}, Architecture: "x86", Available: true}},
		SSHKeys:   []inventory.SSHKey{{Resource: inventory.Resource{ID: 99, Name: "borrowed"}, Fingerprint: hostkey.Key("").LegacyFingerprint()}},
	}
	for name, disk := range map[string]int{"cx13": 20, "cx23": 40, "cx33": 80, "cax11": 40} {
		offer := inventory.ServerType{Resource: inventory.Resource{Name: name}, Architecture: "x86", Disk: disk, Locations: []string{"fsn1", "nbg1", "ash"}}
		if name == "cax11" {
			offer.Architecture = "arm"
		}
		in.Project.Types = append(in.Project.Types, offer)
	}
	known := map[string]ServerRecord{}
	for i, server := range in.Applied.Servers {
		machine := inventory.Server{Resource: own(int64(i+1), server.Name), Status: "running", Type: "cx23", Architecture: "x86", Disk: 40, Location: "fsn1", Image: "debian-12", IPv4: "192.0.2.1", Price: 1}
		task := in.Applied.Tasks[0]
		entries := []ledger.Entry{{Task: task.Name, State: ledger.Completed, Version: ledger.Version{Content: task.Content}}}
		known[server.Name] = ServerRecord{Host: server.Host, ProviderID: machine.ID, HetznerName: machine.Name, Ledger: ledger.Ledger{Entries: entries}}
		in.Project.Servers = append(in.Project.Servers, machine)
	}
	var err error
	in.State.Roster, _, err = in.State.NextRoster(in.Applied)
	require.NoError(t, err)
	in.Roster, _, err = in.State.NextRoster(in.Desired)
	require.NoError(t, err)
	for i, member := range in.Roster {
		in.Selected.Add(i)
		in.Records = append(in.Records, known[member.Name])
	}
	return in
}

func all(Change) bool { return true }

func TestApply(t *testing.T) {
	for name, test := range map[string]struct {
		edits            []string
		world            func(*Input)
		changes          []string
		warning, refusal string
	}{
		"nothing":              {},
		"more":                 {edits: []string{"count: 2", "count: 3"}, changes: []string{"create server shop-web-3"}},
		"fewer":                {edits: []string{"count: 2", "count: 1"}, changes: []string{"delete server shop-web-2"}},
		"larger":               {edits: []string{"cx23", "cx33"}, changes: []string{"change server shop-web-1", "change server shop-web-2"}},
		"smaller disk":         {edits: []string{"cx23", "cx13"}, refusal: "smaller than its own 40 GB"},
		"another architecture": {edits: []string{"cx23", "cax11"}, refusal: "another architecture"},
		"mixed fallbacks":      {edits: []string{"count: 2", "count: 3, fallback_types: [cax11]"}, refusal: "fallback type cax11"},
		"no image for Arm":     {edits: []string{"pools: {", "pools: {arm: {count: 1, type: cax11, image: debian-12}, "}, refusal: "for arm servers"},
		"another location":     {edits: []string{"fsn1", "nbg1"}, changes: []string{"change settings shop"}, warning: "--replace web-1"},
		"two zones":            {edits: []string{"fsn1}", "fsn1, network: 10.0.0.0/16}", "pools: {", "servers: {far: {type: cx23, image: debian-12, location: ash}}\npools: {"}, refusal: "outside the network's zone"},
		"full subnet":          {edits: []string{"fsn1}", "fsn1, network: {range: 10.0.0.0/16, subnets: {a: 10.0.0.0/29}}}", "count: 2", "count: 9"}, refusal: "10.0.0.0/29"},
		"renamed pool": {
			edits: []string{"web: {count: 2", "app: {count: 1"}, warning: "renamed_from: web",
			changes: []string{"create server shop-app-1", "delete server shop-web-1", "delete server shop-web-2"},
		},
		"renamed task":       {edits: []string{"[os]", "[{name: system, uses: os}]"}, warning: "renamed_from: os"},
		"no SSH":             {edits: []string{"fsn1}", "fsn1, firewall: [{port: 443}]}"}, changes: []string{"create firewall shop-default"}, warning: "will lock the worker out"},
		"SSH from somewhere": {edits: []string{"fsn1}", "fsn1, firewall: [{port: 1-99, from: [192.0.2.0/24]}]}"}, changes: []string{"create firewall shop-default"}, warning: "may lock the worker out"},
		"SSH from anywhere":  {edits: []string{"fsn1}", "fsn1, firewall: [{port: 22}]}"}, changes: []string{"create firewall shop-default"}},
		"someone else's firewall": {
			edits: []string{"fsn1}", "fsn1, firewall: [{port: 22}]}"}, refusal: "is not this cluster's",
			world: func(in *Input) {
				in.Project.Firewalls = []inventory.Firewall{{Resource: inventory.Resource{ID: 7, Name: "shop-default"}}}
			},
		},
		"gone":                  {world: func(in *Input) { in.Project.Servers = in.Project.Servers[1:] }, changes: []string{"create server shop-web-1"}},
		"protected by hand":     {edits: []string{"count: 2", "count: 1"}, world: func(in *Input) { in.Project.Servers[1].Protected = true }, refusal: "protected at Hetzner"},
		"empty state":           {world: func(in *Input) { in.State.UID, in.Records = "new", make([]ServerRecord, 2) }, refusal: "slipway state recover"},
		"rerun of a known task": {world: func(in *Input) { in.Rerun = []string{"os"} }, refusal: "--rerun takes a task that is unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			in := applying(t, web, strings.NewReplacer(test.edits...).Replace(web))
			if test.world != nil {
				test.world(&in)
			}
			result := Compute(in)
			if test.refusal != "" {
				assert.ErrorContains(t, result.Err(), test.refusal)
				return
			}
			require.NoError(t, result.Err())
			assert.Equal(t, test.changes, result.DescribeChanges(all))
			// These specs have no firewall, which has tests of its own.
			warnings := slices.DeleteFunc(result.Warnings, func(w string) bool { return strings.HasPrefix(w, "no firewall guards") })
			assert.Contains(t, strings.Join(warnings, "\n"), test.warning)
			assert.Equal(t, test.warning == "", len(warnings) == 0, warnings)
		})
	}
}

func TestAServerThatStaysPublicKeepsItsFirewall(t *testing.T) {
	const public = "hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 22}]}\nservers: {a: {type: cx23, image: debian-12, tasks: [os]}}"
	in := applying(t, public, strings.Replace(public, "tasks:", "public_ip: false, ssh: {ip: private}, tasks:", 1))
	in.Project.Firewalls = []inventory.Firewall{{Resource: own(7, "default"), Servers: []int64{1}}}
	result := Compute(in)
	require.NoError(t, result.Err())
	assert.Empty(t, result.DescribeChanges(func(c Change) bool { return c.Kind == inventory.KindFirewall }))
}

func TestRenamedResourcesAreKnownByID(t *testing.T) {
	const source = "hetzner: {location: fsn1}\nfloating_ips: {front: {}}\nservers: {a: {type: cx23, image: debian-12, tasks: [os], volumes: [{name: d, size: 10}]}}"
	in := applying(t, source, source)
	volume := inventory.Volume{Resource: own(8, "old-d"), Size: 10, Location: "fsn1", Server: 1}
	volume.Labels[ownership.LabelServer] = "old"
	in.Project.Volumes, in.Records[0].Volumes = []inventory.Volume{volume}, []cluster.Resource{reference(inventory.KindVolume, volume.Resource)}
	in.Project.FloatingIPs = []inventory.FloatingIP{{Resource: own(7, "by-hand"), Type: "ipv4"}}
	in.State.Resources = cluster.Resources{{Kind: inventory.KindFloatingIP, Name: "shop-front", ID: 7}}
	result := Compute(in)
	assert.Equal(t, []string{"change volume shop-a-d", "change floating IP shop-front"}, result.DescribeChanges(all))
}

func TestAFoundServerHasOnlyItsOwnImagesTasks(t *testing.T) {
	in := applying(t, web, "images: {base: {type: cx23, image: debian-12}}\n"+strings.Replace(web, "debian-12", "base", 1))
	image := inventory.Image{Resource: own(9, ""), Architecture: "x86", Available: true}
	image.Name, image.Labels[ownership.LabelImage], image.Labels[ownership.LabelTaskPrefix+"os"] = "", "base", "c"
	in.Project.Images, in.Project.Servers[1].ImageID = append(in.Project.Images, image), 9
	in.Records[0].ProviderID, in.Records[1].ProviderID = 0, 0
	orders := Compute(in).Work.Servers
	assert.Empty(t, orders["web-1"].Create.BakedTasks)
	assert.Len(t, orders["web-2"].Create.BakedTasks, 1)
}

func TestShardsFillWithoutMovingAnyone(t *testing.T) {
	pool := func(count string) string {
		return strings.Replace(web, "count: 2", "placement_group: g, count: "+count, 1)
	}
	in := applying(t, pool("11"), pool("22"))
	// A server has left the first shard, so the eleventh is in the second, with the twelfth's place before it.
	in.Project.PlacementGroups = []inventory.PlacementGroup{
		{Resource: own(101, "g-1"), Servers: []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}}, {Resource: own(102, "g-2"), Servers: []int64{10, 11}},
	}
	for _, group := range in.Project.PlacementGroups {
		for _, id := range group.Servers {
			in.Project.Servers[id-1].PlacementGroup = group.ID
		}
	}
	result, added := Compute(in), map[string]int{}
	for _, orders := range result.Work.Servers {
		if orders.Create != nil {
			added[orders.Create.PlacementGroup.Name]++
		}
	}
	assert.Equal(t, map[string]int{"shop-g-1": 1, "shop-g-2": 8, "shop-g-3": 2}, added)
	assert.Empty(t, result.DescribeChanges(func(c Change) bool { return c.Action != Create }))
}

func TestApprovalGoesByID(t *testing.T) {
	in := applying(t, web, strings.Replace(web, "count: 2", "count: 1", 1))
	approved := Compute(in)
	assert.Empty(t, approved.Unapproved(&approved.ChangeSet))
	assert.Empty(t, approved.StaleReason(&approved.ChangeSet))
	assert.Equal(t, []string{"delete server shop-web-2"}, approved.Unapproved(&ChangeSet{}))

	in.Project.Servers[1].ID, in.Records[1].ProviderID = 50, 50
	later := Compute(in)
	assert.Equal(t, []string{"delete server shop-web-2"}, later.Unapproved(&approved.ChangeSet))
	assert.Contains(t, later.StaleReason(&approved.ChangeSet), "ID 50")

	in.Project.Servers = in.Project.Servers[:1]
	gone := Compute(in)
	assert.Empty(t, gone.Unapproved(&approved.ChangeSet), "less is no more")
}
