package changeset

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

const (
	networkSetting = ", network: {range: 10.0.0.0/16, subnets: {main: 10.0.0.0/24}}"
	networkSpec    = "hetzner: {location: fsn1" + networkSetting + `}
servers: {a: {type: cx23, image: debian-12, tasks: [os]}}`

	natSpec = `hetzner: {location: fsn1, network: {range: 10.0.0.0/16, nat: edge}}
servers:
  edge: {type: cx23, image: debian-12, tasks: [os]}
  db: {type: cx23, image: debian-12, public_ip: false, tasks: [os]}`

	networkName = "network shop-" + desired.NetworkName
)

func TestCreatingAndChangingTheNetwork(t *testing.T) {
	secondSubnet := []string{"10.0.0.0/24", "10.0.0.0/24, spare: 10.0.1.0/24"}
	runCases(t, networkSpec, []testCase{
		{name: "no difference"},
		{
			name:    "a new cluster",
			isNew:   true,
			changes: []string{"create " + networkName + ": 10.0.0.0/16; subnets: 10.0.0.0/24", created("a")},
			steps:   []string{"ensure " + networkName},
			check: func(t *testing.T, result Result) {
				assert.Equal(t, "eu", result.Work.Setup[0].Zone)
				assert.False(t, result.Work.Servers["a"].Create.AttachNetworkLater)
			},
		},
		{
			name:   "a network for running servers",
			before: oneServerSpec,
			edits:  []string{"fsn1", "fsn1" + networkSetting},
			changes: []string{
				"create " + networkName + ": 10.0.0.0/16; subnets: 10.0.0.0/24",
				"change server shop-a: join the network",
			},
			steps: []string{"ensure " + networkName},
		},
		{
			name:    "a wider range",
			edits:   []string{"/16", "/8"},
			changes: []string{"change " + networkName + ": extend from 10.0.0.0/16 to 10.0.0.0/8"},
			steps:   []string{"ensure " + networkName},
		},
		{name: "a narrower range", edits: []string{"/16", "/20"}, refusal: "Hetzner can only extend it"},
		{
			name:    "a second subnet",
			edits:   secondSubnet,
			given:   []option{replacing("a")},
			changes: []string{"change " + networkName + ": add subnet 10.0.1.0/24", replaced("a")},
			steps:   []string{"ensure " + networkName},
			check:   func(t *testing.T, result Result) { assert.True(t, result.Work.Servers["a"].Create.AttachNetworkLater) },
		},
		{
			name:    "an empty subnet that has left the spec",
			before:  edited(networkSpec, secondSubnet...),
			edits:   []string{", spare: 10.0.1.0/24", ""},
			changes: []string{"change " + networkName + ": remove subnet 10.0.1.0/24"},
			steps:   []string{"unapply " + networkName, "ensure " + networkName},
		},
		{
			name:    "a subnet in use that has left the spec",
			edits:   []string{"10.0.0.0/24", "10.0.1.0/24"},
			changes: []string{"change " + networkName + ": add subnet 10.0.1.0/24"},
			steps:   []string{"ensure " + networkName},
			warning: "stays while it holds shop-a",
		},
		{
			name:   "a subnet that has left the spec, and holds only a load balancer",
			before: edited(networkSpec, secondSubnet...),
			edits:  []string{", spare: 10.0.1.0/24", ""},
			given: []option{func(in *Input) {
				in.Project.LoadBalancers = []inventory.LoadBalancer{{
					Resource: ownResource(7, "web"),
					Networks: []inventory.Attachment{{Network: networkID, IP: netip.MustParseAddr("10.0.1.2")}},
				}}
			}},
			warning: "stays while it holds load balancer shop-web",
		},
		{
			name:    "an overlapping subnet",
			edits:   []string{"10.0.0.0/24", "10.0.0.0/23"},
			refusal: "overlaps one that is in use",
		},
		{
			name: "a subnet that others have added",
			given: []option{func(in *Input) {
				network := &in.Project.Networks[0]
				network.Subnets = append(network.Subnets, netip.MustParsePrefix("10.0.9.0/24"))
			}},
		},
		{
			name:    "renamed by hand",
			given:   []option{func(in *Input) { in.Project.Networks[0].Name = "by-hand" }},
			changes: []string{"change " + networkName + ": rename from by-hand"},
			steps:   []string{"ensure " + networkName},
		},
		{
			name:    "another cluster's network of the same name",
			given:   []option{func(in *Input) { in.Project.Networks[0].Labels = otherClusterLabels() }},
			refusal: "belongs to cluster blog",
		},
	})
}

func TestAServerWithNoPublicAddressIsAttachedBeforeItStarts(t *testing.T) {
	work := Compute(newInput(t, "", natSpec)).Work.Servers

	assert.True(t, work["db"].Create.AttachNetworkLater)
	assert.False(t, work["edge"].Create.AttachNetworkLater)
}

func TestServersMustFitTheNetwork(t *testing.T) {
	addServers := func(settings string) []string {
		return []string{"servers:", "pools: {more: {type: cx23, image: debian-12, " + settings + "}}\nservers:"}
	}
	runCases(t, networkSpec, []testCase{
		{name: "another zone", edits: addServers("count: 1, location: ash"), refusal: "outside the network's zone"},
		{
			name:    "a full subnet",
			before:  edited(networkSpec, "/24", "/29"),
			edits:   addServers("count: 5"),
			refusal: "subnet 10.0.0.0/29 is full: it has room for 4 more, and 5 would join",
		},
		{
			name:    "a full network",
			edits:   addServers("count: 1"),
			given:   []option{func(in *Input) { in.Project.Networks[0].Servers = make([]int64, 100) }},
			refusal: "the network would hold 101 servers",
		},
	})
}

func TestRemovingTheNetwork(t *testing.T) {
	dropNetwork := []string{networkSetting, ""}
	const leaves = "change server shop-a: leave the network"
	runCases(t, networkSpec, []testCase{
		{
			name:    "after its servers have left",
			edits:   dropNetwork,
			changes: []string{leaves, "delete " + networkName + ": 10.0.0.0/16"},
			steps:   []string{"delete " + networkName},
		},
		{name: "with a server outside the filter", edits: dropNetwork, given: []option{selecting()}},
		{
			name:    "with a server that has no public address",
			edits:   dropNetwork,
			given:   []option{func(in *Input) { in.Project.Servers[0].IPv4 = "" }},
			refusal: "cannot leave the network",
		},
		{
			name:  "with someone else's server",
			edits: dropNetwork,
			given: []option{withForeignServer, func(in *Input) {
				in.Project.Networks[0].Servers = []int64{1, foreignServerID}
			}},
			changes: []string{leaves},
			warning: "still used by server theirs (ID 900)",
		},
		{
			name:  "with someone else's load balancer",
			edits: dropNetwork,
			given: []option{func(in *Input) {
				in.Project.LoadBalancers = []inventory.LoadBalancer{{Resource: inventory.Resource{ID: 7, Name: "ingress"}}}
				in.Project.Networks[0].LoadBalancers = []int64{7}
			}},
			changes: []string{leaves},
			warning: "still used by load balancer ingress (ID 7)",
		},
	})
}

func TestTheDefaultRoute(t *testing.T) {
	const routes = "route to the internet through edge"
	deleteRoute := func(in *Input) { in.Project.Networks[0].DefaultRoute = netip.Addr{} }
	withoutNAT := func(in *Input) { in.Desired.Hetzner.Network.NAT = "" }
	runCases(t, natSpec, []testCase{
		{
			name: "no difference",
			check: func(t *testing.T, result Result) {
				assert.Equal(t, "10.0.0.0/16", result.Work.Servers["edge"].NATRange)
				assert.Equal(t, "edge", result.Work.Servers["db"].NATServer)
				assert.Equal(t, "10.0.0.1", result.Work.Servers["db"].Gateway)
			},
		},
		{name: "deleted by hand", given: []option{deleteRoute}, changes: []string{"change " + networkName + ": " + routes}},
		{name: "with the NAT server outside the filter", given: []option{deleteRoute, selecting("db")}},
		{
			name:    "shown with the network's other changes",
			given:   []option{deleteRoute, func(in *Input) { in.Project.Networks[0].Name = "by-hand" }},
			changes: []string{"change " + networkName + ": rename from by-hand; " + routes},
			steps:   []string{"ensure " + networkName},
		},
		{
			name:    "no longer wanted",
			given:   []option{withoutNAT},
			changes: []string{"change " + networkName + ": remove the default route"},
			steps:   []string{"route " + networkName},
		},
		{name: "added by others", given: []option{withoutNAT, func(in *Input) { in.State.Resources = nil }}},
		{
			name:    "a new private server",
			given:   []option{deletedByHand(2), func(in *Input) { in.Records[1] = ServerRecord{} }},
			changes: []string{created("db") + ", no public address"},
		},
	})
}
