package e2e

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestPoolsScaleDownOnlyWithAllowDestroy(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(3, "")
	w.ok("apply", "--yes")
	w.pool(1, "")
	before := writes(cloud)
	w.fails("apply", "--yes").prints("delete server shop-web-2", "--allow-destroy")
	w.fails("apply", "--allow-destroy").prints("there is no terminal")
	assert.Equal(t, before, writes(cloud))

	w.start("apply", "--yes", "--exclude", "web-9").exits(2).prints(`no server "web-9"`)
	w.ok("apply", "--yes", "--allow-destroy", "--exclude", "web-3").prints("1 removed")
	assert.Equal(t, []string{"servers shop-web-1", "servers shop-web-3", "ssh_keys shop"}, cloudResources(t, api))

	w.pool(2, "")
	w.task("os", `[ "$SLIPWAY_SERVER" != web-2 ]`)
	w.fails("apply", "--yes", "--allow-destroy").prints("are left to a run in which no server fails")
	assert.Len(t, cloudServers(t, api), 3, "no server is deleted while a new one has failed")
	w.tasks("os")
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Equal(t, []string{"web-1/os completed 1", "web-2/os completed 2"}, w.taskStates())
	assert.Len(t, cloudServers(t, api), 2)
}

func TestApprovalBelongsToThePlanShown(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "")
	w.ok("apply", "--yes")
	w.pool(1, "")
	asked, keyboard := w.onTerminal("apply", "--allow-destroy")
	asked.prints("delete server shop-web-2", "Apply this plan?")

	stray := w.foreignServer(api, "stray")
	ownLabels := serverNamed(t, api, "shop-web-1").Labels
	must(api.Server.Update(t.Context(), stray, hcloud.ServerUpdateOpts{Labels: ownLabels}))
	_, err := io.WriteString(keyboard, "y\n")
	require.NoError(t, err)
	asked.exits(1).prints("it would now also delete server stray")
	assert.Len(t, cloudServers(t, api), 3)
}

func TestSavedPlans(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{Projects: map[string]string{token: "main", "for-ci": "main"}})
	w.serve()
	w.task("os", `echo "$PARAM_PASSWORD" >"$T/password"`)
	w.spec(`
pools: {web: {count: 2, type: cx23, image: debian-12, tasks: [os]}}
tasks: {os: {params: {password: {env: PASSWORD}}}}`)
	reviewer := w.with("PASSWORD=hunter2-hunter2")
	reviewer.ok("plan", "--out", "first.json")
	assert.NotContains(t, w.read("first.json"), "hunter2")
	reviewer.fails("plan", "--out", "cluster.yaml").prints("is not a saved plan")

	ci := w.with("HCLOUD_TOKEN=for-ci")
	ci.dir = t.TempDir()
	ci.start("apply", "--plan", w.path("first.json"), "--server", "web-1").exits(2).prints("cannot change a saved plan")
	ci.start("apply", "--plan", w.path("cluster.yaml")).exits(2).prints("not a whole saved plan")
	ci.ok("apply", "--plan", w.path("first.json")).prints("2 created")
	assert.Equal(t, "hunter2-hunter2\n", w.read("trace/password"))
	ci.fails("apply", "--plan", w.path("first.json")).prints("stale", "changed since")

	changed := w.with("PASSWORD=another-password").plan()
	assert.Len(t, changed.Secrets, 1)
	assert.Contains(t, changed.Secrets[0], "PASSWORD")

	w.edit("count: 2", "count: 1")
	reviewer.ok("plan", "--out", "shrink.json")
	w.edit("count: 1", "count: 0")
	w.fails("apply", "--plan", "shrink.json").prints("the spec or its tasks have changed")
	w.edit("count: 0", "count: 1")

	deletion := must(api.Server.DeleteWithResult(t.Context(), serverNamed(t, api, "shop-web-1")))
	awaitAction(t, api, deletion.Action)
	before := writes(cloud)
	w.fails("apply", "--plan", "shrink.json").prints("stale", "it would now also create server shop-web-1")
	assert.Equal(t, before, writes(cloud))

	reviewer.ok("plan", "--out", "shrink.json")
	w.ok("apply", "--plan", "shrink.json").prints("1 created, 1 removed")
}

func TestRunFromTheTemporalCLIWaitsForApproval(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	address := w.serveEmbedded().Address
	w.pool(2, "")
	w.startRunWithTemporalCLI(address, "grow")
	w.temporal(address, "workflow", "result", "--workflow-id", "grow").exits(0)

	w.pool(1, "")
	w.startRunWithTemporalCLI(address, "nightly")
	w.awaitApprovalRequest("delete server shop-web-2")
	assert.Len(t, cloudServers(t, api), 2)
	w.runTemporalExample("Approve")
	w.temporal(address, "workflow", "result", "--workflow-id", "nightly").exits(0).prints(`"approved_by":"on-call"`)
	assert.Len(t, cloudServers(t, api), 1)

	w.startRunWithTemporalCLI(address, "refused", "--destroy")
	w.awaitApprovalRequest("delete server shop-web-1")
	w.ok("cancel")
	w.startRunWithTemporalCLI(address, "agreed", "--destroy")
	w.awaitApprovalRequest("delete server shop-web-1")
	w.fails("approve").prints("delete server shop-web-1", "add --yes")
	assert.Len(t, cloudServers(t, api), 1)
	w.ok("approve", "--yes")
	assert.Empty(t, cloudResources(t, api))
}

func TestTypeChangeRollsAndImageChangeReplacesNothing(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{ActionTime: 30 * time.Millisecond})
	w.serve()
	w.pool(3, "volumes: [{name: data, size: 10, mount: /srv}]")
	w.ok("apply", "--yes")
	before := len(writes(cloud))
	w.edit("cx23", "cx33", "debian-12", "ubuntu-24.04")
	w.ok("apply", "--yes").prints("resize from cx23 to cx33", "its image is debian-12, but the spec says ubuntu-24.04")

	var touched []string
	for _, write := range writes(cloud)[before:] {
		server, _, _ := strings.Cut(write, "/actions/")
		touched = append(touched, server)
	}
	assert.Len(t, slices.Compact(touched), 3, "one server is done before the next is touched: %v", writes(cloud)[before:])
	for _, server := range cloudServers(t, api) {
		assert.Equal(t, "cx33", server.ServerType.Name)
		assert.Equal(t, "debian-12", server.Image.Name)
		assert.Equal(t, hcloud.ServerStatusRunning, server.Status)
		assert.Contains(t, readOnServer(t, cloud, server.Name, simhost.MountsPath), "/srv")
	}
	assert.Len(t, w.started(), 3)

	cloud.SellOut("cx43")
	w.edit("cx33", "cx43")
	before = len(writes(cloud))
	w.fails("apply", "--yes").prints("resource_unavailable", "the rollout stopped")
	assert.Len(t, writes(cloud)[before:], 3, "one shutdown, one try and one start")
	for _, server := range cloudServers(t, api) {
		assert.Equal(t, hcloud.ServerStatusRunning, server.Status)
	}
}

func TestACancelledResizeLeavesEveryServerRunning(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{ShutdownTime: 3 * time.Second})
	w.serve()
	w.spec("pools: {web: {count: 2, type: cx23, image: debian-12}}")
	w.ok("apply", "--yes")
	w.edit("cx23", "cx33")
	// However late the cancel comes, the first server still has its rollout slot.
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/change_type", Code: "maintenance", Times: -1})
	shutdowns := func() int { return strings.Count(strings.Join(writes(cloud), " "), "/shutdown") }
	apply := w.start("apply", "--yes")
	peer.Await(t, "a shutdown", func() bool { return shutdowns() > 0 })
	w.ok("cancel")
	apply.exits(1)
	assert.Equal(t, 1, shutdowns(), "servers with no tasks roll too")
	for _, server := range cloudServers(t, api) {
		assert.Equal(t, hcloud.ServerStatusRunning, server.Status)
	}
}
