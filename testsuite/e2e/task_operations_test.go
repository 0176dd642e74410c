package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOperationsNeedNoInstallAndKeepTheInstallState(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "app")
	w.operations("app", `[ ! -e "$T/broken" ] || { echo "no luck"; exit 3; }`, "update", "restart", "config", "scripts")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os, app]}
tasks:
  app: {depends_on: [os]}`)

	assert.Equal(t, []string{"a/app:config"}, w.startedBy(0, "task", "config", "app"),
		"it runs although its dependency is not installed")
	w.fails("task", "install", "app").prints("app is blocked: needs os, which has not run")
	assert.Equal(t, []string{"a/os", "a/app"}, w.startedBy(0, "task", "install"))
	assert.Empty(t, w.startedBy(0, "task", "install", "app"))
	installed := w.status().Servers[0].Tasks[1]

	for _, operation := range []string{"update", "restart", "scripts"} {
		assert.Equal(t, []string{"a/app:" + operation}, w.startedBy(0, "task", operation),
			"tasks with no such script are skipped")
	}
	w.release("broken")
	w.with("SLIPWAY_ACTOR=colleague").fails("task", "Restart", "app").prints("restart of app failed", "| no luck")
	installed.Operation = "restart"
	installed.RequestedBy = "colleague"
	assert.Equal(t, installed, w.status().Servers[0].Tasks[1])
	w.ok("status").prints("restart failed")
	w.ok("history").prints("task restart app")
	assert.Empty(t, w.startedBy(0, "apply", "--yes"))

	for args, message := range map[string]string{
		"task restrat":             `did you mean "restart"?`,
		"task restart ap":          `did you mean "app"?`,
		"task restart os":          "has no restart.sh",
		"task restart --server b":  `no server "b"`,
		"task restart --pool web":  `no pool "web"`,
		"task restart --profile x": `no task has a profile "x"`,
	} {
		w.start(strings.Fields(args)...).exits(2).prints(message)
	}
}

func TestReinstallLeavesTheTaskPending(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("plain", "scripted")
	w.operations("scripted", "", "reinstall")
	w.spec(`
servers:
  a: {@HOST@, tasks: [plain, scripted]}`)
	w.ok("apply", "--yes")
	assert.Empty(t, w.startedBy(0, "task", "reset", "plain"))
	assert.Equal(t, []string{"a/scripted:reinstall"}, w.startedBy(0, "task", "reinstall", "scripted"))
	assert.Equal(t, []string{"a/plain pending 1", "a/scripted pending 1"}, w.taskStates())
	assert.NoFileExists(t, w.path("work/shop/a/done/plain"))
	assert.Equal(t, []string{"a/plain", "a/scripted"}, w.startedBy(0, "apply", "--yes"))
}

func TestDeleteRunsDependentsFirst(t *testing.T) {
	w := withHost(t)
	w.serve()
	for _, task := range []string{"db", "app", "site", "other"} {
		w.tasks(task)
		w.operations(task, `[ ! -e "$T/stuck" ] || [ "$SLIPWAY_TASK" != app ]`, "delete")
	}
	w.spec(`
servers:
  db-1: {@HOST@, tasks: [db, other]}
  web-1: {@HOST@, tasks: [app, site]}
tasks:
  app: {depends_on: [{task: db, server: db-1}]}
  site: {depends_on: [app]}`)
	w.start("task", "delete", "db", "--yes").exits(2).prints("has never run", "--force")
	w.ok("apply", "--yes")

	w.fails("task", "delete", "db").prints("site on web-1: depends on it", "nothing was done")
	w.start("task", "delete", "db", "--server", "db-1", "--yes").exits(2).
		prints("app on web-1 depends on what this would delete")
	w.release("stuck")
	assert.Equal(t, []string{"web-1/site:delete", "web-1/app:delete"}, w.startedBy(1, "task", "delete", "db", "--yes"))
	assert.Equal(t, []string{"db-1/db completed 1", "db-1/other completed 1", "web-1/app completed 1"}, w.taskStates())

	require.NoError(t, os.Remove(w.path("trace/stuck")))
	assert.Equal(t, []string{"web-1/app:delete", "db-1/db:delete"}, w.startedBy(0, "task", "delete", "db", "--yes"))
	assert.Equal(t, []string{"db-1/other completed 1", "web-1/site pending 0"}, w.taskStates(),
		"site is still in the spec")
	assert.NoFileExists(t, w.path("work/shop/db-1/done/db"))
}

func TestForcedDelete(t *testing.T) {
	w := withHost(t).with("WORD=hunter22")
	w.serve()
	w.tasks("old", "never", "unlisted")
	w.operations("old", `echo "$PARAM_PLAIN $PARAM_WORD" >"$T/seen"`, "delete")
	w.operations("never", "", "delete")
	w.operations("unlisted", "", "delete")
	w.spec(`
servers:
  a: {@HOST@, tasks: [{name: old, params: {plain: kept, word: {env: WORD}}}]}
  b: {@HOST@}`)
	w.ok("apply", "--yes")

	w = w.with("WORD=")
	require.NoError(t, os.RemoveAll(w.path("tasks/old")))
	w.spec(`
servers:
  a: {@HOST@}
  b: {@HOST@}`)
	w.ok("apply", "--yes").prints("old has left the spec, and stays installed")
	w.start("task", "delete", "old", "--yes").exits(2).prints("add --force")
	assert.Equal(t, []string{"a/old:delete"}, w.startedBy(0, "task", "delete", "old", "--force", "--yes"))
	assert.Equal(t, "kept hunter22\n", w.read("trace/seen"))
	assert.Empty(t, w.taskStates())

	assert.Equal(t,
		[]string{"b/unlisted:delete"}, w.startedBy(0, "task", "delete", "unlisted", "--server", "b", "--force", "--yes"),
	)
	w.start("task", "delete", "nowhere", "--force", "--yes").exits(2).prints("nothing matches")
	w.spec(`
servers:
  a: {@HOST@, tasks: [never]}
  b: {@HOST@}`)
	assert.Equal(t, []string{"a/never:delete"}, w.startedBy(0, "task", "delete", "never", "--force", "--yes"))
}

func TestChangedTasks(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("updatable", "fixed", "again", "same")
	w.operations("updatable", `[ ! -e "$T/broken" ]`, "update")
	spec := `
servers:
  a: {@HOST@, tasks: [updatable, fixed, again, same]}
tasks:
  updatable: {params: {v: %d}}
  fixed: {params: {v: %[1]d}}
  again: {on_change: install, params: {v: %[1]d}}
  same: {depends_on: [fixed], retries: %[1]d}`
	w.spec(fmt.Sprintf(spec, 1))
	w.ok("apply", "--yes")

	w.spec(fmt.Sprintf(spec, 2))
	w.release("broken")
	assert.Equal(t, []string{"a/updatable:update", "a/again"}, w.startedBy(1, "apply", "--yes"))
	assert.Equal(t, []string{
		"a/updatable completed 1", "a/fixed completed 1", "a/again completed 2", "a/same completed 1",
	}, w.taskStates())
	require.NoError(t, os.Remove(w.path("trace/broken")))
	assert.Equal(t, []string{"a/updatable:update"}, w.startedBy(1, "apply", "--yes"), "a failed update is tried again")
	w.fails("apply", "--yes").prints("a: fixed is outdated", "3 skipped, 1 outdated", "on_change: ignore")
	w.fails("apply").prints("on_change: ignore")
	w.start("plan", "--exit-code").exits(3).prints("1 task outdated")
	w.start("sync", "--exit-code").exits(3).prints("a/fixed")
	w.ok("status").prints("differs from the spec")

	w.edit("fixed: {", "fixed: {on_change: ignore, ")
	w.write("tasks/updatable/extra.conf", "new")
	assert.Equal(t, []string{"a/updatable:update"}, w.startedBy(0, "apply", "--yes"))
	w.ok("plan", "--exit-code")
	w.ok("sync", "--exit-code")
}

func TestOperationInTheSpec(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("base", "top")
	w.operations("base", "", "delete")
	w.operations("top", "", "delete")
	w.operations("report", "", "scripts")
	spec := `
servers:
  a: {@HOST@, tasks: [base, top, report]}
tasks:
  base: {operation: %s}
  top: {operation: %[1]s, depends_on: [base]}
  report: {operation: scripts}`
	w.spec(fmt.Sprintf(spec, "install"))
	assert.Equal(t, []string{"a/base", "a/top", "a/report:scripts"}, w.startedBy(0, "apply", "--yes"))
	w.spec(fmt.Sprintf(spec, "delete"))
	w.fails("task", "delete", "base").prints("top on a: depends on it")
	assert.Equal(t, []string{"a/top:delete", "a/base:delete", "a/report:scripts"}, w.startedBy(0, "apply", "--yes"))
	assert.Equal(t, []string{"a/report:scripts"}, w.startedBy(0, "apply", "--yes"))
}

func TestCorrectingTheLedger(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os")
	w.task("app", "exit 1")
	w.spec(`
pools:
  web: {count: 2, tasks: [os, app]}
servers:
  web-1: {@HOST@}
  web-2: {@HOST@}`)
	w.fails("apply", "--yes")
	require.NoError(t, os.Rename(w.path("cluster.yaml"), w.path("away.yaml")))
	admin := w.with("SLIPWAY_ACTOR=admin")
	assert.Empty(t, admin.startedBy(0, "state", "set", "app", "Completed", "--pool", "web", "--cluster", "shop"))
	assert.Empty(t, admin.startedBy(0, "state", "reset", "os", "--server", "web-2", "--cluster", "shop"))
	require.NoError(t, os.Rename(w.path("away.yaml"), w.path("cluster.yaml")))

	assert.Equal(t, []string{
		"web-1/os completed 1", "web-1/app completed 1", "web-2/os pending 1", "web-2/app completed 1",
	}, w.taskStates())
	assert.FileExists(t, w.path("work/shop/web-1/done/app"))
	assert.NoFileExists(t, w.path("work/shop/web-2/done/os"))
	assert.Regexp(t,
		`admin +app: corrected from failed to completed`, w.ok("state", "show", "app", "--server", "web-1").stdout.String(),
	)
	assert.Equal(t, "admin", decode[status](w.ok("state", "show", "--json")).Servers[1].Tasks[0].RequestedBy)
	w.ok("apply", "--yes").prints("1 completed, 3 skipped.")

	w.start("state", "set", "app", "running").exits(2).prints("cannot be set")
	w.start("state", "reset", "ap").exits(2).prints(`did you mean "app"?`)
	w.fails("state", "reset").prints("every task", "nothing was done")
	w.host.SetDown(true)
	w.ok("state", "reset", "--yes").prints("the ledger is corrected, but not the markers")
	assert.Equal(t, "web-1/os pending 1", w.taskStates()[0])
}

func TestFindingTasks(t *testing.T) {
	w := withHost(t)
	w.serve()
	note := func(path, what string) { w.write(path, w.script(":"+what, `[ ! -e "$T/fail-`+what+`" ]`)) }
	note("tasks/net/hetzner-csi/install.sh", "category")
	note("common/shared/install.sh", "common")
	note("tasks/app/default/install.sh", "default")
	note("tasks/app/canary/install.sh", "canary")
	note("tasks/app/canary/restart.sh", "canary-restart")
	note("tasks/both/install.sh", "library")
	for _, task := range []string{"own", "both", "reversed"} {
		note("hosts/a/"+task+"/install.sh", "host")
	}
	note("hosts/a/got/blue/install.sh", "host-blue")
	w.spec(`
task_paths: [tasks, common]
servers:
  a: {@HOST@, tasks: [hetzner_csi, shared, app, second-app, own, got, both, reversed, facts]}
tasks:
  hetzner-csi: {max_retries: 0}
  second-app: {uses: app, profile: canary}
  own: {mode: server}
  got: {install_mode: getfile, profile: blue}
  both: {mode: library-server}
  reversed: {uses: both, mode: server_library}`)
	w.release("fail-library")
	assert.Equal(t, []string{
		"a/hetzner_csi:category",
		"a/shared:common",
		"a/app:default",
		"a/second-app:canary",
		"a/own:host",
		"a/got:host-blue",
		"a/both:library",
		"a/reversed:host",
		"a/reversed:library",
	}, w.startedBy(1, "apply", "--yes"))
	require.NoError(t, os.Remove(w.path("trace/fail-library")))
	assert.Equal(t, []string{
		"a/both:library", "a/both:host", "a/reversed:host", "a/reversed:library",
	}, w.startedBy(0, "apply", "--yes"))
	assert.Contains(t, w.taskStates(), "a/facts completed 1", "the built-in recipe")
	assert.Equal(t, "canary", w.status().Servers[0].Tasks[3].Profile)
	assert.Equal(t, []string{"a/app:canary-restart"}, w.startedBy(0, "task", "restart", "app", "--profile", "canary"))
}

func TestLocalTasks(t *testing.T) {
	w := withHost(t).with("FROM_WORKER=yes", "HCLOUD_TOKEN="+token)
	w.task("here", `echo "$FROM_WORKER,$HCLOUD_TOKEN,$SSH_CONNECTION,$SLIPWAY_PUBLIC_IP"
hold go
echo 42 >"$SLIPWAY_OUTPUTS/n"`)
	w.task("there", `[ "$PARAM_N" = 42 ] && [ -n "$SSH_CONNECTION" ]`)
	w.spec(`
servers:
  a: {@HOST@, tasks: [here, there]}
tasks:
  here: {mode: local}
  there: {params: {n: {output: here.n}}}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/here")
	apply.signal(syscall.SIGINT).exits(1)
	w.release("go")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/here", "a/there"}, w.started())
	assert.Equal(t, "yes,,,"+w.host.IP+"\n", w.ok("logs", "a", "here").stdout.String())
}

func TestAnExcludedDependentBlocksADelete(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("db", "app")
	spec := `
servers:
  a: {@HOST@, tasks: [db]}
  b: {@HOST@, tasks: [app]}
tasks:
  db: {operation: %s}
  app: {operation: %[1]s, depends_on: [{task: db, server: a}]}`
	w.spec(fmt.Sprintf(spec, "install"))
	w.ok("apply", "--yes")
	w.spec(fmt.Sprintf(spec, "delete"))
	w.fails("apply", "--yes", "--exclude", "b").prints("db is blocked")
	assert.Equal(t, []string{"a/db completed 1", "b/app completed 1"}, w.taskStates())
}

func TestRepeatingALostDeleteDoesNotRunItAgain(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("base", "old")
	w.operations("base", "", "delete")
	w.operations("old", "hold go", "delete")
	spec := `
servers:
  a: {@HOST@, protect: %t, ssh: {connect_timeout: 1s}, tasks: [%s]}`
	w.spec(fmt.Sprintf(spec, true, "base, old"))
	w.ok("apply", "--yes")
	w.spec(fmt.Sprintf(spec, false, "base"))
	lost := w.start("task", "delete", "--force", "--yes")
	w.awaitStart("a/old:delete")
	w.host.SetDown(true)
	lost.exits(1).prints("the outcome of delete of old is unknown")
	w.release("go")
	w.host.SetDown(false)
	w.ok("task", "delete", "--force", "--yes")
	assert.Equal(t, []string{"a/base", "a/old", "a/old:delete", "a/base:delete"}, w.started())
	w.fails("destroy", "--yes").prints("protect is set on a")
}

func TestOrderHoldsThroughATaskThatDoesNotRun(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("db", "schema", "app")
	w.operations("db", "exit 1", "restart")
	w.operations("app", "", "restart")
	w.spec(`
servers:
  a: {@HOST@, tasks: [app, schema]}
  b: {@HOST@, tasks: [db]}
tasks:
  schema: {depends_on: [{task: db, server: b}]}
  app: {depends_on: [schema]}`)
	assert.Equal(t, []string{"b/db:restart"}, w.startedBy(1, "task", "restart"))
}
