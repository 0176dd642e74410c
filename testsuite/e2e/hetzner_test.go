package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// pool writes a spec with one pool of Hetzner servers, which run the task os. more has further keys for the pool.
func (w *workstation) pool(count int, more string) {
	w.tasks("os")
	w.spec(fmt.Sprintf(`
hetzner: {location: fsn1}
pools:
  web: {count: %d, type: cx23, image: debian-12, tasks: [os], %s}`, count, more))
}

func cloudServers(t *testing.T, api *hcloud.Client) []*hcloud.Server {
	t.Helper()
	servers, err := api.Server.All(t.Context())
	require.NoError(t, err)
	slices.SortFunc(servers, func(a, b *hcloud.Server) int { return strings.Compare(a.Name, b.Name) })
	return servers
}

func cloudKeys(t *testing.T, api *hcloud.Client) []*hcloud.SSHKey {
	t.Helper()
	keys, err := api.SSHKey.All(t.Context())
	require.NoError(t, err)
	return keys
}

// writes lists the requests that change something. It leaves out those for state marks, which a run writes whether or
// not it changes anything else.
func writes(cloud *hcloudsim.Cloud) []string {
	return slices.DeleteFunc(cloud.RequestsExceptGroupsWith("slipway/mark"), isRead)
}

func writesAndMarks(cloud *hcloudsim.Cloud) []string {
	return slices.DeleteFunc(cloud.Requests(), isRead)
}

func isRead(request string) bool { return strings.HasPrefix(request, "GET ") }

func TestHetznerServersAreCreatedAndDestroyed(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{
		ActionTime: 100 * time.Millisecond,
		SSHDelay:   1500 * time.Millisecond,
		CloudInit:  2 * time.Second,
	})
	w.pool(2, "labels: {tier: front}")
	w.task("os", `cloud-init status | grep done`)
	w.ok("apply", "--yes").prints("2 created")

	state := w.status()
	servers := cloudServers(t, api)
	require.Len(t, servers, 2)
	for i, server := range servers {
		assert.Equal(t, "shop-"+state.Servers[i].Name, server.Name)
		assert.Equal(t, map[string]string{
			"tier":            "front",
			"slipway/cluster": "shop",
			"slipway/uid":     state.UID,
			"slipway/epoch":   "1",
		}, server.Labels)
		assert.Equal(t, "cx23", server.ServerType.Name)
		assert.Equal(t, "debian-12", server.Image.Name)
		assert.Equal(t, "fsn1", server.Location.Name)
		assert.Equal(t, server.ID, state.Servers[i].ProviderID)
		assert.Equal(t, "running", state.Servers[i].ProviderState)

		machine := cloud.Machine(server.Name)
		generatedOnHost, err := os.ReadFile(machine.Path("run/spare.pub"))
		require.NoError(t, err)
		assert.Contains(t, string(generatedOnHost), state.Servers[i].HostKey,
			"the pinned key is the one that the host made")
		inUse, err := os.ReadFile(machine.Path(simhost.HostKeyPath))
		require.NoError(t, err)
		signer, err := ssh.ParsePrivateKey(inUse)
		require.NoError(t, err)
		presented := string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
		assert.Equal(t, state.Servers[i].HostKey+"\n", presented, "the throwaway key is gone")
	}

	before := writes(cloud)
	w.ok("apply", "--yes").prints("2 skipped")
	assert.Equal(t, before, writes(cloud))

	w.fails("destroy").prints("delete server shop-web-1", "nothing was done")
	assert.Equal(t, before, writes(cloud))
	require.NoError(t, os.Remove(w.path("cluster.yaml")))
	w.with("HCLOUD_TOKEN=").ok("destroy", "--cluster", "shop", "--yes").prints("2 removed")
	assert.Empty(t, cloudServers(t, api))
	assert.Empty(t, cloudKeys(t, api))
}

func TestNothingIsCreatedWithABadTokenOrKey(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{Projects: map[string]string{token: "main"}})
	w.serve()
	w.pool(2, "")
	w.with("HCLOUD_TOKEN=").start("apply", "--yes").exits(2).prints("set HCLOUD_TOKEN")
	w.with("HCLOUD_TOKEN=stale").fails("apply", "--yes").prints("unauthorized", "check HCLOUD_TOKEN")
	w.write("id", "not a key")
	w.start("apply", "--yes").exits(2).prints("cluster.yaml:", "is not an SSH key")
	w.write("id", w.publicKey)
	w.fails("apply", "--yes").prints("not in the worker's SSH agent")
	assert.Empty(t, writes(cloud))
}

func TestDestroyOfServersThatWereNeverCreated(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.startHost()
	w.spec(`
servers:
  a: {@HOST@}
  b: {type: cx23, image: debian-12}`)
	w.with("HCLOUD_TOKEN=").ok("apply", "--yes", "--exclude", "b")
	w.ok("destroy", "--yes").prints("forget host b: nothing was made")
	assert.Empty(t, writes(cloud))
}

func TestLostCreateReplyIsAdopted(t *testing.T) {
	t.Parallel()
	for name, quota := range map[string]int{"name is taken": 0, "quota is used up": 1} {
		t.Run(name, func(t *testing.T) {
			w, cloud, api := withCloud(t, hcloudsim.Options{ServerQuota: quota})
			w.serve()
			w.pool(1, "")
			cloud.Inject(hcloudsim.Fault{Request: "POST /ssh_keys", DropResponse: true})
			cloud.Inject(hcloudsim.Fault{Request: "POST /servers", DropResponse: true})
			w.ok("apply", "--yes").prints("adopted shop-web-1")
			assert.Len(t, cloudServers(t, api), 1)
			assert.Len(t, cloudKeys(t, api), 1)
		})
	}
}

func TestKillNineDuringACreateRequestCreatesOneServer(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.pool(1, "")
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", DelayMillis: 600_000})
	apply := w.start("apply", "--yes")
	peer.Await(t, "the create request", func() bool { return cloud.Machine("shop-web-1") != nil })
	apply.kill()
	w.ok("apply", "--yes").prints("adopted shop-web-1")
	assert.Len(t, cloudServers(t, api), 1)
	assert.Equal(t, []string{"web-1/os"}, w.started())
}

func TestForeignResourcesAreLeftAlone(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "")
	_, _, err := api.SSHKey.Create(t.Context(), hcloud.SSHKeyCreateOpts{Name: "mine", PublicKey: w.publicKey})
	require.NoError(t, err)
	foreign, _, err := api.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name:             "shop-web-2",
		ServerType:       &hcloud.ServerType{Name: "cx23"},
		Image:            &hcloud.Image{Name: "debian-12"},
		StartAfterCreate: new(false),
	})
	require.NoError(t, err)

	before := writes(cloud)
	w.fails("apply", "--yes").prints("server shop-web-2 exists and is not this cluster's")
	assert.Equal(t, before, writes(cloud), "not even the other server is created")

	w.ok("apply", "--yes", "--exclude", "web-2")
	w.serveNewState("other-state").fails("apply", "--yes").
		prints("server shop-web-1 belongs to a cluster shop with other state")
	w.ok("destroy", "--yes")
	servers := cloudServers(t, api)
	require.Len(t, servers, 1)
	assert.Equal(t, foreign.Server.ID, servers[0].ID)
	assert.Len(t, cloudKeys(t, api), 1, "a borrowed key stays")
}

func TestTokenOfAnotherProjectIsRefused(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{
		Projects: map[string]string{token: "main", "rotated": "main", "elsewhere": "other"},
	})
	w.serve()
	w.pool(1, "")
	w.ok("apply", "--yes")
	before := writes(cloud)
	w.with("HCLOUD_TOKEN=elsewhere").fails("apply", "--yes").prints("another Hetzner project")
	w.with("HCLOUD_TOKEN=elsewhere").fails("destroy", "--yes").prints("another Hetzner project")
	w.with("HCLOUD_TOKEN=rotated").ok("apply", "--yes")
	assert.Equal(t, before, writes(cloud))
	assert.Equal(t, []string{"web-1/os completed 1"}, w.taskStates())
}

func TestServerDeletedByHandGetsARecycledAddress(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "ssh: {user: deploy}")
	w.ok("apply", "--yes")
	before := w.status().Servers[0]
	awaitAction(t, api, must(api.Server.DeleteWithResult(t.Context(), &hcloud.Server{ID: before.ProviderID})).Action)

	w.ok("plan").prints("create server shop-web-1", "no longer exists, so its tasks start afresh", "install os on web-1")
	w.ok("apply", "--yes")
	after := w.status().Servers[0]
	assert.Equal(t, before.PublicIP, after.PublicIP)
	assert.NotEqual(t, before.ProviderID, after.ProviderID)
	assert.NotEqual(t, before.HostKey, after.HostKey)
	assert.Equal(t, []string{"web-1/os", "web-1/os"}, w.started())
}

func TestAnOutageIsNeverReadAsAbsence(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "")
	cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "server_error"})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Code: "rate_limit_exceeded", Times: -1})
	limited := w.start("apply", "--yes").prints("rate limit")
	cloud.ClearFaults()
	limited.exits(0)

	before := writes(cloud)
	w.edit("location: fsn1", "location: fsn1, timeout: 3s")
	cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Query: "label_selector", Code: "unavailable", Times: -1})
	w.fails("apply", "--yes").prints("gave up waiting for Hetzner's API")
	assert.Equal(t, before, writes(cloud))
	assert.Equal(t, "unknown", w.status().Servers[0].ProviderState)
	cloud.ClearFaults()

	w.edit(", timeout: 3s", "")
	awaitAction(t, api, must(api.Server.Poweroff(t.Context(), cloudServers(t, api)[0])))
	w.fails("apply", "--yes").prints("shop-web-1 is off at Hetzner")
	assert.Equal(t, "off", w.status().Servers[0].ProviderState)
	assert.Equal(t, []string{"web-1/os completed 1"}, w.taskStates())
}

func TestFailedCreatesAreReportedAndRetriedByTheNextApply(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(4, "firewall: [{port: 2222}]")
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Code: "resource_unavailable"})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "start_server"})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "create_server"})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "apply_firewall"})
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/poweron", FailAction: "start_server"})
	w.fails("apply", "--yes").prints(
		"apply_firewall failed", "applied firewall shop-pool-web",
		"choose another type or location", "start_server failed", "Hetzner could not create", "2 of 4 servers failed",
	)
	w.ok("apply", "--yes").prints("2 created", "2 completed, 2 skipped")
	assert.Len(t, cloudServers(t, api), 4)
}

func TestFailedCloudInitRunsNoTask(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{CloudInitFails: true})
	w.serve()
	w.pool(1, "")
	w.fails("apply", "--yes").prints("cloud-init failed")
	assert.Empty(t, w.started())
}

func TestPoolChanges(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "labels: {old: x}")
	w.ok("apply", "--yes")
	before := cloudServers(t, api)

	w.spec(`
pools:
  app: {count: 1, renamed_from: web, type: cx23, image: debian-12, tasks: [os], labels: {new: y}}`)
	w.ok("apply", "--yes", "--exclude", "web-2").prints("rename from shop-web-1")
	after := cloudServers(t, api)
	require.Len(t, after, 2)
	assert.Equal(t, "shop-app-1", after[0].Name)
	assert.Equal(t, before[0].ID, after[0].ID)
	assert.Equal(t, "y", after[0].Labels["new"])
	assert.NotContains(t, after[0].Labels, "old")
	assert.True(t, w.status().Servers[1].Dropped)
	assert.Len(t, w.started(), 2)

	w.ok("destroy", "--server", "web-2", "--yes")
	assert.Len(t, cloudServers(t, api), 1)
	assert.Len(t, cloudKeys(t, api), 1)
	assert.Equal(t, []string{"app-1/os completed 1"}, w.taskStates())

	after[0].Labels["slipway/epoch"] = "2"
	_, _, err := api.Server.Update(t.Context(), after[0], hcloud.ServerUpdateOpts{Labels: after[0].Labels})
	require.NoError(t, err)
	w.fails("apply", "--yes").prints("taken over by newer state")
	w.fails("destroy", "--yes").prints("taken over by newer state")
	assert.Len(t, cloudServers(t, api), 1)
}
