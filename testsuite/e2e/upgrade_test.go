package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/recordings"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

// The host of a stored cluster must have the address that it had when the state was recorded.
const (
	storedHost = "127.218.0.1"
	storedPort = 2218
)

// startHostAtStoredAddress starts the workstation's sshd there, with the keys that are in the workstation's folder.
func (w *workstation) startHostAtStoredAddress() {
	if os.Getuid() != 0 {
		peer.Skip(w.t, "the stored state logs in as root")
	}
	w.host = sshd.Start(w.t, w.read("id.pub"), "ListenAddress "+hostPort(storedHost, storedPort))
	require.NoError(w.t, os.WriteFile(w.host.HostKeyFile, []byte(w.read("host_key")), 0o600))
	w.host.Restart()
}

// writeTasksWithInputs writes a task for each kind of input, so that a later build can show that none looks changed.
func (w *workstation) writeTasksWithInputs() {
	const install = `touch ~/"ran-$SLIPWAY_TASK"`
	for _, task := range []string{"params", "upload", "self", "peers", "config"} {
		w.write("tasks/"+task+"/install.sh", install)
		w.write("tasks/"+task+"/update.sh", install)
	}
	w.write("tasks/config/read.sh", `cat "$SLIPWAY_NODE_CONFIG"`)
	w.write("tasks/self/self.tmpl", "{{ .Server.PublicIP }} {{ .Server.Labels }} {{ .Server.Role }} {{ .Cluster }}")
	w.write("tasks/peers/peers.tmpl", "{{ range .Servers }}{{ .Name }} {{ .PublicIP }}{{ end }}")
}

// recordState archives a state with a run that is paused between two tasks. The second task needs a sealed secret, and
// a sealed output of the first.
func recordState(w *workstation, archive string) {
	hostKey, _, err := simhost.NewKey()
	require.NoError(w.t, err)
	w.write("host_key", hostKey)
	w.write("id.pub", w.publicKey)
	w.startHostAtStoredAddress()
	server := w.serveEmbedded()
	w.write("password", "a-stored-password")
	w.write("tasks/first/install.sh", `touch ~/first
until [ -e ~/go ]; do sleep 0.1; done
echo a-stored-output >"$SLIPWAY_SECRET_OUTPUTS/dsn"`)
	w.write("tasks/second/install.sh", `echo "$PARAM_DSN $PARAM_PASSWORD" >~/second`)
	w.writeTasksWithInputs()
	w.write("cluster.yaml", fmt.Sprintf(`name: shop
servers:
  a:
    address: %s
    labels: {tier: web}
    ssh: {key: id, port: %d, work_dir: ~/work}
    tasks: [params, upload, self, peers, config, first, second]
tasks:
  params: {params: {port: 80, password: {file: password}}}
  upload: {uploads: [{source: id.pub, dest: ~/uploaded}]}
  first: {depends_on: [params, upload, self, peers, config]}
  second: {params: {dsn: {output: first.dsn}, password: {file: password}}}
`, storedHost, storedPort))
	w.ok("apply", "--yes", "--detach")
	peer.Await(w.t, "the first task", func() bool {
		_, err := os.Stat(w.host.Home + "/first")
		return err == nil
	})
	w.ok("pause")
	require.NoError(w.t, os.WriteFile(w.host.Home+"/go", nil, 0o600))
	peer.Await(w.t, "it to complete", func() bool { return slices.Contains(w.taskStates(), "a/first completed 1") })
	server.signal(syscall.SIGTERM).exits(0)
	w.sql("PRAGMA wal_checkpoint(TRUNCATE); VACUUM")
	w.shell("cp -R " + w.host.Home + "/work work").exits(0)
	const files = "cluster.yaml tasks password id id.pub host_key work state/format state/key.txt state/temporal.db"
	w.shell("tar -czf " + archive + " " + files).exits(0)
}

func (w *workstation) sql(statements string) {
	db, err := sql.Open("sqlite", w.path("state/temporal.db"))
	require.NoError(w.t, err)
	_, err = db.ExecContext(w.t.Context(), statements)
	require.NoError(w.t, errors.Join(err, db.Close()))
}

func TestStateOfEarlierBuildsOpensAndItsRunCompletes(t *testing.T) {
	w := newWorkstation(t)
	folder := os.Getenv(recordings.Variable)
	if folder != "" {
		recordState(w, filepath.Join(folder, "state.tar.gz"))
		return
	}
	archives, err := filepath.Glob("../recordings/testdata/*/state.tar.gz")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			w := w.with()
			w.t = t
			w.dir = t.TempDir()
			w = w.with("SLIPWAY_STATE_DIR=" + w.path("state"))
			require.NoError(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", w.dir).Run())
			w.startHostAtStoredAddress()
			require.NoError(t, os.Rename(w.path("work"), w.host.Home+"/work"))
			w.serveEmbedded()
			states := w.taskStates()
			assert.Subset(t, states, []string{"a/first completed 1", "a/second pending 0"})
			w.ok("resume")
			w.awaitNodes(map[string]string{"a": "active"})
			output, err := os.ReadFile(w.host.Home + "/second")
			require.NoError(t, err)
			assert.Equal(t, "a-stored-output a-stored-password\n", string(output))
			w.ok("plan", "--exit-code")
			w.ok("apply", "--yes").prints(fmt.Sprintf("%d skipped", len(states)))
			ranAgain, err := filepath.Glob(w.host.Home + "/ran-*")
			require.NoError(t, err)
			assert.Empty(t, ranAgain)
			assert.NoFileExists(t, w.host.Home+"/first")
		})
	}
}

func TestAnOlderSchemaIsMigratedAndANewerRefused(t *testing.T) {
	w := withHost(t)
	w.spec("servers: {a: {@HOST@}}")
	w.ok("apply", "--yes")
	// This table is all that version 0.11 has added.
	w.sql("DROP TABLE current_chasm_executions; UPDATE slipway_schema SET version = '0.10' WHERE part = 'temporal'")
	assert.Equal(t, 1, w.status().Generation)
	backups, err := filepath.Glob(w.path("state/temporal.db.before-*"))
	require.NoError(t, err)
	assert.Len(t, backups, 1)
	w.sql("SELECT * FROM current_chasm_executions; UPDATE slipway_schema SET version = '9.0' WHERE part = 'temporal'")
	w.fails("status").prints("a newer Slipway has written it")
}
