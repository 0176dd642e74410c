package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestAFullDiskOnAHost(t *testing.T) {
	w := newWorkstation(t)
	w.serve()
	machine := sshd.StartOpenSSH(t, w.publicKey)
	machine.Run("mkdir /var/lib/slipway && mount -t tmpfs -o size=1m none /var/lib/slipway")
	w.task("fills", "cat /dev/zero >/var/lib/slipway/filler || true")
	w.task("crams", "")
	w.specForMachine(machine, "user: root", "servers: {a: {@HOST@, tasks: [fills]}}")
	w.ok("apply", "--yes")
	machine.Run(`grep -q '^v1 fills/1-' /var/lib/slipway/shop/a/done/fills
cat /dev/zero >>/var/lib/slipway/filler || true`)

	w.specForMachine(machine, "user: root", "servers: {a: {@HOST@, tasks: [fills, crams]}}")
	w.fails("apply", "--yes").prints("No space left on device", "make room on the host")
	assert.Equal(t, []string{"a/fills"}, w.started())

	machine.Run("rm /var/lib/slipway/filler")
	assert.Equal(t, []string{"a/crams"}, w.startedBy(0, "apply", "--yes"))
}

func TestAScriptThatPrintsAGigabyte(t *testing.T) {
	peer.Slow(t)
	const mebibyte = 1 << 20
	w := withHost(t)
	server := w.serveEmbedded()
	w.task("loud", `yes "$(printf %0999d 0)" | head -c 1000000000; echo the last words; exit 3`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [loud]}`)
	w.fails("apply", "--yes").prints("the last words")
	assert.Less(t, len(w.ok("logs", "--tail", "3").prints("the last words").output()), 10_000)

	assert.Less(t, server.peakMemory(), 700*mebibyte, "the log has passed through the worker's memory")
	assert.Less(t, len(w.storedHistories(server.Address)), mebibyte)
}

func TestNothingIsLostWithTheClosedWorkflows(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	address := w.externalTemporal("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20")
	w = w.with("TEMPORAL_ADDRESS=" + address)
	worker := w.start("worker").prints("Ready")
	w.task("db", `echo kept >"$SLIPWAY_OUTPUTS/dsn"`)
	w.operations("db", `cat farewell`, "delete")
	w.write("tasks/db/farewell", "from a file of the first apply")
	w.task("app", `[ "$PARAM_DSN" = kept ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [db]}`)
	for range 4 {
		w.ok("apply", "--yes", "--force")
	}
	before := w.status()

	c := w.dial(address)
	deleted := map[string]bool{}
	peer.Await(t, "the closed workflows to be deleted", func() bool {
		closed, err := c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{
			Query: "ExecutionStatus != 'Running'",
		})
		require.NoError(t, err)
		for _, info := range closed.GetExecutions() {
			_, _ = c.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
				Namespace:         "default",
				WorkflowExecution: info.GetExecution(),
			})
			deleted[info.GetType().GetName()] = true
		}
		return len(closed.GetExecutions()) == 0 && deleted["Run"] && deleted["Cluster"] && deleted["Server"]
	})
	// A new worker has nothing in its caches.
	worker.signal(syscall.SIGTERM).exits(0)
	w.start("worker").prints("Ready")

	assert.Equal(t, before, w.status())
	assert.Len(t, w.runs(), 4)
	w.spec(`
servers:
  a: {@HOST@, tasks: [db, {name: app, params: {dsn: {output: db.dsn}}}]}`)
	assert.Equal(t, []string{"a/app"}, w.startedBy(0, "apply", "--yes"))
	require.NoError(t, os.RemoveAll(w.path("tasks/db")))
	w.spec(`
servers:
  a: {@HOST@}`)
	w.ok("apply", "--yes")
	w.ok("task", "delete", "db", "--yes", "--force")
}
