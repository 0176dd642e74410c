package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// applyUntilScriptRuns starts an apply that is its own worker, and returns it while its first task waits for "go".
func applyUntilScriptRuns(t *testing.T) (*workstation, *process) {
	t.Helper()
	w := withHost(t)
	w.task("slow", `echo $$ >"$T/pid"; hold go; echo done >"$T/finished"`)
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next]}`)
	apply := w.start("apply", "--yes")
	w.awaitPID("pid")
	return w, apply
}

func (w *workstation) killEmbeddedServer() {
	w.t.Helper()
	var endpoint struct{ PID int }
	require.NoError(w.t, json.Unmarshal([]byte(w.read("state/server.json")), &endpoint))
	require.NoError(w.t, syscall.Kill(endpoint.PID, syscall.SIGKILL))
	peer.Await(w.t, "the server to die", func() bool { return !alive(endpoint.PID) })
}

func (w *workstation) assertRanOnceInOneRun() {
	w.t.Helper()
	assert.Equal(w.t, []string{"a/slow", "a/next"}, w.started())
	assert.Equal(w.t, []string{"a/slow completed 1", "a/next completed 1"}, w.taskStates())
	assert.Len(w.t, w.runs(), 1)
}

func TestKillNineOfEverythingInMidScript(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	apply.signal(syscall.SIGSTOP)
	w.killEmbeddedServer()
	apply.kill()

	again := w.start("apply", "--yes").prints("Attaching to run 1")
	peer.Await(t, "the new worker to connect", func() bool { return w.host.Connections() > 1 })
	w.release("go")
	again.exits(0)
	w.assertRanOnceInOneRun()
}

func TestScriptEndsWhileNoWorkerRuns(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	apply.kill()
	w.release("go")
	script := w.awaitPID("pid")
	peer.Await(t, "the script and the server to end", func() bool { return !alive(script) && !w.embeddedServerRuns() })
	w.ok("apply", "--yes")
	w.assertRanOnceInOneRun()
}

func TestKillNineOfTemporalUnderARunningApply(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	w.killEmbeddedServer()
	w.release("go")
	apply.exits(0)
	w.assertRanOnceInOneRun()
}

func TestCutConnectionReattaches(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	w.host.Cut()
	peer.Await(t, "a new connection", func() bool { return w.host.Connections() > 1 })
	w.host.SetDown(true)
	apply.prints("waiting for SSH")
	w.host.SetDown(false)
	w.release("go")
	apply.exits(0)
	w.assertRanOnceInOneRun()
}

func TestInterruptLeavesTheRunForTheNextApply(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	apply.signal(syscall.SIGINT).exits(1).
		prints("run/shop/1 is not cancelled", "Nothing new starts", "slipway apply", "slipway cancel")
	w.release("go")
	script := w.awaitPID("pid")
	peer.Await(t, "the script to end", func() bool { return !alive(script) })

	connections := w.host.Connections()
	w.ok("status").prints("Run 1 is unfinished")
	w.ok("history")
	assert.Equal(t, connections, w.host.Connections(), "a command that only reads does not continue the run")

	w.ok("apply", "--yes").prints("Attaching to run 1")
	w.assertRanOnceInOneRun()
}

func TestChangedScriptSupersedesOnlyWhenAgreed(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	script := w.awaitPID("pid")
	apply.signal(syscall.SIGINT).exits(1)
	w.task("slow", "echo quick now")

	w.fails("apply").prints("The spec or its scripts have changed", "nothing was done", "--yes")
	w.fails("apply", "--yes").prints("slow is running on a", "--wait", "--supersede")
	assert.True(t, alive(script))

	w.ok("apply", "--yes", "--supersede").prints("Cancelling run 1", "Started run 2")
	assert.False(t, alive(script))
	assert.Equal(t, []string{"a/slow completed 2", "a/next completed 1"}, w.taskStates())
	assert.Equal(t, "cancelled", w.runs()[0].State)
}

func TestLostHostIsUnknownUntilItsMarkerIsRead(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("slow", "hold go")
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, ssh: {connect_timeout: 1s}, tasks: [slow, next]}
tasks:
  slow: {retries: 2}
  next: {depends_on: [slow]}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	w.host.SetDown(true)
	apply.exits(1).prints("the outcome of slow is unknown", "next is blocked: needs slow, which has an unknown outcome")
	assert.Equal(t, []string{"a/slow unknown 1", "a/next blocked 0"}, w.taskStates())

	w.release("go")
	w.host.SetDown(false)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/slow", "a/next"}, w.started())
	assert.Equal(t, []string{"a/slow completed 1", "a/next completed 1"}, w.taskStates())
}

func TestCommandsStartedTogetherOnAFreshStateDirectory(t *testing.T) {
	w := withHost(t)
	w.task("slow", "hold go")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow]}`)
	w.write("other.yaml", "name: other")
	first := w.start("apply", "--yes")
	second := w.start("apply", "--yes")
	others := []*process{w.start("status"), w.start("history"), w.start("apply", "--yes", "-f", "other.yaml")}
	for _, other := range others {
		other.exits(0)
	}
	first.prints("slow: started")
	second.prints("slow: started")
	w.release("go")
	first.exits(0)
	second.exits(0)
	assert.Equal(t, []string{"a/slow"}, w.started())
	assert.Len(t, w.runs(), 1)
}

func TestServerKeepsDetachedRunsGoing(t *testing.T) {
	w := withHost(t)
	w.task("slow", "hold go")
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next]}`)
	w.start("apply", "--yes", "--detach").exits(2).prints("would not run", "slipway server")

	first := w.serveEmbedded()
	w.fails("server").prints("already running")
	w.ok("server", "status").prints(first.Web)
	w.ok("apply", "--yes", "--detach").prints("run/shop/1")
	w.awaitStart("a/slow")
	first.signal(syscall.SIGTERM).exits(0)

	second := w.serveEmbedded()
	assert.Equal(t, first.Address, second.Address, "the ports stay")
	assert.NotEqual(t, first.Web, second.Web, "the link is new, as another user may have listened on its port meanwhile")
	w.release("go")
	peer.Await(t, "the run to end", func() bool { return w.status().LastRun.State == "succeeded" })
	w.assertRanOnceInOneRun()
}

func TestApplyTakesOverWhenTheServerStops(t *testing.T) {
	w := withHost(t)
	server := w.serveEmbedded()
	w.task("slow", "hold go")
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next]}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	server.signal(syscall.SIGTERM).exits(0)
	w.release("go")
	apply.exits(0)
	w.assertRanOnceInOneRun()
}

func TestRenamesKeepState(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "base", "extra")
	w.spec(`
servers:
  old: {@HOST@, tasks: [os, extra]}`)
	w.ok("apply", "--yes")
	w.spec(`
servers:
  new: {@HOST@, renamed_from: old, tasks: [base]}
tasks:
  base: {renamed_from: os}`)
	w.ok("apply", "--yes").prints("extra has left the spec")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"old/os", "old/extra"}, w.started())
	assert.Equal(t, []string{"new/base completed 1", "new/extra completed 1"}, w.taskStates())
	assert.NoDirExists(t, w.path("work/shop/old"))
	assert.FileExists(t, w.path("work/shop/new/owner"))
}

func TestStateIsBoundToItsEnvironment(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os")
	w.spec(`
environment: production
servers:
  a: {@HOST@, tasks: [os]}`)
	w.ok("apply", "--yes")
	w.write("staging.yaml", "environment: staging")
	for _, command := range []string{"apply", "destroy", "status"} {
		w.fails(command, "--yes", "-f", "cluster.yaml", "-f", "staging.yaml").prints(`bound to environment "production"`)
	}
}

func TestOtherStateDoesNotReinstallAHost(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	w.ok("apply", "--yes")
	other := w.serveNewState("other-state")
	other.fails("apply", "--yes").prints("with other state", "--force")
	assert.Len(t, w.started(), 1)
	other.ok("apply", "--yes", "--force")
	assert.Len(t, w.started(), 2)
}

func TestDestroyKeepsExistingHosts(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("os", `touch "$HOME/installed"`)
	spec := `
servers:
  a: {@HOST@, tasks: [os], protect: %t}`
	w.spec(fmt.Sprintf(spec, false))
	w.ok("apply", "--yes")
	uid := w.status().UID

	w.fails("destroy").prints("keep the host", "nothing was done")
	w.spec(fmt.Sprintf(spec, true))
	w.fails("destroy", "--yes").prints("protect is set on a")
	w.spec(fmt.Sprintf(spec, false))
	w.ok("destroy", "--yes")
	assert.FileExists(t, w.host.Home+"/installed")
	assert.NoDirExists(t, w.path("work/shop"))
	assert.True(t, w.status().Destroyed)
	w.ok("destroy", "--yes").prints("nothing of cluster shop")

	w.ok("apply", "--yes").prints("Started run 3")
	assert.NotEqual(t, uid, w.status().UID)
	assert.Equal(t, "a/os a/os", strings.Join(w.started(), " "))
}

func TestAChangedSecretIsNotAttachedTo(t *testing.T) {
	w := withHost(t).with("WORD=mistyped")
	w.serveEmbedded()
	w.task("db", `[ "$PARAM_WORD" = correct ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [{name: db, on_error: pause, params: {word: {env: WORD}}}]}`)
	w.ok("apply", "--yes", "--detach")
	w.awaitStart("a/db")
	w.ok("apply", "--yes", "--detach").prints("Attaching to run 1")
	w.with("WORD=correct").fails("apply", "--yes").prints("A secret has changed", "slipway server is carrying it out")
	w.with("WORD=correct").ok("apply", "--yes", "--supersede").prints("A secret has changed", "Started run 2")
}
