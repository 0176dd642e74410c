package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestSecondApplyRunsNothing(t *testing.T) {
	w := withHost(t)
	w.tasks("os", "app", "tools")
	w.spec(`
servers:
  a: {@HOST@, tasks: [app, tools, os]}
tasks:
  app: {depends_on: [os]}`)

	first := w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/tools", "a/os", "a/app"}, w.started(),
		"listed order, except where a dependency says otherwise")
	assert.Contains(t, first.stdout.String(), "3 completed")
	assert.Contains(t, first.stderr.String(), "Next: slipway status")
	assert.Contains(t, first.stderr.String(), "os: started")
	assert.Equal(t, 2, w.host.Connections(), "one connection serves the plan, and one the whole run")
	assert.False(t, w.embeddedServerRuns(), "the embedded server ends with the last command")

	before := w.status()
	second := w.ok("apply", "--yes").prints("3 skipped")
	assert.Regexp(t, `os: skipped, completed \d{4}-\d\d-\d\d \d\d:\d\d:\d\d`, second.stderr.String())
	assert.Len(t, w.started(), 3)

	after := w.status()
	assert.Equal(t, before.Servers, after.Servers)
	assert.Equal(t, "shop", after.Cluster)
	assert.Equal(t, 1, after.Generation)
	assert.Equal(t, "running", after.Servers[0].ProviderState)
	task := after.Servers[0].Tasks[0]
	assert.NotEmpty(t, task.StartedAt)
	assert.NotEmpty(t, task.EndedAt)
	task.StartedAt = ""
	task.EndedAt = ""
	assert.Equal(t, taskStatus{
		Name:        "app",
		State:       "completed",
		Attempts:    1,
		Operation:   "install",
		Profile:     "default",
		RequestedBy: "tester",
		Source:      "run",
	}, task)

	for _, private := range []string{"state", "work/shop/a"} {
		info, err := os.Stat(w.path(private))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), private)
	}
	assert.FileExists(t, w.path("work/shop/a/done/os"))
}

func TestScriptSeesItsContract(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.write("tasks/show/install.sh", "\ufeff#!/bin/sh -e\r\n"+strings.ReplaceAll(w.script("", `
for name in SLIPWAY_CLUSTER SLIPWAY_SERVER SLIPWAY_TASK SLIPWAY_OP SLIPWAY_ROLE SLIPWAY_PUBLIC_IP SLIPWAY_PRIVATE_IP \
  PARAM_VERSION PARAM_ANSWER PARAM_MODE PARAM_TRICKY PARAM_LIST PARAM_FROM_DEFAULTS PARAM_ESCAPED; do
  eval "printf %s \"\$$name\"" >"$T/$name"
done
cat "data/a b.txt" >"$T/file"
cat >"$T/stdin"
echo "$-" >"$T/flags"
test -d "$SLIPWAY_OUTPUTS" -a -d "$SLIPWAY_SECRET_OUTPUTS"`), "\n", "\r\n"))
	w.write("tasks/show/data/a b.txt", "kept\r\nas is")
	w.write("tasks/show/task.yaml", "params: {from_defaults: yes, version: 0}")
	w.spec(`
servers:
  a: {@HOST@, private_address: 10.0.0.7, role: Control-Plane, tasks: [{name: show, params: {mode: 0755}}]}
tasks:
  show:
    params:
      version: 1.10
      answer: no
      tricky: "it's \"$(touch pwned)\" ` + "`id`" + ` \\ \n.\nüñí\n"
      list: [1.10, a, {b: true}]
      escaped: {value: {env: HOME}}`)
	w.ok("apply", "--yes")
	for name, want := range map[string]string{
		"SLIPWAY_CLUSTER":     "shop",
		"SLIPWAY_SERVER":      "a",
		"SLIPWAY_TASK":        "show",
		"SLIPWAY_OP":          "install",
		"SLIPWAY_ROLE":        "control-plane",
		"SLIPWAY_PUBLIC_IP":   w.host.IP,
		"SLIPWAY_PRIVATE_IP":  "10.0.0.7",
		"PARAM_VERSION":       "1.10",
		"PARAM_ANSWER":        "no",
		"PARAM_MODE":          "0755",
		"PARAM_FROM_DEFAULTS": "yes",
		"PARAM_TRICKY":        "it's \"$(touch pwned)\" `id` \\ \n.\nüñí\n",
		"PARAM_LIST":          `[1.10,"a",{"b":true}]`,
		"PARAM_ESCAPED":       `{"env":"HOME"}`,
		"file":                "kept\r\nas is",
		"stdin":               "",
	} {
		assert.Equal(t, want, w.read("trace/"+name), name)
	}
	assert.Contains(t, w.read("trace/flags"), "e", "the #! line's argument counts")
}

func TestFailureBlocksDependentsAndRunsAgain(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("app", "site", "tools")
	w.task("db", `[ -e "$T/fixed" ] || { seq 100; echo "disk on fire" >&2; exit 7; }`)
	w.spec(`
servers:
  db-1: {@HOST@, tasks: [db, tools]}
  web-1: {@HOST@, tasks: [app, site, tools]}
tasks:
  db: {retries: 1, retry_delay: 10ms}
  app: {depends_on: [{task: db, server: db-1}]}
  site: {depends_on: [app]}`)

	failed := w.fails("apply", "--yes").stdout.String()
	assert.Contains(t, failed, "db-1: db failed in attempt 2: exit status 7")
	assert.Contains(t, failed, "| 100\n    | disk on fire\n")
	assert.NotContains(t, failed, "| 50\n", "only the end of the log")
	assert.Contains(t, failed, "web-1: app is blocked: needs db on db-1, which failed")
	assert.Contains(t, failed, "web-1: site is blocked: needs app, which is blocked")
	assert.Equal(t, []string{
		"db-1/db failed 2",
		"db-1/tools completed 1",
		"web-1/app blocked 0",
		"web-1/site blocked 0",
		"web-1/tools completed 1",
	}, w.taskStates())

	w.release("fixed")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"db-1/db", "web-1/app", "web-1/site"}, w.started()[4:])
	assert.Equal(t, []string{
		"db-1/db completed 3",
		"db-1/tools completed 1",
		"web-1/app completed 1",
		"web-1/site completed 1",
		"web-1/tools completed 1",
	}, w.taskStates())

	runs := w.runs()
	require.Len(t, runs, 2)
	assert.Equal(t, []string{"failed", "succeeded"}, []string{runs[0].State, runs[1].State})
	assert.Equal(t, 2, runs[0].Totals["blocked"])
	w.ok("history", "--server", "db-1").prints("db: started (attempt 2)", "db: failed: exit status 7", "db: completed in")
}

func TestOnErrorStopEndsOnlyThatServer(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("later")
	w.task("first", `[ "$SLIPWAY_SERVER" = good ]`)
	w.spec(`
servers:
  bad: {@HOST@, tasks: [first, later]}
  good: {@HOST@, tasks: [first, later]}
tasks:
  first: {on_error: Stop, retries: 0}`)
	w.fails("apply", "--yes").prints("bad: later did not run: first failed, and its on_error is stop")
	assert.Equal(t, []string{
		"bad/first failed 1", "bad/later pending 0", "good/first completed 1", "good/later completed 1",
	}, w.taskStates())
}

func TestOnErrorPauseWaitsForResume(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("later", "app")
	w.task("first", `[ -e "$T/fixed" ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [first, later]}
  b: {@HOST@, tasks: [app]}
tasks:
  first: {on_error: pause}
  app: {depends_on: [{task: first, server: a}]}`)
	apply := w.start("apply", "--yes").prints("waiting for slipway resume (first failed", "waiting for first on a")
	assert.Equal(t, []string{"a/first failed 1", "a/later pending 0", "b/app pending 0"}, w.taskStates())

	w.release("fixed")
	w.ok("resume").prints("Run 1 is resumed")
	apply.exits(0)
	assert.Equal(t, []string{"a/first completed 2", "a/later completed 1", "b/app completed 1"}, w.taskStates())
}

func TestPauseLetsScriptsFinishAndStartsNoMore(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("first", "hold go")
	w.tasks("second")
	w.spec(`
servers:
  a: {@HOST@, tasks: [first, second]}`)
	w.fails("pause").prints("no unfinished run")
	apply := w.start("apply", "--yes")
	w.awaitStart("a/first")
	w.ok("pause")
	w.release("go")
	apply.prints("first: completed", "a  waiting for slipway resume (paused by tester)")
	assert.Equal(t, "paused", w.status().LastRun.State)
	assert.Equal(t, []string{"a/first"}, w.started())

	w.ok("resume")
	apply.exits(0)
	assert.Equal(t, []string{"a/first", "a/second"}, w.started())
}

func TestParallelTasksAndLocks(t *testing.T) {
	w := withHost(t)
	w.serve()
	var free []string
	for i := range 11 {
		free = append(free, fmt.Sprintf("free%d", i))
		w.task(free[i], "hold go")
	}
	w.task("apt1", "hold apt")
	w.task("apt2", `[ -e "$T/apt" ]`)
	w.task("surplus", `[ -e "$T/apt" ]`)
	w.spec(`
servers:
  a: {@HOST@, parallel_tasks: 12, tasks: [apt1, apt2, ` + strings.Join(free, ", ") + `, surplus]}
tasks:
  apt1: {lock: apt}
  apt2: {lock: apt}`)
	apply := w.start("apply", "--yes")
	peer.Await(t, "twelve scripts at once, more than one connection may carry", func() bool {
		return len(w.started()) >= 12
	})
	assert.NotContains(t, w.started(), "a/apt2")
	assert.NotContains(t, w.started(), "a/surplus")
	w.release("apt")
	w.awaitStart("a/apt2", "a/surplus")
	w.release("go")
	apply.exits(0)
}

func TestDependenciesOnPools(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("app", `case $SLIPWAY_SERVER in web-1) hold go ;; web-3) exit 1 ;; esac`)
	w.tasks("any", "two", "all")
	w.spec(`
pools:
  web: {count: 3, exclude: [web-2], tasks: [app]}
servers:
  web-1: {@HOST@}
  web-3: {@HOST@}
  web-4: {@HOST@}
  edge: {@HOST@, role: edge, tasks: [all, two, any]}
tasks:
  all: {depends_on: [{task: app, pool: web}]}
  two: {depends_on: [{task: app, role: worker, require: 2}]}
  any: {depends_on: [{task: app, pool: web, require: any}]}`)
	apply := w.start("apply", "--yes").prints("any: completed", "all: blocked: needs app on web-3, which failed")
	assert.NotContains(t, w.started(), "edge/two")
	w.release("go")
	apply.exits(1).prints("two: completed")
}

// ignoresSIGTERM is a script with a child that ignores SIGTERM.
const ignoresSIGTERM = `sh -c 'trap "" TERM; echo $$ >"$1/child"; while [ -d "$1" ]; do sleep 0.1; done' - "$T" &
echo waiting; wait`

func TestTimeoutKillsTheProcessGroup(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("slow", ignoresSIGTERM)
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow]}
tasks:
  slow: {timeout: 15s}`)
	w.fails("apply", "--yes").prints("slow failed in attempt 1: killed at its timeout", "| waiting")
	child := w.awaitPID("child")
	peer.Await(t, "the child to die", func() bool { return !alive(child) })
}

func TestCancelKillsTheProcessGroup(t *testing.T) {
	w := withHost(t)
	w.task("slow", ignoresSIGTERM)
	w.tasks("later")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow, later]}
tasks:
  slow: {retries: 3}`)
	apply := w.start("apply", "--yes")
	child := w.awaitPID("child")
	w.with("SLIPWAY_ACTOR=colleague").ok("cancel", "--cluster", "shop").prints("was cancelled")
	apply.exits(1).prints("cancelled by colleague")
	peer.Await(t, "the child to die", func() bool { return !alive(child) })
	assert.Equal(t, []string{"a/slow failed 1", "a/later pending 0"}, w.taskStates())
}

func TestDaemonsOutliveTheirScript(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("service", `hold never & echo $! >"$T/daemon"`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [service]}`)
	w.ok("apply", "--yes")
	daemon := w.awaitPID("daemon")
	assert.True(t, alive(daemon))
	require.NoError(t, syscall.Kill(daemon, syscall.SIGKILL))
}

func TestUnreachableServerBlocksNoOther(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "app")
	deadIP, _ := sshd.Address()
	spec := `
servers:
  dead: {address: ` + deadIP + `, ssh: {connect_timeout: LIMIT}, tasks: [os]}
  fine: {@HOST@, tasks: [os, app]}
tasks:
  app: {depends_on: [{task: os, server: dead}]}`

	w.spec(strings.Replace(spec, "LIMIT", "1h", 1))
	apply := w.start("apply", "--yes").prints("os: completed", "waiting for SSH", "connection refused")
	w.ok("cancel")
	apply.exits(1)

	w.spec(strings.Replace(spec, "LIMIT", "1s", 1))
	w.fails("apply", "--yes").prints(
		"dead: gave up waiting for SSH after 1s", "--exclude dead", "app is blocked: needs os on dead, which has not run",
	)
	assert.Equal(t, "unknown", w.status().Servers[0].ProviderState)

	w.start("apply", "--yes", "--exclude", "deaf").exits(2).prints(`did you mean "dead"?`)
	assert.NotContains(t, w.fails("apply", "--yes", "--exclude", "dead").prints("app is blocked").output(), "SSH")
	w.spec(strings.Replace(strings.Split(spec, "\ntasks:")[0], "LIMIT", "1h", 1))
	w.ok("apply", "--yes", "--exclude", "dead")
	assert.Equal(t, []string{"fine/os", "fine/app"}, w.started())
}

func TestExcludedServerStillSatisfiesDependents(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("db", "app")
	w.spec(`
servers:
  a: {@HOST@, tasks: [db]}
  b: {@HOST@, tasks: [app]}
tasks:
  app: {depends_on: [{task: db, server: a}]}`)
	w.ok("apply", "--yes", "--server", "a")
	assert.Equal(t, []string{"a/db completed 1", "b/app pending 0"}, w.taskStates())
	w.ok("apply", "--yes", "--exclude", "a")
	assert.Equal(t, []string{"a/db", "b/app"}, w.started())
}

func TestLogs(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("big", `seq 100000; [ -e "$T/once" ] || { touch "$T/once"; echo first try; exit 1; }`)
	w.task("slow", `echo early; hold go; printf 'late, no newline'`)
	w.task("last", `echo the end`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [big, slow, last]}
tasks:
  big: {retries: 1, retry_delay: 10ms}`)
	w.ok("apply", "--yes", "--detach")
	w.awaitStart("a/slow")
	follow := w.start("logs", "--follow", "--tail", "1").prints("a slow | early")
	w.release("go")
	assert.Equal(t,
		"a big | 100000\na slow | early\na slow | late, no newline\na last | the end\n", follow.exits(0).stdout.String(),
	)

	lines := strings.Fields(w.ok("logs", "a", "big").stdout.String())
	assert.Len(t, lines, 100000, "several pages")
	numerically := func(a, b string) int { return strings.Compare(fmt.Sprintf("%7s", a), fmt.Sprintf("%7s", b)) }
	assert.True(t, slices.IsSortedFunc(lines, numerically))
	assert.Equal(t, "first try\n", w.ok("logs", "big", "--server", "a", "--attempt", "1", "--tail", "1").stdout.String())
	assert.JSONEq(t,
		`{"server":"a","task":"last","attempt":1,"line":"the end"}`, w.ok("logs", "last", "--json").stdout.String(),
	)
	w.start("logs", "lats").exits(2).prints(`did you mean "last"?`)

	w.host.SetDown(true)
	w.fails("logs", "last").prints("a: cannot read the log of last")
}
