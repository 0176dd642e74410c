package e2e

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/testsuite/peer"
)

func (w *workstation) awaitScriptEnd() {
	w.t.Helper()
	script := w.awaitPID("pid")
	peer.Await(w.t, "the script to end", func() bool {
		markers, _ := filepath.Glob(w.path("work/shop/a/attempts/slow/*/exit"))
		return !alive(script) && len(markers) > 0
	})
}

func TestYesDoesNotSupersedeAnActiveRunAndWaitQueuesBehindIt(t *testing.T) {
	w, first := applyUntilScriptRuns(t)
	w.tasks("extra")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next, extra]}`)
	ci := w.with("SLIPWAY_ACTOR=ci")
	for _, command := range [][]string{{"apply"}, {"destroy"}, {"task", "install"}, {"state", "reset"}} {
		ci.fails(append(command, "--yes")...).
			prints("apply by tester", "another command is carrying it out", "--wait", "--supersede")
	}
	ci.fails("apply", "--supersede").prints("no terminal")

	asking, keyboard := ci.onTerminal("apply")
	before, _, _ := strings.Cut(asking.prints("Supersede run 1? [y/N]").output(), "Supersede run 1?")
	assert.Contains(t, before, "extra", "the plan comes before the question")
	_, err := io.WriteString(keyboard, "n\n")
	require.NoError(t, err)
	asking.exits(1)

	queued := ci.start("apply", "--yes", "--wait").prints("Waiting for run 1")
	w.release("go")
	first.exits(0)
	queued.exits(0)
	assert.Equal(t, []string{"a/slow", "a/next", "a/extra"}, w.started())
}

func TestYesSupersedesAnAbandonedRunOnceItsScriptHasEnded(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	apply.signal(syscall.SIGINT).exits(1)
	w.tasks("other")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, other]}`)
	queued := w.start("apply", "--yes", "--wait").prints("slow is running on a")
	w.release("go")
	queued.exits(0).prints("Cancelling run 1")
	assert.Equal(t, []string{"a/slow", "a/other"}, w.started())
}

func TestACommandCarriesOutOnlyItsOwnClustersRun(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	apply.signal(syscall.SIGINT).exits(1)
	w.release("go")
	w.awaitScriptEnd()

	w.task("long", "hold staged")
	w.write("staging.yaml", "name: staging\nservers:\n  a: {tasks: [long]}")
	staging := w.start("apply", "--yes", "-f", "cluster.yaml", "-f", "staging.yaml")
	w.awaitStart("a/long")
	w.ok("status").prints("Run 1 is unfinished, and nothing is carrying it out")
	w.release("staged")
	staging.exits(0)
	w.ok("sync", "--cluster", "staging")
	assert.Equal(t, []string{"a/slow running 1", "a/next pending 0"}, w.taskStates())

	w.serveEmbedded()
	peer.Await(t, "slipway server to finish the run", func() bool { return w.status().LastRun.State == "succeeded" })
}

func TestAnInterruptLetsAGuardedChangeBeConfirmed(t *testing.T) {
	w := withHost(t)
	w.task("slow", `echo $$ >"$T/pid"; hold go`)
	w.operations("slow", "", "rollback")
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next]}
tasks:
  slow: {confirm_timeout: 10m}`)
	apply := w.start("apply", "--yes")
	w.awaitPID("pid")
	apply.signal(syscall.SIGINT).prints("Waiting to confirm slow on a")
	apply.signal(syscall.SIGINT).exits(1).prints("Leaving at once", "Not confirmed: slow on a")

	connections := w.host.Connections()
	server := w.serveEmbedded()
	peer.Await(t, "the server to attach", func() bool { return w.host.Connections() > connections })
	server.signal(syscall.SIGTERM).prints("waiting to confirm")
	w.release("go")
	server.exits(0)
	w.awaitScriptEnd()
	assert.Equal(t, []string{"a/slow"}, w.started(), "nothing was rolled back, and nothing new started")
}

func TestARunWhoseWorkflowKeepsFailingIsShownAndCancelled(t *testing.T) {
	w, apply := applyUntilScriptRuns(t)
	c := w.dial(w.serveEmbedded().Address)
	run, err := entity.Run(t.Context(), c, "run/shop/1")
	require.NoError(t, err)
	// There is no such barrier, so the workflow's code panics.
	report := protocol.ServerReport{Nonce: run.Progress.Nonce, BarrierReports: []protocol.BarrierReport{{Barrier: 99}}}
	require.NoError(t, c.SignalWorkflow(t.Context(), "run/shop/1", "", protocol.ReportSignal, report))

	apply.prints("workflow run/shop/1 keeps failing", "index out of range")
	w.ok("status").prints("Failing: workflow run/shop/1", "index out of range")
	w.fails("pause").prints("has not confirmed it", "slipway cancel")
	w.ok("cancel").prints("Run 1 cannot end by itself")
	apply.exits(1)
	assert.False(t, alive(w.awaitPID("pid")))
	w.release("go")
	w.ok("apply", "--yes")
	assert.Equal(t, "terminated", w.runs()[0].State)
}

func TestARunWhoseActivityKeepsFailingIsShownAndCancelled(t *testing.T) {
	w := withHost(t)
	c := w.dial(w.serve().Address)
	w.spec(`
servers:
  a: {@HOST@}`)
	w.ok("apply", "--yes")
	var input protocol.RunInput
	require.NoError(t, json.Unmarshal([]byte(w.ok("export", "run-input").stdout.String()), &input))
	// The desired state has fewer servers than this, so the activity that assigns them panics.
	input.Progress = &protocol.RunProgress{Phase: protocol.PhaseServers, Scope: protocol.Scope{ServerCount: 3}}
	input.Progress.Owner.Cluster = "shop"
	input.Progress.Run = cluster.Run{
		Number:     2,
		WorkflowID: "run/shop/2",
		Nonce:      "n",
		Operation:  cluster.Apply,
		Desired:    input.Desired,
	}
	options := client.StartWorkflowOptions{ID: "run/shop/2", TaskQueue: protocol.MainQueue}
	_, err := c.ExecuteWorkflow(t.Context(), options, protocol.RunWorkflow, input)
	require.NoError(t, err)

	type failing struct{ Failing []struct{ Activity string } }
	peer.Await(t, "status to show it", func() bool { return len(decode[failing](w.ok("status", "--json")).Failing) > 0 })
	w.ok("status").prints("Failing: activity AssignServers of run/shop/2", "index out of range")
	w.ok("cancel").prints("keeps failing", "Run 2 cannot end by itself")
	w.ok("apply", "--yes")
}
