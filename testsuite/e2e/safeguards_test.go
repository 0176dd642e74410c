package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestLiftingASafeguardNeedsAllowDestroy(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	address := w.serve().Address
	w.spec(`
hetzner: {location: fsn1, firewall: [{port: 2222}]}
floating_ips: {front: {}}
pools: {web: {count: 1, type: cx23, image: debian-12, protect: true}}`)
	w.ok("apply", "--yes")
	front := must(api.FloatingIP.GetByName(t.Context(), "shop-front"))

	w.edit("front: {}", "edge: {}")
	w.fails("apply", "--yes").prints("renamed_from: front", "--allow-destroy")
	w.edit("edge: {}", "edge: {renamed_from: front}")
	w.ok("apply", "--yes")
	assert.Equal(t, "shop-edge", must(api.FloatingIP.GetByID(t.Context(), front.ID)).Name)

	before := writes(cloud)
	w.edit(", firewall: [{port: 2222}]", "", ", protect: true", "")
	const losses = "lift the protection of server shop-web-1, leave server shop-web-1 without a firewall"
	w.fails("apply", "--yes").prints(losses, "no firewall guards the public address of web-1")
	w.startRunWithTemporalCLI(address, "nightly")
	w.awaitApprovalRequest(losses)
	assert.Equal(t, before, writes(cloud))
	w.ok("approve", "--yes")
	assert.False(t, serverNamed(t, api, "shop-web-1").Protection.Delete)
}

func TestACancelAfterCtrlCStartsOnlyAServerThatWasShutDown(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.pool(1, "volumes: [{name: data, size: 10}]")
	w.ok("apply", "--yes")
	const shutdown = "POST /servers/*/actions/shutdown"
	status := func() hcloud.ServerStatus { return serverNamed(t, api, "shop-web-1").Status }

	// The shutdown for this resize never arrives.
	cloud.Inject(hcloudsim.Fault{Request: shutdown, Code: "maintenance", Times: -1})
	w.edit("cx23", "cx33")
	w.start("apply", "--yes").prints("maintenance").signal(syscall.SIGINT).exits(1)
	cloud.ClearFaults()
	w.ok("cancel").prints("shop-web-1 is running")
	assert.NotContains(t, strings.Join(writes(cloud), " "), "poweron")
	assert.Equal(t, hcloud.ServerStatusRunning, status())

	// The shutdown for this destroy arrives, but its response never comes.
	cloud.Inject(hcloudsim.Fault{Request: shutdown, DelayMillis: 600_000})
	destroy := w.start("destroy", "--yes")
	peer.Await(t, "the shutdown", func() bool { return status() == hcloud.ServerStatusOff })
	destroy.signal(syscall.SIGINT).exits(1)
	w.ok("cancel").prints("shop-web-1 had been shut down, and has been started again")
	assert.Equal(t, hcloud.ServerStatusRunning, status())
}

func TestACancelledDestroyDeletesNoMoreOfWhatIsPublished(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.spec(`
hetzner: {location: fsn1}
pools: {web: {count: 1, type: cx23, image: debian-12}}
services: {www: {instances: {pool: web}, port: 2222, drain: 0s, load_balancer: {provider: hetzner, port: 8001}}}`)
	w.ok("apply", "--yes")
	balancer := cloudBalancer(t, api, "shop-www").ID

	cloud.Inject(hcloudsim.Fault{Request: "DELETE /load_balancers/*", Code: "rate_limit_exceeded", Times: -1})
	destroy := w.start("destroy", "--yes")
	peer.Await(t, "the deletion", func() bool {
		return strings.Contains(strings.Join(writes(cloud), " "), "DELETE /load_b")
	})
	destroy.signal(syscall.SIGINT).exits(1)
	cloud.ClearFaults()
	w.ok("cancel")
	w.fails("publish").prints("no approved plan has listed the deletion")
	w.ok("apply", "--yes")
	assert.Equal(t, balancer, cloudBalancer(t, api, "shop-www").ID)
}

func TestEveryDriftFoundEventIsFollowedByDriftCleared(t *testing.T) {
	w := withHost(t)
	server := w.serve()
	events := newEventCollector()
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		events.add(body)
	}))
	defer hook.Close()
	w.write("secret", "a-signing-secret")
	w.tasks("app")
	w.write("tasks/app/probe.sh", "[ ! -e "+w.path("trace/broken")+" ]")
	w.spec(fmt.Sprintf(`
servers: {a: {@HOST@, tasks: [app]}, b: {@HOST@, tasks: [app]}}
events: {webhooks: {audit: {url: %q, secret: {file: secret}, kinds: [drift]}}}`, hook.URL))
	w.ok("apply", "--yes")
	w.release("broken")
	w.ok("sync")
	// A sync that skips the probes clears no drift, so the next sync has none to report again.
	w.ok("sync", "--skip-ssh")
	w.ok("sync")
	events.await(t, "drift.found", "drift.found")
	w.ok("destroy", "--server", "b", "--yes")
	events.await(t, "drift.found", "drift.found", "drift.cleared")
	assertReplays(t, w.histories(server.Address))
	w.ok("destroy", "--yes")
	events.await(t, "drift.found", "drift.found", "drift.cleared", "drift.cleared")
}
