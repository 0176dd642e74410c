package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// startPostgreSQL starts PostgreSQL and a Temporal on it. It returns the workstation with the variables that find and
// trust that Temporal.
func (w *workstation) startPostgreSQL(temporalFlags ...string) (_ *workstation, address string) {
	t := w.t
	t.Helper()
	ip, port := sshd.Address()
	data, err := os.MkdirTemp("", "slipway-postgres-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(data) })
	postgres := func(program string, args ...string) *process {
		command := w.command(peer.Find(t, program), args...)
		command.Dir = data
		command.Cancel = func() error { return command.Process.Signal(syscall.SIGQUIT) }
		if os.Getuid() == 0 { // PostgreSQL refuses root.
			require.NoError(t, os.Chown(data, 65534, 65534))
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return startProcess(t, command)
	}
	postgres("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", data).exits(0)
	postgres("postgres", "-D", data, "-h", ip, "-p", strconv.Itoa(port), "-k", "").prints("ready to accept connections")
	certificate, err := statedir.Dir(t.TempDir()).Certificate()
	require.NoError(t, err)
	flags := []string{"-ip", ip, "-postgres", hostPort(ip, port), "-certificate", certificate.Path}
	flags = append(flags, temporalFlags...)
	startProcess(t, w.command(binary("testtemporal"), flags...)).prints("Ready")
	w = w.with(
		"TEMPORAL_ADDRESS="+ip+":7233",
		"TEMPORAL_NAMESPACE=slipway",
		"TEMPORAL_TLS_SERVER_NAME=localhost",
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH="+certificate.Path,
	)
	w.certificate = certificate.Path
	w.namespace = "slipway"
	return w, ip + ":7233"
}

// onPostgreSQL returns the workstation with the variables for a Temporal of its own, on PostgreSQL and behind mutual
// TLS.
func (w *workstation) onPostgreSQL() (_ *workstation, address string) {
	w.t.Helper()
	w, address = w.startPostgreSQL()
	w = w.with(tlsVariables(w.certificate)...)
	w.shell(documented(w.t, "reference/operating", "Setting up")).exits(0)
	return w, address
}

// startRemoteWorker starts slipway worker as on another machine, which has no checkout, and no state but the key.
func (w *workstation) startRemoteWorker(flags ...string) *process {
	elsewhere := w.with("SLIPWAY_KEY_FILE="+w.path("key.txt"), "SLIPWAY_STATE_DIR="+w.t.TempDir())
	elsewhere.dir = w.t.TempDir()
	return elsewhere.start(append([]string{"worker"}, flags...)...)
}

func TestATeamsServiceOnPostgreSQL(t *testing.T) {
	base, _, api := withCloud(t, hcloudsim.Options{})
	w, address := base.onPostgreSQL()
	w.ok("server", "setup")
	w.with("TEMPORAL_TLS_CLIENT_CERT_PATH=", "TEMPORAL_TLS_CLIENT_KEY_PATH=").fails("server", "setup").
		prints("cannot reach Temporal")
	workers := []*process{
		w.startRemoteWorker(), w.startRemoteWorker(), w.startRemoteWorker("--metrics-listen", "127.0.0.1:0", "--json"),
	}
	workers[0].prints("Ready")
	workers[1].prints("Ready")
	metrics := decode[struct{ Metrics string }](workers[2].prints("\n}")).Metrics

	w.write("password", "a-database-password")
	w.task("db", `hold go; echo "$PARAM_PASSWORD" >"$SLIPWAY_SECRET_OUTPUTS/dsn"`)
	w.task("app", `[ "$PARAM_DSN" = "$(cat "$T/../password")" ]`)
	w.spec(`
pools: {web: {count: 3, type: cx23, image: debian-12, tasks: [db, app]}}
tasks: {db: {params: {password: {file: password}}}, app: {depends_on: [db], params: {dsn: {output: db.dsn}}}}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("web-1/db", "web-2/db", "web-3/db")
	workers[0].signal(syscall.SIGTERM).exits(0)
	workers[1].signal(syscall.SIGTERM).exits(0)
	w.release("go")
	apply.exits(0)
	assert.Len(t, w.started(), 6)

	w.ok("server", "rotate-key", "key.txt")
	w.edit("count: 3", "count: 4")
	assert.Equal(t, []string{"web-4/db", "web-4/app"}, w.startedBy(0, "apply", "--yes"))
	assert.Regexp(t, `slipway_hetzner_budget_remaining\{cluster="shop"\} 3\d{3}`, get(t, "http://"+metrics+"/metrics"))
	assert.NotContains(t, w.storedHistories(address), "a-database-password")
	assert.NoDirExists(t, w.path("state"), "the command has no key of its own")
	w.ok("destroy", "--yes")
	assert.Empty(t, cloudServers(t, api))
	workers[2].kill()
	w.fails("status").prints("no worker is polling")
}

func TestTheDeploymentFilesAreValid(t *testing.T) {
	w := newWorkstation(t)
	file, err := filepath.Abs("../../docker-compose.yml")
	require.NoError(t, err)
	compose := func(w *workstation) *process {
		program := peer.Find(t, "docker-compose")
		return startProcess(t, w.command(program, "--env-file", os.DevNull, "-f", file, "config", "--format", "json"))
	}
	compose(w).prints("POSTGRES_PASSWORD")
	type port struct {
		HostIP string `json:"host_ip"`
	}
	type service struct {
		Image string
		Ports []port
	}
	config := compose(w.with("POSTGRES_PASSWORD=x")).exits(0)
	services := decode[struct{ Services map[string]service }](config).Services
	require.Len(t, services, 6)
	for name, service := range services {
		assert.Regexp(t, `^$|:\d+\.\d+`, service.Image, name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	unit, err := os.ReadFile("../../deploy/slipway-worker.service")
	require.NoError(t, err)
	w.write("slipway-worker.service", strings.Replace(string(unit), "/usr/bin/slipway", binary("slipway"), 1))
	verify := w.command(peer.Find(t, "systemd-analyze"), "verify", "./slipway-worker.service")
	assert.Empty(t, startProcess(t, verify).exits(0).output())
}

// assertBinaryWorks checks a binary as a new user would, far from the checkout.
func (w *workstation) assertBinaryWorks(program string) {
	w.t.Helper()
	run := func(args ...string) *process { return startProcess(w.t, w.command(program, args...)).exits(0) }
	run("init", "--cluster", "shop")
	w.spec("servers: {a: {@HOST@, tasks: [{name: hello, params: {greeting: Hi}}, facts]}}")
	run("apply", "--yes").prints("2 completed")
}

func TestThePackageWorks(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	peer.Find(t, "dpkg-deb")
	dist := exec.CommandContext(t.Context(), "../../scripts/dist.sh", w.path("dist"), "linux/"+runtime.GOARCH)
	dist.Env = append(os.Environ(), "GZIP_LEVEL=1")
	startProcess(t, dist).exits(0)
	w.shell("cd dist && sha256sum -c SHA256SUMS && dpkg-deb --extract *.deb ../root && tar -tf *.tar.gz").exits(0).
		prints("/completions/slipway.zsh")
	assert.FileExists(t, w.path("root/usr/share/bash-completion/completions/slipway"))
	w.assertBinaryWorks(w.path("root/usr/bin/slipway"))
}

func TestGoInstallFromACloneWorks(t *testing.T) {
	if os.Getenv("SLIPWAY_TEST_CLONE") == "" {
		t.Skip("make dist runs this")
	}
	w := withHost(t)
	const script = `git clone -q "file://$(git rev-parse --show-toplevel)" "$0/clone"
cd "$0/clone"
GOBIN=$0/bin go install ./cmd/slipway`
	install := exec.CommandContext(t.Context(), "sh", "-ec", script, w.dir)
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, os.RemoveAll(w.path("clone")))
	w.assertBinaryWorks(w.path("bin/slipway"))
}
