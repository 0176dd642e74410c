package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

const overtaken = "another copy of the state has overtaken this one"

const balancedServer = `
hetzner: {location: fsn1}
pools: {web: {count: 1, type: cx23, image: debian-12}}
services: {web: {instances: {pool: web}, port: 8001, health: {type: none}, load_balancer: {provider: hetzner}}}`

// copyOfState backs the state up, restores it into another folder, and returns the workstation that uses it.
func (w *workstation) copyOfState() *workstation {
	const name = "stale"
	w.t.Helper()
	protected := w.with("SLIPWAY_BACKUP_PASSPHRASE=correct horse")
	protected.ok("server", "backup", name+".age")
	other := protected.with("SLIPWAY_STATE_DIR=" + w.path(name))
	other.ok("server", "restore", name+".age")
	return other
}

func (w *workstation) releaseSpec(version string) {
	w.spec(fmt.Sprintf(`
servers: {a: {@HOST@, tasks: [app]}, b: {@HOST@, tasks: [app]}}
tasks: {app: {on_change: install, params: {version: %s}}}`, version))
}

func TestAnOvertakenCopyChangesNothingUntilItIsRecovered(t *testing.T) {
	w := withHost(t)
	w.serveEmbedded()
	w.tasks("app")
	w.releaseSpec("one")
	w.ok("apply", "--yes")
	stale := w.copyOfState()
	stale.serveEmbedded()
	w.ok("apply", "--yes")
	// A run with nothing to change outdates no copy.
	stale.ok("plan", "--exit-code")

	w.releaseSpec("two")
	w.ok("apply", "--yes", "--server", "a")
	before := w.started()
	for _, args := range [][]string{
		{"plan"}, {"apply", "--yes", "--force"}, {"apply", "--yes", "--no-refresh", "--server", "b"},
		{"state", "reset", "app", "--server", "b", "--yes"}, {"sync"}, {"destroy", "--yes"},
	} {
		stale.fails(args...).prints(overtaken, "slipway state recover")
	}
	assert.Equal(t, before, w.started())
	// The stale copy has left no state mark of its own.
	w.ok("sync")

	stale.ok("state", "recover", "--yes")
	assert.Equal(t, []string{"b/app"}, stale.startedBy(0, "apply", "--yes"))
	w.fails("apply", "--yes").prints(overtaken)
}

func TestARunThatWasOpenInABackupIsNotResumed(t *testing.T) {
	w := withHost(t)
	w.task("slow", "hold go")
	w.tasks("next", "later")
	const spec = `
servers: {a: {@HOST@, tasks: [slow, next%s]}}
tasks: {next: {depends_on: [slow]}}`
	w.spec(fmt.Sprintf(spec, ""))
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	stale := w.copyOfState()
	w.release("go")
	apply.exits(0)
	w.spec(fmt.Sprintf(spec, ", later"))
	w.ok("apply", "--yes")
	require.NoError(t, os.RemoveAll(w.path("work/shop/a/attempts/next")))

	stale.fails("resume").prints(overtaken)
	assert.Equal(t, []string{"a/slow", "a/next", "a/later"}, w.started())
}

func TestARolloutStopsOnceAnotherStateHasItsHosts(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("app", `[ "$PARAM_VERSION" = one ] || hold go`)
	w.releaseSpec("one")
	w.ok("apply", "--yes")
	w.releaseSpec("two")
	apply := w.start("apply", "--yes")
	peer.Await(t, "the first update", func() bool { return len(w.started()) == 3 })
	w.serveNewState("other").ok("state", "recover", "--yes")
	w.release("go")
	apply.exits(1).prints("slipway state recover")
	assert.Len(t, w.started(), 3)
}

func TestARecoveredBackupPublishesNothingUntilItIsApplied(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.spec(balancedServer)
	w.ok("apply", "--yes")
	stale := w.copyOfState()
	w.edit("port: 8001", "port: 8002")
	w.ok("apply", "--yes")

	stale.serveEmbedded()
	stale.fails("sync").prints(overtaken)
	stale.fails("publish").prints(overtaken)
	stale.ok("state", "recover", "--yes")
	before := writes(cloud)
	stale.ok("publish").prints("until the next slipway apply")
	stale.ok("sync")
	assert.Equal(t, before, writes(cloud))
	stale.ok("apply", "--yes")
	stale.ok("publish", "--exit-code")
	assert.Equal(t, 8002, cloudBalancer(t, api, "shop-web").Services[0].ListenPort)
}

func TestACopyDoesNotRecreateWhatAnotherHasDestroyed(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.spec(balancedServer)
	w.ok("apply", "--yes")
	stale := w.copyOfState()
	w.ok("destroy", "--yes")

	before := writes(cloud)
	stale.serveEmbedded()
	stale.fails("publish").prints("may have destroyed the cluster")
	assert.Equal(t, before, writes(cloud))
	stale.ok("apply", "--yes")
	assert.Equal(t, 8001, cloudBalancer(t, api, "shop-web").Services[0].ListenPort)
}

func TestARecoveryKeepsTheProtectionOfAService(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.spec(balancedServer)
	w.edit("port: 8001", "port: 8001, protect: true")
	w.ok("apply", "--yes")
	recovered := w.serveNewState("recovered")
	recovered.ok("state", "recover", "--yes")
	w.edit(", protect: true", "")
	recovered.fails("destroy", "--yes").prints("protect is set on service web")
	recovered.fails("apply", "--yes").prints("--allow-destroy")
	assert.NotNil(t, cloudBalancer(t, api, "shop-web"))
}

func TestDestroyWithTheWrongStateIsRefused(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("app")
	w.releaseSpec("one")
	w.ok("apply", "--yes")
	wrong := w.serveNewState("wrong")
	wrong.fails("destroy", "--yes").prints("nothing was destroyed", "with other state")
	w.ok("destroy", "--yes")
	wrong.ok("destroy", "--yes").prints("There is nothing")
}

func TestAPlanComparesEveryHost(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("app")
	w.releaseSpec("one")
	w.ok("plan").prints("SHA256:")
	w.ok("apply", "--yes")

	require.NoError(t, os.RemoveAll(w.path("work/shop/b")))
	w.ok("plan", "--exit-code", "--no-refresh").prints("no host was logged in to")
	w.start("plan", "--exit-code").exits(3).prints("b has lost the completion markers of app")
	assert.Empty(t, w.startedBy(1, "apply", "--yes"))
	assert.Equal(t, []string{"b/app"}, w.startedBy(0, "apply", "--yes", "--rerun", "app"))

	require.NoError(t, os.RemoveAll(w.path("work/shop/b")))
	w.fails("apply", "--yes")
	assert.Empty(t, w.startedBy(0, "apply", "--yes", "--force"))
	w.ok("plan", "--exit-code")
}

func TestASuspendedCommandDeletesNothingAfterACancel(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.pool(1, "")
	w.ok("apply", "--yes")
	before := cloudResources(t, api)

	// The command is suspended while it waits for the read that comes just before the delete.
	read := fmt.Sprintf("/v1/servers/%d", serverNamed(t, api, "shop-web-1").ID)
	asked := make(chan struct{})
	suspended := make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(asked)
		<-suspended
	})
	slow := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path == read {
			hold()
		}
		cloud.ServeHTTP(reply, request)
	}))
	defer slow.Close()
	destroy := w.with("HCLOUD_ENDPOINT="+slow.URL+"/v1").start("destroy", "--yes")
	<-asked
	destroy.signal(syscall.SIGSTOP)
	close(suspended)
	w.ok("cancel")
	destroy.signal(syscall.SIGCONT)
	peer.Await(t, "the command to end", destroy.ended)
	assert.Equal(t, before, cloudResources(t, api))
}
