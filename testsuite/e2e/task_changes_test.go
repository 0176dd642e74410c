package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

func TestRevertingAFailedChangeRunsTheTask(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("app", "db")
	w.operations("app", `[ "$PARAM_V" = good ]`, "update")
	w.write("tasks/app/probe.sh", "exit 1")
	spec := `
servers: {a: {@HOST@, tasks: [app, %s]}}
tasks: {app: {params: {v: %s}}}`
	failAndRevert := func(second string) {
		w.spec(fmt.Sprintf(spec, second, "broken"))
		assert.Equal(t, []string{"a/app:update"}, w.startedBy(1, "apply", "--yes"))
		w.spec(fmt.Sprintf(spec, second, "good"))
	}
	w.spec(fmt.Sprintf(spec, "db", "good"))
	w.ok("apply", "--yes")

	failAndRevert("db")
	w.start("sync", "--exit-code").exits(3)
	assert.Contains(t, w.taskStates(), "a/app unknown 1")
	w.start("plan", "--exit-code").exits(3).prints("update app on a: its last change did not succeed")
	assert.Equal(t, []string{"a/app:update"}, w.startedBy(0, "apply", "--yes"))

	// The markers alone must show the failed change, and the task that was renamed meanwhile.
	failAndRevert("{name: postgres, uses: db, renamed_from: db}")
	w.spec(fmt.Sprintf(spec, "{name: postgres, uses: db}", "good"))
	laptop := w.serveNewState("laptop")
	laptop.ok("state", "recover", "--yes")
	assert.Equal(t, []string{"a/app:update"}, laptop.startedBy(0, "apply", "--yes"))
}

func TestATaskChangesWithTheFactsThatItReads(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("label", "neither")
	w.write("tasks/label/conf.tmpl", "{{ .Server.Labels.tier }}")
	w.task("address", `echo "$SLIPWAY_PRIVATE_IP"`)
	spec := `
servers:
  a: {@HOST@, private_address: %s, labels: {tier: %s, team: %s}, tasks: [neither, label, address]}
tasks: {label: {on_change: install}, address: {on_change: install}}`
	w.spec(fmt.Sprintf(spec, "10.0.0.1", "front", "red"))
	w.ok("apply", "--yes")

	w.spec(fmt.Sprintf(spec, "10.0.0.1", "back", "red"))
	w.ok("plan").prints("install label on a: it reads .Server.Labels.tier")
	assert.Equal(t, []string{"a/label"}, w.startedBy(0, "apply", "--yes"))

	// A correction leaves no facts on record, like a ledger of an earlier build.
	w.ok("state", "set", "address", "completed")
	w.spec(fmt.Sprintf(spec, "10.0.0.2", "back", "blue"))
	w.ok("plan").prints("install address on a: it reads .Server.PrivateIP")
	assert.Equal(t, []string{"a/address"}, w.startedBy(0, "apply", "--yes"))
	w.ok("plan", "--exit-code")
}

// The worker dies before it can report that the script has started, and the script ends before another worker attaches.
func TestAnAttemptWhoseFolderIsGoneIsUnknown(t *testing.T) {
	w := withHost(t)
	server := w.serveEmbedded()
	w.task("db", fmt.Sprintf(`kill -9 %d; echo $PPID >"$T/supervisor"`, server.command.Process.Pid))
	w.spec(`
servers: {a: {@HOST@, tasks: [db]}}
tasks: {db: {retries: 2, retry_delay: 10ms}}`)
	w.start("apply", "--yes", "--detach")
	server.exits(-1)
	supervisor := w.awaitPID("supervisor")
	peer.Await(t, "the attempt to end", func() bool { return !alive(supervisor) })
	require.NoError(t, os.RemoveAll(w.path("work")))

	w.fails("apply", "--yes").prints("folder has vanished")
	w.fails("apply", "--yes").prints("--rerun db")
	assert.Equal(t, []string{"a/db"}, w.started())
	w.tasks("db")
	assert.Equal(t, []string{"a/db"}, w.startedBy(0, "apply", "--yes", "--rerun", "db"))
}

func TestReceivedAndRotatedSecretsAreMasked(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("db", `printf 'made-%s' by-db >"$SLIPWAY_SECRET_OUTPUTS/pw"`)
	w.task("app", `echo "$PARAM_DB $PARAM_OWN" >>"$T/conf"`)
	w.operations("verify", `cat "$T/conf"; exit 1`, "restart")
	w.tasks("verify")
	w.spec(`
servers:
  a: {@HOST@, tasks: [db]}
  b: {@HOST@, tasks: [app, verify]}
tasks: {app: {on_change: install, params: {db: {output: db.pw}, own: {env: OWN}}}}`)
	w.with("OWN=first-password").ok("apply", "--yes")
	w = w.with("OWN=second-password")
	w.ok("apply", "--yes")
	w.fails("task", "restart", "verify").prints("| *** ***\n    | *** ***\n")
	assert.Equal(t, "*** ***\n*** ***\n", w.ok("logs", "b", "verify").stdout.String())
}
