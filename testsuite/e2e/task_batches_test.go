package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/peer"
)

// quickTasks writes tasks that only record their start. It returns their names for a spec, and what they record when
// they run on server a.
func (w *workstation) quickTasks(count int) (list string, starts []string) {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("t", i))
		starts = append(starts, fmt.Sprint("a/t", i))
	}
	w.tasks(names...)
	return strings.Join(names, ", "), starts
}

func TestQuickTasksRunInOneBatchAndStayVisible(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	list, starts := w.quickTasks(8)
	w.task("t3", `[ -e "$T/once" ] || { touch "$T/once"; echo not yet; exit 7; }`)
	w.spec("\nservers: {a: {@HOST@, tasks: [" + list + "]}}\ntasks: {t3: {retries: 1, retry_delay: 10ms}}")
	assert.Equal(t, slices.Insert(starts, 3, "a/t3"), w.startedBy(0, "apply", "--yes"))
	assert.Contains(t, w.taskStates(), "a/t3 completed 2")
	stored := w.storedHistories(address)
	for i := range 8 {
		assert.Contains(t, stored, fmt.Sprintf("install t%d on a", i))
	}
	w.ok("logs", "t1")

	before := w.serverEvents(address)
	w.ok("apply", "--yes").prints("8 skipped")
	assert.Equal(t, before, w.serverEvents(address), "a server with nothing to do gets no message")

	// On a busy machine no task may have been quick. The test then tries again on another server.
	added := 0
	peer.Await(t, "two tasks to run in one batch", func() bool {
		if regexp.MustCompile(`install t\d on \w+: completed in `).MatchString(w.storedHistories(address)) {
			return true
		}
		added++
		w.edit("servers: {", fmt.Sprintf("servers: {s%d: {address: %s, tasks: [%s]}, ", added, w.host.IP, list))
		w.ok("apply", "--yes")
		return false
	})
}

// Temporal is killed in the middle of a batch, whose tasks are not in the ledger yet. The run is then resumed,
// cancelled or terminated.
func TestNoQuickTaskRunsTwice(t *testing.T) {
	t.Parallel()
	for _, outcome := range []string{"resumed", "cancelled", "terminated"} {
		t.Run(outcome, func(t *testing.T) {
			w := withHost(t)
			server := w.serveEmbedded()
			list, starts := w.quickTasks(6)
			w.task("t3", fmt.Sprint("kill -9 ", server.command.Process.Pid))
			w.spec("\nservers: {a: {@HOST@, tasks: [" + list + "]}}")
			w.start("apply", "--yes", "--detach")
			server.exits(-1)
			switch outcome {
			case "cancelled":
				w.ok("cancel")
			case "terminated":
				// The lock keeps up the embedded server that status starts. That server has no worker for changes.
				unlock, err := statedir.Dir(w.path("state")).LockShared(t.Context(), statedir.ClientsLock)
				require.NoError(t, err)
				w.status()
				address := decode[struct{ Address string }](w.ok("server", "status", "--json")).Address
				w.temporal(address, "workflow", "terminate", "--workflow-id", "server/shop/a").exits(0)
				w.temporal(address, "workflow", "terminate", "--workflow-id", "run/shop/1").exits(0)
				unlock()
			}
			w.ok("apply", "--yes")
			assert.Equal(t, starts, w.started())
			assert.Equal(t, []string{
				"a/t0 completed 1",
				"a/t1 completed 1",
				"a/t2 completed 1",
				"a/t3 completed 1",
				"a/t4 completed 1",
				"a/t5 completed 1",
			}, w.taskStates())
		})
	}
}
