package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/recordings"
)

// These types are written out, and not shared with the product, so that a renamed field fails a test.
type (
	syncReport struct {
		Scheduled bool           `json:"scheduled"`
		StartedAt string         `json:"started_at"`
		Age       string         `json:"age"`
		Totals    map[string]int `json:"totals"`
		Drift     []struct {
			Kind, Subject, Detail string
			Repaired              bool
		} `json:"drift"`
		Errors  []string       `json:"errors"`
		Notes   []string       `json:"notes"`
		Servers []serverStatus `json:"servers"`
	}
	syncStatus struct {
		Last     *syncReport `json:"last_sync"`
		Schedule *struct {
			Every          string
			Paused, Served bool
		} `json:"sync_schedule"`
	}
)

// sync runs the command to its end, and checks its exit status.
func (w *workstation) sync(status int, flags ...string) syncReport {
	w.t.Helper()
	return decode[syncReport](w.start(append([]string{"sync", "--json", "--exit-code"}, flags...)...).exits(status))
}

func (w *workstation) syncStatus() syncStatus {
	w.t.Helper()
	return decode[syncStatus](w.ok("status", "--json"))
}

// findings lists the drift as "KIND SUBJECT: DETAIL".
func (r syncReport) findings() (lines []string) {
	for _, finding := range r.Drift {
		line := fmt.Sprintf("%s %s: %s", finding.Kind, finding.Subject, finding.Detail)
		if finding.Repaired {
			line += " (repaired)"
		}
		lines = append(lines, line)
	}
	return lines
}

// syncEvents lists what syncs have put in a server's log, as "KIND TASK: DETAIL".
func (w *workstation) syncEvents(server string) (lines []string) {
	w.t.Helper()
	type event struct {
		Kind, Task, Detail, Source string
		RequestedBy                string `json:"requested_by"`
	}
	for _, e := range decode[struct{ Events []event }](w.ok("history", "--json", "--server", server)).Events {
		if e.Source == "sync" {
			assert.Equal(w.t, "system", e.RequestedBy)
			lines = append(lines, strings.TrimSpace(e.Kind+" "+e.Task)+": "+e.Detail)
		}
	}
	return lines
}

// serverEvents counts the signals and updates that have reached the Server workflows. Their other events do not count,
// as some may come after a command has ended.
func (w *workstation) serverEvents(address string) (count int) {
	w.t.Helper()
	c := w.dial(address)
	for _, server := range w.status().Servers {
		events, err := recordings.Events(w.t.Context(), c, "server/shop/"+server.Name)
		require.NoError(w.t, err)
		for _, event := range events {
			signalled := event.GetWorkflowExecutionSignaledEventAttributes() != nil
			updated := event.GetWorkflowExecutionUpdateAcceptedEventAttributes() != nil
			if signalled || updated {
				count++
			}
		}
	}
	require.NotZero(w.t, count)
	return count
}

// addProbes gives tasks a probe that records its start in trace/probed, and then runs what setProbe has last set.
func (w *workstation) addProbes(tasks ...string) {
	for _, task := range tasks {
		script := w.script("", `. "$T/$SLIPWAY_TASK.does"`)
		w.write("tasks/"+task+"/probe.sh", strings.Replace(script, "/started", "/probed", 1))
		w.setProbe(task, "exit 0")
	}
	w.write("trace/probed", "")
}

func (w *workstation) setProbe(task, body string) { w.write("trace/"+task+".does", body+"\n") }

// probes returns the probes that have started since it was last called.
func (w *workstation) probes() []string {
	defer w.write("trace/probed", "")
	return strings.Fields(w.read("trace/probed"))
}

func TestProbesUpdateTheLedger(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	w.env = append(w.env, "DB_PASSWORD=a-password-that-a-probe-prints")
	w.task("db", `echo pg >"$SLIPWAY_OUTPUTS/dsn"`)
	w.tasks("app", "cache", "plain")
	w.addProbes("db", "app", "cache")
	w.setProbe("app", `[ "$SLIPWAY_OP $PARAM_DSN" = "probe pg" ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [db, app, cache, plain]}
tasks:
  db: {params: {password: {env: DB_PASSWORD}}}
  app: {depends_on: [db], params: {dsn: {output: db.dsn}}}`)
	w.fails("sync").prints("has not been applied")
	w.ok("apply", "--yes")
	w.fails("sync", "pause").prints("has no scheduled sync")
	assert.Nil(t, w.syncStatus().Last)

	before := w.serverEvents(address)
	assert.Equal(t, 3, w.sync(0).Totals["ready"])
	assert.Equal(t, before, w.serverEvents(address), "nothing was new")
	assert.Regexp(t, `Last sync \d+s ago: no drift`, w.ok("status").output())

	w.setProbe("db", `echo noise; echo "$PARAM_PASSWORD is refused" >&2; exit 1`)
	w.setProbe("cache", "exit 7")
	w.ok("sync").prints("Drift: a/db: unknown: probe.sh says not ready: *** is refused", "2 differences")
	assert.Equal(t, []string{
		"a/db unknown 1", "a/app completed 1", "a/cache unknown 1", "a/plain completed 1",
	}, w.taskStates())
	before = w.serverEvents(address)
	w.setProbe("cache", "exit 1")
	assert.Len(t, w.sync(3).Drift, 2)
	assert.Equal(t, before, w.serverEvents(address), "they were unknown already")

	w.probes()
	w.setProbe("cache", "exit 0")
	w.sync(0, "--skip-ssh")
	w.host.SetDown(true)
	down := w.sync(3)
	assert.Equal(t, []string{"ssh", "unknown"}, []string{down.Drift[0].Kind, down.Servers[0].ProviderState})
	assert.Empty(t, w.probes())
	assert.Contains(t, w.taskStates(), "a/app completed 1", "it was not probed")
	w.host.SetDown(false)
	assert.Equal(t, "running", w.sync(3).Servers[0].ProviderState)
	events := w.syncEvents("a")
	require.Len(t, events, 5)
	assert.Equal(t, []string{
		"sync-unknown db: probe.sh says not ready: *** is refused", "sync-unknown cache: probe.sh ended with exit status 7",
	}, events[:2])
	assert.Contains(t, events[2], "server: SSH does not answer")
	assert.Equal(t, []string{"server: SSH answers", "sync-confirmed cache: was unknown; probe.sh says ready"}, events[3:])

	applyProbesFirst(w)
	left, err := os.ReadDir(w.path("work/shop/a/probes"))
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.NotContains(t, w.everythingStored(address), "a-password-that-a-probe-prints")
	assertReplays(t, w.histories(address))
}

// applyProbesFirst checks that an apply probes an unknown task before it runs it. db must be unknown, and not ready.
func applyProbesFirst(w *workstation) {
	t := w.t
	w.fails("apply", "--yes").prints("db is unknown: probe.sh says not ready: *** is refused; " +
		"to install it again, use apply --rerun db")
	w.setProbe("db", "exit 0")
	assert.Empty(t, w.startedBy(0, "apply", "--yes", "--rerun", "db"), "ready is completed, whatever the flags")
	assert.Len(t, w.started(), 4)
	assert.Contains(t, w.taskStates(), "a/db completed 1")

	w.setProbe("db", "exit 1")
	w.sync(3)
	assert.Equal(t, []string{"a/db"}, w.startedBy(0, "apply", "--yes", "--rerun", "a/db"))

	// A task that has changed while its state was unknown is updated once it probes ready.
	w.sync(3)
	w.setProbe("db", "exit 0")
	w.operations("db", "", "update")
	assert.Equal(t, []string{"a/db:update"}, w.startedBy(0, "apply", "--yes"))
}

func TestConfirmAdoptsARunningHost(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("broken", "exit 1")
	w.tasks("db", "app", "plain")
	w.addProbes("db", "app", "broken")
	w.setProbe("broken", "exit 1")
	w.spec(`
servers:
  a: {@HOST@, tasks: [db, app, broken, plain]}
tasks:
  app: {depends_on: [db], params: {dsn: {output: db.dsn}}}`)
	w.fails("sync", "--confirm").prints("slipway state adopt")
	w.ok("state", "adopt", "a", "--yes")
	w.sync(0)
	assert.Empty(t, w.probes(), "without --confirm no answer could change anything")

	assert.Equal(t, []string{"task a/broken: pending: probe.sh says not ready"}, w.sync(3, "--confirm").findings())
	assert.Equal(t, []string{
		"a/db completed 0", "a/app completed 0", "a/broken pending 0", "a/plain pending 0",
	}, w.taskStates())
	assert.FileExists(t, w.path("work/shop/a/done/db"))
	assert.Equal(t, []string{"a/broken", "a/plain"}, w.startedBy(1, "apply", "--yes"))

	w.setProbe("broken", "exit 0")
	w.sync(0)
	assert.Contains(t, w.taskStates(), "a/broken failed 1")
	w.sync(0, "--confirm")
	assert.Empty(t, w.startedBy(0, "apply", "--yes"))
}

func TestRunsTakePrecedenceOverASync(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("db", "app")
	w.operations("db", "hold restarted", "restart")
	w.addProbes("db", "app")
	servers := `
tasks: {db: {probe: {timeout: 5m}}}
servers:
  a: {@HOST@, tasks: [db]}
  b: {@HOST@, tasks: [app]}`
	w.spec(servers)
	w.ok("apply", "--yes")

	w.setProbe("db", "exit 1")
	restart := w.start("task", "restart", "db", "--server", "a", "--yes")
	w.awaitStart("a/db:restart")
	peer.Await(t, "the run to be done with b", func() bool { return w.sync(0).Totals["busy"] == 1 })
	assert.Equal(t, []string{"b/app"}, w.probes())
	w.release("restarted")
	restart.exits(0)

	// Each of these runs overtakes a sync whose probe has seen the task broken.
	overtaken := func(name string, args ...string) *process {
		w.setProbe("db", `echo $$ >"$T/`+name+`.pid"; hold `+name+"; exit 1")
		sync := w.start("sync", "--exit-code")
		w.awaitPID(name + ".pid")
		w.ok(args...)
		w.release(name)
		return sync
	}
	overtaken("same", "task", "restart", "db", "--yes").exits(0).prints("looked at 1 server")
	last := w.syncStatus().Last.StartedAt
	w.spec(servers + "\nparallel_tasks: 2")
	overtaken("newer", "apply", "--yes").exits(1).prints("so the result is dropped")
	assert.Equal(t, last, w.syncStatus().Last.StartedAt)
	assert.Empty(t, w.syncEvents("a"))
}

func TestASyncDoesNotContinueAnInterruptedRun(t *testing.T) {
	w := withHost(t)
	w.task("slow", "hold go")
	w.tasks("next")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, next]}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	apply.signal(syscall.SIGINT).exits(1)
	w.release("go")
	assert.Contains(t, w.sync(0).Notes[0], "run 1 is unfinished")
	assert.Equal(t, []string{"a/slow running 1", "a/next pending 0"}, w.taskStates())
}
