package e2e

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// suggestedCommands returns the commands that a failure has printed on lines of their own.
func suggestedCommands(p *process) (commands []string) {
	commandLine := regexp.MustCompile(`(?m)^ +((?:\S+=\S+ )?slipway .*)$`)
	for _, found := range commandLine.FindAllStringSubmatch(p.output(), -1) {
		commands = append(commands, found[1])
	}
	return commands
}

func withASecret(t *testing.T) *workstation {
	w := withHost(t).with("PASSWORD=a-password", "SLIPWAY_BACKUP_PASSPHRASE=correct horse")
	w.tasks("db")
	w.spec(`
servers: {a: {@HOST@, tasks: [db]}}
tasks: {db: {params: {password: {env: PASSWORD}}}}`)
	return w
}

func TestALostKeyIsReportedWithTheCommandsThatRecover(t *testing.T) {
	w := withASecret(t)
	w.ok("apply", "--yes")
	key := w.read("state/key.txt")

	require.NoError(t, os.Remove(w.path("state/key.txt")))
	w.fails("doctor").prints("key.txt", "is missing", "slipway state recover")
	w.fails("server", "rotate-key").prints("is missing")
	assert.NoFileExists(t, w.path("state/key.txt"))
	w.write("state/key.txt", key[:len(key)-9])
	w.fails("status").prints("key.txt", "is damaged")
	w.write("state/key.txt", key)
	w.ok("status")

	w.ok("server", "rotate-key", "another.txt")
	w.write("state/key.txt", w.read("another.txt"))
	w.fails("server", "backup", "state.age").prints("has been replaced")
	commands := suggestedCommands(w.fails("apply", "--yes").prints("has been replaced"))
	require.Len(t, commands, 3)
	w.shell(strings.Join(commands[1:], "\n")).exits(0)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/db"}, w.started())
}

func TestADamagedDatabaseIsReportedWithTheCommandsThatRecover(t *testing.T) {
	w := withASecret(t)
	w.ok("apply", "--yes")
	w.ok("server", "backup", "BACKUP")
	intact := w.read("state/temporal.db")
	for _, name := range []string{"", "-wal", "-shm"} {
		require.NoError(t, os.RemoveAll(w.path("state/temporal.db"+name)))
	}
	w.fails("status").prints("temporal.db is missing")
	assert.NoFileExists(t, w.path("state/temporal.db"))

	half := len(intact) / 2
	var commands []string
	for _, content := range []string{"", "no database", intact[:half], intact[:half] + strings.Repeat("x", half)} {
		w.write("state/temporal.db", content)
		commands = suggestedCommands(w.fails("doctor").prints("temporal.db is damaged"))
	}
	w.fails("server", "backup", "BACKUP", "--force").prints("temporal.db is damaged")
	w.shell(commands[0]).exits(0)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/db"}, w.started())
}

func TestAWorkerWithoutItsKeyDoesNotStart(t *testing.T) {
	peer.Slow(t)
	w := withASecret(t)
	address := w.externalTemporal()
	w = w.with("TEMPORAL_ADDRESS=" + address)
	worker := w.start("worker").prints("Ready")
	w.ok("apply", "--yes")
	peer.Await(t, "the cluster to be listed", func() bool {
		return strings.Contains(w.temporal(address, "workflow", "list").exits(0).output(), "cluster/shop")
	})
	worker.signal(syscall.SIGTERM).exits(0)

	require.NoError(t, os.Remove(w.path("state/key.txt")))
	w.fails("worker").prints("key.txt is missing")
	assert.NoFileExists(t, w.path("state/key.txt"))
	w.ok("server", "rotate-key")
	commands := suggestedCommands(w.fails("worker").prints("key.txt is another one"))
	require.Len(t, commands, 4)
	w.shell(commands[0] + "\n" + commands[1]).exits(0)
	w.shell("exec env " + commands[2]).prints("Ready")
	w.shell(commands[3]).exits(0)
	w.ok("apply", "--yes", "--temporal-namespace", "default-2")
	assert.Equal(t, []string{"a/db"}, w.started())
}

func TestSecretFilesStayPrivateAndAnEndlessTemplateFailsOnlyItsTask(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("app", `cp tls.key "$T/copy"; exit 1`)
	w.write("tasks/app/tls.key", "a-private-key\n")
	w.task("loop", "")
	w.write("tasks/loop/c.tmpl", "\n{{ range 100000000000000 }}{{ end }}")
	w.task("good", "echo new >out")
	w.write("fetched/a/good/out", "old")
	require.NoError(t, os.Chmod(w.path("fetched/a/good/out"), 0o644))
	w.spec(`
servers: {a: {@HOST@, tasks: [app, loop, good]}}
tasks:
  app: {params: {key: {file: tasks/app/tls.key}}}
  loop: {timeout: 1s}
  good: {fetch: [out]}`)
	w.start("apply", "--check").exits(2).prints("tasks/loop/c.tmpl:2:", "processor time")
	w.fails("apply", "--yes").prints("tasks/loop/c.tmpl:2:", "processor time")
	assert.Equal(t, []string{"a/app", "a/good"}, w.started())
	assert.Equal(t, "a-private-key\n", w.read("trace/copy"))
	w.shell("! grep -r a-private-key work").exits(0)
	info, err := os.Stat(w.path("fetched/a/good/out"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}
