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

// quickTasks returns the names of tasks that all just note their start, and the starts that one server then has.
func (w *world) quickTasks(count int) (list string, starts []string) {
	var names []string
	for i := range count {
		names, starts = append(names, fmt.Sprint("t", i)), append(starts, fmt.Sprint("a/t", i))
	}
	w.tasks(names...)
	return strings.Join(names, ", "), starts
}

func TestQuickTasksShareAnActivityAndStayVisible(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	list, starts := w.quickTasks(8)
	w.task("t3", `[ -e "$T/once" ] || { touch "$T/once"; echo not yet; exit 7; }`)
	w.spec("\nservers: {a: {@HOST@, tasks: [" + list + "]}}\ntasks: {t3: {retries: 1, retry_delay: 10ms}}")
	assert.Equal(t, slices.Insert(starts, 3, "a/t3"), w.starts(0, "apply", "--yes"))
	assert.Contains(t, w.states(), "a/t3 completed 2")
	stored := w.storedHistories(address)
	for i := range 8 {
		assert.Contains(t, stored, fmt.Sprintf("install t%d on a", i))
	}
	w.ok("logs", "t1")

	before := w.serverEvents(address)
	w.ok("apply", "--yes").says("8 skipped")
	assert.Equal(t, before, w.serverEvents(address), "a server with nothing to do is not woken")

	// On a busy machine no task may have been quick. More servers then get a try.
	added := 0
	peer.Await(t, "a task to follow another", func() bool {
		if regexp.MustCompile(`install t\d on \w+: completed in `).MatchString(w.storedHistories(address)) {
			return true
		}
		added++
		w.edit("servers: {", fmt.Sprintf("servers: {s%d: {address: %s, tasks: [%s]}, ", added, w.host.IP, list))
		w.ok("apply", "--yes")
		return false
	})
}

// The server dies, or its workflow does, among tasks that the ledger has yet to hear of.
func TestNoQuickTaskRunsTwice(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"resumed", "cancelled", "terminated"} {
		t.Run(fate, func(t *testing.T) {
			w := withHost(t)
			server := w.serveEmbedded()
			list, starts := w.quickTasks(6)
			w.task("t3", fmt.Sprint("kill -9 ", server.command.Process.Pid))
			w.spec("\nservers: {a: {@HOST@, tasks: [" + list + "]}}")
			w.start("apply", "--yes", "--detach")
			server.exits(-1)
			switch fate {
			case "cancelled":
				w.ok("cancel")
			case "terminated":
				// This keeps the server that status starts, which carries out no changes.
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
			assert.Equal(t, []string{"a/t0 completed 1", "a/t1 completed 1", "a/t2 completed 1", "a/t3 completed 1", "a/t4 completed 1", "a/t5 completed 1"}, w.states())
		})
	}
}
