package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestLostStateIsRecovered(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os", "late")
	w.task("token", `echo secret >"$SLIPWAY_OUTPUTS/value"`)
	w.task("flaky", `[ -e "$T/fixed" ]`)
	w.task("user", "")
	w.spec(everyResource + `
  app: {type: cx23, image: debian-12, tasks: [token, user, flaky, late]}
tasks:
  user: {params: {token: {output: token.value}}}
  late: {depends_on: [flaky]}`)
	w.fails("apply", "--yes")
	before := w.status()
	made := writes(cloud)
	ran := len(w.started())

	fresh := w.serveNewState("fresh")
	fresh.fails("apply", "--yes").prints("slipway state recover")
	fresh.fails("state", "recover").prints("adopt server shop-db", "add --yes")
	assert.Equal(t, made, writes(cloud))

	fresh.ok("state", "recover", "--yes").
		prints("Not recovered: outputs", "Not recovered: host keys")
	after := fresh.status()
	assert.Equal(t, before.UID, after.UID)
	for i, server := range after.Servers {
		assert.Equal(t, before.Servers[i].ProviderID, server.ProviderID)
		assert.Equal(t, before.Servers[i].HostKey, server.HostKey)
	}
	assert.Equal(t, []string{
		"edge/os completed 0",
		"db/os completed 0",
		"app/token completed 0",
		"app/user completed 0",
		"app/flaky unknown 0",
		"app/late pending 0",
	}, fresh.taskStates())
	assert.Empty(t, fresh.plan().Changes)
	assert.Equal(t, "2", serverNamed(t, api, "shop-db").Labels["slipway/epoch"])
	w.fails("apply", "--yes").prints("taken over by newer state")
	w.fails("destroy", "--yes").prints("taken over by newer state")

	w.release("fixed")
	fresh.fails("apply", "--yes").prints("flaky is unknown", "--rerun flaky", "late is blocked")
	fresh.fails("task", "install", "flaky")
	assert.Len(t, w.started(), ran, "nothing has run again")
	assert.Equal(t, []string{"app/flaky", "app/late"}, fresh.startedBy(0, "apply", "--yes", "--rerun", "flaky"))
	db := serverNamed(t, api, "shop-db")
	fresh.ok("destroy", "--yes", "--delete-volumes")
	assert.Contains(t, writes(cloud), fmt.Sprintf("POST /servers/%d/actions/shutdown", db.ID))
	assert.Empty(t, cloudResources(t, api))
}

func TestRecoveryDoesNotGuessAtAHostItCannotRead(t *testing.T) {
	peer.Slow(t)
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(3, "")
	w.ok("apply", "--yes", "--exclude", "web-3")
	off := serverNamed(t, api, "shop-web-1")
	awaitAction(t, api, must(api.Server.Poweroff(t.Context(), off)))
	require.NoError(t, os.RemoveAll(cloud.Machine("shop-web-2").Path("var/lib/slipway")))

	fresh := w.serveNewState("fresh")
	fresh.fails("state", "recover", "--yes").prints("is off at Hetzner", "web-3 has no server in the project")
	awaitAction(t, api, must(api.Server.Poweron(t.Context(), off)))
	fresh.fails("apply", "--yes").prints("what web-1 has installed is unknown")
	fresh.ok("state", "recover", "--yes")
	assert.Equal(t, []string{"web-1/os completed 0", "web-2/os unknown 0", "web-3/os pending 0"}, fresh.taskStates())
	assert.Equal(t, []string{"web-3/os"}, fresh.startedBy(1, "apply", "--yes"))
}

func TestExistingHostsAreRecoveredFromTheirMarkers(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "app")
	w.spec("servers: {a: {@HOST@, tasks: [os]}}")
	w.ok("apply", "--yes")
	w.edit("[os]", "[os, app]")

	fresh := w.serveNewState("fresh")
	fresh.fails("apply", "--yes").prints("slipway state recover")
	fresh.ok("state", "recover", "--yes")
	assert.Equal(t, []string{"a/app"}, fresh.startedBy(0, "apply", "--yes"))
}

func TestServersAreAdopted(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "")
	old := w.foreignServer(api, "legacy")
	w.fails("state", "adopt", "web-1=legcy", "--yes").prints(`no server "legcy"`, "legacy")
	w.start("state", "adopt", "db=legacy", "--yes").exits(2).prints(`no server "db"`)

	before := writes(cloud)
	key := w.read("id")
	other, _, err := simhost.NewKey()
	require.NoError(t, err)
	w.write("id", other)
	w.pool(2, "ssh: {connect_timeout: 2s}")
	w.fails("state", "adopt", "web-1=legacy", "--yes")
	assert.Equal(t, before, writes(cloud), "a server that does not let Slipway in stays as it was")
	w.write("id", key)
	w.pool(2, "")

	assert.Empty(t, w.startedBy(0, "state", "adopt", "web-1=legacy", "--yes"))
	adopted := serverNamed(t, api, "shop-web-1")
	assert.Equal(t, old.ID, adopted.ID)
	assert.Equal(t, w.status().UID, adopted.Labels["slipway/uid"])
	assert.Equal(t, []string{"create server shop-web-2"}, w.plan().titles())
	w.ok("state", "set", "os", "completed", "--server", "web-1")
	assert.Equal(t, []string{"web-2/os"}, w.startedBy(0, "apply", "--yes"))
	w.ok("destroy", "--yes")
	assert.Equal(t, []string{"ssh_keys mine"}, cloudResources(t, api))
}

func TestRecoveryFollowsARenameThatWasNeverApplied(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "volumes: [{name: data, size: 10}]")
	w.ok("apply", "--yes")
	w.edit("web: {", "app: {renamed_from: web, ")
	fresh := w.serveNewState("fresh")
	fresh.ok("state", "recover", "--yes")
	assert.Equal(t, []string{"app-1/os completed 0"}, fresh.taskStates())
	assert.Equal(t, []string{"change server shop-app-1", "change volume shop-app-1-data"}, fresh.plan().titles())
}
