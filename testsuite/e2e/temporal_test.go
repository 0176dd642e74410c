package e2e

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// certificateFor returns the one that opens the Temporal at an address, if that asks for one.
func (w *world) certificateFor(address string) string {
	said, _ := os.ReadFile(w.path("state/server.json"))
	if strings.Contains(string(said), `"port":`+address[strings.LastIndex(address, ":")+1:]+",") {
		return w.path("state/tls.pem")
	}
	return w.certificate
}

func tlsVariables(certificate string) []string {
	if certificate == "" {
		return nil
	}
	return []string{"TEMPORAL_TLS_CLIENT_CERT_PATH=" + certificate, "TEMPORAL_TLS_CLIENT_KEY_PATH=" + certificate, "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + certificate}
}

func (w *world) dial(address string) client.Client {
	w.t.Helper()
	options := client.Options{HostPort: address, Namespace: cmp.Or(w.namespace, w.sharedNamespace()), Logger: silent()}
	path := w.certificateFor(address)
	if path != "" {
		certificate, err := statedir.Dir(filepath.Dir(path)).Certificate()
		require.NoError(w.t, err)
		options.ConnectionOptions.TLS = certificate.TLS
	}
	c, err := client.DialContext(w.t.Context(), options)
	require.NoError(w.t, err)
	w.t.Cleanup(c.Close)
	return c
}

func (w *world) temporal(address string, args ...string) *process {
	w.t.Helper()
	return startProcess(w.t, w.with(append(tlsVariables(w.certificateFor(address)), "TEMPORAL_ADDRESS="+address)...).command(peer.Find(w.t, "temporal"), args...))
}

func TestDocumentedTemporalCommands(t *testing.T) {
	w := withHost(t)
	address := w.serveEmbedded().Address
	shell := func(heading string) *process {
		return w.shell(documented(t, "reference/temporal", "With the `temporal` CLI") + documented(t, "reference/temporal", heading)).exits(0)
	}
	w.task("slow", `echo $$ >"$T/pid"; hold go`)
	w.spec(`
servers:
  web-1: {@HOST@, tasks: [slow]}`)

	shell("Launch")
	script := w.awaitPID("pid")
	shell("Query").says(`"phase":"servers"`, `"roster":[{"name":"web-1"}]`, `"name":"slow"`)
	peer.Await(t, "the search attributes", func() bool { return strings.Contains(shell("Search").output(), "server/shop/web-1") })
	w.temporal(address, "workflow", "execute", "--type", "Run", "--task-queue", "slipway", "--input-file", "run.json").exits(1).says("cluster shop is busy with nightly")

	shell("Pause and resume")
	shell("Cancel")
	peer.Await(t, "the run to end", func() bool { return w.status().LastRun.State == "cancelled" })
	assert.False(t, alive(script))
	w.temporal(address, "workflow", "result", "--workflow-id", "nightly").exits(1).says("CANCELED")

	w.release("go")
	w.temporal(address, "workflow", "execute", "--type", "Run", "--task-queue", "slipway", "--input-file", "run.json").exits(0).says(`"state":"succeeded"`)
}

func TestTerminatedWorkflowsLoseNothing(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	w.tasks("first", "next")
	w.task("slow", "hold go")
	w.spec(`
servers:
  a: {@HOST@, tasks: [first, slow, next]}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	uid := w.status().UID
	for _, id := range []string{"server/shop/a", "cluster/shop", "run/shop/1"} {
		w.temporal(address, "workflow", "terminate", "--workflow-id", id).exits(0)
	}
	apply.exits(1).says("was terminated")

	w.release("go")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/first", "a/slow", "a/next"}, w.started())
	assert.Equal(t, uid, w.status().UID)
	assert.Equal(t, "terminated", w.runs()[0].State)
}

// externalTemporal starts the temporal CLI's development server, and returns its address.
func (w *world) externalTemporal(args ...string) string {
	w.t.Helper()
	// It works only on 127.0.0.1, where nothing else here takes a port from this range.
	_, port := sshd.Address()
	address := fmt.Sprintf("127.0.0.1:%d", port)
	w.temporal(address, append([]string{"server", "start-dev", "--headless", "--port", fmt.Sprint(port)}, args...)...).says("Server:")
	return address
}

func TestExternalTemporalWithASeparateWorker(t *testing.T) {
	w := withHost(t)
	address := w.externalTemporal("--namespace", "infra")
	w.task("slow", "hold go")
	w.spec(`
temporal: {address: "` + address + `", namespace: infra}
servers:
  a: {@HOST@, tasks: [slow]}`)
	w.fails("apply", "--yes").says("no worker is polling", "slipway worker")
	w.with("TEMPORAL_ADDRESS=127.0.0.1:1").start("apply", "--yes").exits(2).says("the spec keeps its state at " + address)

	elsewhere := w.with("TEMPORAL_ADDRESS="+address, "TEMPORAL_NAMESPACE=infra", "SLIPWAY_STATE_DIR="+w.path("worker-state"))
	elsewhere.dir = t.TempDir()
	worker := elsewhere.start("worker").says("Ready")
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	worker.kill()
	worker = elsewhere.start("worker").says("Ready")
	w.release("go")
	apply.exits(0)

	assert.Equal(t, []string{"a/slow"}, w.started())
	w.write("local.yaml", "tasks: {slow: {mode: local, operation: reinstall}}")
	w.fails("apply", "--yes", "-f", "cluster.yaml", "-f", "local.yaml").says("--allow-local")
	elsewhere.ok("status", "--cluster", "shop").says("completed")
	assert.NoDirExists(t, w.path("state"), "a pinned spec never falls back to the embedded server")
	worker.signal(syscall.SIGTERM).exits(0)
}

func get(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

func TestWebShowsSummariesAndNoSecret(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	server := w.serveEmbedded()
	w.pool(1, "")
	w.ok("apply", "--yes")

	assert.Contains(t, get(t, server.Web), "<html")
	// The work is in the run before the one that the idle server has continued as.
	page := server.Web + "/api/v1/namespaces/default/workflows/server%2Fshop%2Fweb-1/history"
	var former []string
	peer.Await(t, "the server to continue as new", func() bool {
		former = regexp.MustCompile(`"continuedExecutionRunId": *"([^"]+)"`).FindStringSubmatch(get(t, page))
		return former != nil
	})
	history := get(t, page+"?execution.runId="+former[1])
	assert.Contains(t, history, base64.StdEncoding.EncodeToString([]byte(`"install os on web-1"`)))
	peer.Await(t, "the search attributes", func() bool {
		return strings.Contains(get(t, server.Web+`/api/v1/namespaces/default/workflows?query=SlipwayServer%3D"web-1"+AND+SlipwayState%3D"ready"`), "server/shop/web-1")
	})

	stored := w.everythingStored(server.Address)
	assert.Contains(t, stored, `"token":"age:`)
	for _, secret := range []string{token, "PRIVATE KEY", strings.Split(w.read("id"), "\n")[3]} {
		assert.NotContains(t, stored, secret)
	}

	sockets, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", server.command.Process.Pid))
	require.NoError(t, err)
	listening := listeners(t, sockets)
	assert.GreaterOrEqual(t, len(listening), 2)
	for _, address := range listening {
		assert.Regexp(t, "^0100007F:", address, "loopback only")
	}
}

// listeners returns the TCP addresses that the file descriptors listen on, as /proc writes them.
func listeners(t *testing.T, descriptors []string) (addresses []string) {
	t.Helper()
	own := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		own[target] = true
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table)
		for line := range strings.Lines(string(content)) {
			fields := strings.Fields(line)
			if fields[3] == "0A" && own["socket:["+fields[9]+"]"] {
				addresses = append(addresses, fields[1])
			}
		}
	}
	return addresses
}
