package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/kubetest"
)

func (r syncReport) providerStates() (states []string) {
	for _, server := range r.Servers {
		states = append(states, server.ProviderState)
	}
	return states
}

// writesSince skips the first count requests, and returns the writes among the rest.
func writesSince(cloud *hcloudsim.Cloud, count int) []string {
	return slices.DeleteFunc(cloud.Requests()[count:], isRead)
}

// causeDrift takes the rules off the firewall, and changes a label of the first server.
func causeDrift(t *testing.T, api *hcloud.Client) {
	t.Helper()
	firewalls, err := api.Firewall.All(t.Context())
	require.NoError(t, err)
	_, _, err = api.Firewall.SetRules(t.Context(), firewalls[0], hcloud.FirewallSetRulesOpts{
		Rules: firewalls[0].Rules[:1],
	})
	require.NoError(t, err)
	server := cloudServers(t, api)[0]
	labels := maps.Clone(server.Labels)
	labels["tier"] = "drifted"
	labels["theirs"] = "kept"
	_, _, err = api.Server.Update(t.Context(), server, hcloud.ServerUpdateOpts{Labels: labels})
	require.NoError(t, err)
}

const poolWithFirewall = `
hetzner: {firewall: [{port: 2222}, {port: 443}]}
pools:
  web: {count: 2, type: cx23, image: debian-12, labels: {tier: web}, tasks: [os]}
`

func TestATaskRefusesAServerWhoseFirewallWasTakenOff(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os")
	w.spec(poolWithFirewall)
	w.ok("apply", "--yes")

	firewalls, err := api.Firewall.All(t.Context())
	require.NoError(t, err)
	first := &hcloud.FirewallResourceServer{ID: cloudServers(t, api)[0].ID}
	removal, _, err := api.Firewall.RemoveResources(t.Context(), firewalls[0], []hcloud.FirewallResource{
		{Type: hcloud.FirewallResourceTypeServer, Server: first},
	})
	require.NoError(t, err)
	require.NoError(t, api.Action.WaitFor(t.Context(), removal...))

	refused := w.fails("task", "install", "os").prints("no task runs on shop-web-1 while it lacks its firewall")
	assert.NotContains(t, refused.output(), "no task runs on shop-web-2")
}

func TestCloudDriftIsRepairedOnlyAsListed(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{
		Projects: map[string]string{token: "ours", "another-projects": "theirs"},
	})
	address := w.serve().Address
	w.tasks("os")
	w.spec(poolWithFirewall)
	w.ok("apply", "--yes")
	requests := len(cloud.Requests())
	cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "server_error", Times: 2})
	assert.Equal(t, []string{"running", "running"}, w.sync(0).providerStates(), "a bad reply is no outage")
	assert.LessOrEqual(t, len(cloud.Requests())-requests, 15)

	causeDrift(t, api)
	requests = len(cloud.Requests())
	found := w.sync(3).findings()
	require.Len(t, found, 2)
	assert.Regexp(t, `^cloud firewall shop-\S+: an apply would change it: .*(443|2222)`, found[0])
	assert.Equal(t, "cloud server shop-web-1: an apply would change it: set its labels", found[1])
	assert.Empty(t, writesSince(cloud, requests))

	w.spec(poolWithFirewall + "sync: {repair: [firewall, labels]}")
	w.ok("apply", "--yes")
	causeDrift(t, api)
	assert.Equal(t, found, w.sync(3, "--no-repair").findings())
	assert.Equal(t, []string{found[0] + " (repaired)", found[1] + " (repaired)"}, w.sync(3).findings())
	assert.Subset(t, cloudServers(t, api)[0].Labels, map[string]string{"tier": "web", "theirs": "kept"})
	w.sync(0)

	cloud.Inject(hcloudsim.Fault{Request: "GET /volumes", Code: "server_error"})
	partial := w.sync(1)
	assert.Equal(t, []string{"running", "running"}, partial.providerStates())
	assert.Contains(t, partial.Errors[0], "were not compared")
	elsewhere := w.with("HCLOUD_TOKEN=another-projects").sync(1)
	assert.Equal(t, []string{"unknown", "unknown"}, elsewhere.providerStates(), "that token proves nothing")

	deletion, _, err := api.Server.DeleteWithResult(t.Context(), cloudServers(t, api)[1])
	require.NoError(t, err)
	require.NoError(t, api.Action.WaitFor(t.Context(), deletion.Action))
	requests = len(cloud.Requests())
	gone := w.with("HCLOUD_TOKEN=").sync(3)
	assert.Equal(t, []string{"running", "absent"}, gone.providerStates())
	assert.Contains(t, gone.findings()[1], "cloud server shop-web-2: an apply would create it")
	assert.Empty(t, writesSince(cloud, requests))
	assert.Equal(t, []string{"web-2/os"}, w.startedBy(0, "apply", "--yes"))
	w.sync(0)
	assert.NotContains(t, w.everythingStored(address), token)
	assertReplays(t, w.histories(address))
}

func TestATotalOutageChangesNothingOutsideTheLedger(t *testing.T) {
	plane := controlPlane.Reserve(t)
	base, cloud, api := withCloud(t, hcloudsim.Options{})
	w := kubeWorkstation{base, plane().Namespace(t)}
	relay := w.throughRelay()
	w.serve()
	w.tasks("os", "addon")
	w.addProbes("os")
	w.ns.Apply(kubetest.Workload("Deployment", "addon", "fine", 1))
	w.ns.AwaitReady("addon", 1)
	w.spec(w.expand(poolWithFirewall + `tasks:
  addon: {probe: {kubernetes: @NS@/deployment/addon}}
servers:
  web-1: {tasks: [addon]}
kubernetes: {kubeconfig: {file: kubeconfig}, converge: {@OWN@}, node_labels: {@NS@: {tier: web}}}
sync: {repair: [publication, firewall, labels, node_labels]}`))
	w.ok("apply", "--yes")
	causeDrift(t, api)
	w.ns.Node(w.ns.Name, "tier: drifted")
	started := w.started()
	requests := len(cloud.Requests())

	relay.SetDown(true)
	cloud.Inject(hcloudsim.Fault{Request: "* /*", Code: "server_error", Times: -1})
	cloud.Inject(hcloudsim.Fault{Request: "* /*/*", Code: "server_error", Times: -1})
	outage := w.sync(1)
	assert.Equal(t, []string{"unknown", "unknown"}, outage.providerStates())
	assert.Len(t, outage.Errors, 2)
	assert.Empty(t, outage.Drift)
	assert.Empty(t, w.probes(), "an unknown server is probed no further")
	assert.Equal(t, []string{"web-1/os completed 1", "web-1/addon completed 1", "web-2/os completed 1"}, w.taskStates())
	assert.Empty(t, writesSince(cloud, requests))
	assert.Equal(t, "drifted", w.nodeLabel(w.ns.Name, "tier"))

	cloud.ClearFaults()
	assert.Contains(t, w.sync(1).findings()[0], "task web-1/addon: unknown: cannot reach the Kubernetes API")
	relay.SetDown(false)
	assert.Equal(t, 1, w.sync(3).Totals["confirmed"])
	assert.Equal(t, "web", w.nodeLabel(w.ns.Name, "tier"))
	w.sync(0)
	assert.Equal(t, started, w.started(), "nothing was installed again")
}
