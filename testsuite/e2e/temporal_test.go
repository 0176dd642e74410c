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

// certificateFor returns the path of the client certificate for the Temporal at an address, or "" if it needs none.
func (w *workstation) certificateFor(address string) string {
	endpoint, _ := os.ReadFile(w.path("state/server.json"))
	port := address[strings.LastIndex(address, ":")+1:]
	isEmbedded := strings.Contains(string(endpoint), `"port":`+port+",")
	if isEmbedded {
		return w.path("state/tls.pem")
	}
	return w.certificate
}

func tlsVariables(certificate string) []string {
	if certificate == "" {
		return nil
	}
	return []string{
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + certificate,
		"TEMPORAL_TLS_CLIENT_KEY_PATH=" + certificate,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + certificate,
	}
}

func (w *workstation) dial(address string) client.Client {
	w.t.Helper()
	options := client.Options{
		HostPort:  address,
		Namespace: cmp.Or(w.namespace, w.sharedNamespace()),
		Logger:    discardLogger(),
	}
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

// temporal starts the temporal CLI.
func (w *workstation) temporal(address string, args ...string) *process {
	w.t.Helper()
	certificate := w.certificateFor(address)
	connected := w.with(tlsVariables(certificate)...).with("TEMPORAL_ADDRESS=" + address)
	return startProcess(w.t, connected.command(peer.Find(w.t, "temporal"), args...))
}

// runTemporalExample runs the commands under a heading of the manual's page on Temporal. They need the embedded server.
func (w *workstation) runTemporalExample(heading string) *process {
	w.t.Helper()
	setUp := documented(w.t, "reference/temporal", "With the `temporal` CLI")
	example := documented(w.t, "reference/temporal", heading)
	return w.shell(setUp + example).exits(0)
}

func TestDocumentedTemporalCommands(t *testing.T) {
	w := withHost(t)
	address := w.serveEmbedded().Address
	w.task("slow", `echo $$ >"$T/pid"; hold go`)
	w.spec(`
servers:
  web-1: {@HOST@, tasks: [slow]}`)

	w.runTemporalExample("Launch")
	script := w.awaitPID("pid")
	w.runTemporalExample("Query").prints(`"phase":"servers"`, `"roster":[{"name":"web-1"}]`, `"name":"slow"`)
	peer.Await(t, "the search attributes", func() bool {
		return strings.Contains(w.runTemporalExample("Search").output(), "server/shop/web-1")
	})
	w.temporal(address,
		"workflow", "execute", "--type", "Run", "--task-queue", "slipway", "--input-file", "run.json",
	).exits(1).prints("cluster shop is busy with nightly")

	w.runTemporalExample("Pause and resume")
	w.runTemporalExample("Cancel")
	peer.Await(t, "the run to end", func() bool { return w.status().LastRun.State == "cancelled" })
	assert.False(t, alive(script))
	w.temporal(address, "workflow", "result", "--workflow-id", "nightly").exits(1).prints("CANCELED")

	w.release("go")
	w.temporal(address,
		"workflow", "execute", "--type", "Run", "--task-queue", "slipway", "--input-file", "run.json",
	).exits(0).prints(`"state":"succeeded"`)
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
	apply.exits(1).prints("was terminated")

	w.release("go")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/first", "a/slow", "a/next"}, w.started())
	assert.Equal(t, uid, w.status().UID)
	assert.Equal(t, "terminated", w.runs()[0].State)
}

// externalTemporal starts the temporal CLI's development server, and returns its address.
func (w *workstation) externalTemporal(args ...string) string {
	w.t.Helper()
	// The development server works only on 127.0.0.1. No other test takes a port of this range at that address.
	_, port := sshd.Address()
	address := fmt.Sprintf("127.0.0.1:%d", port)
	startDev := []string{"server", "start-dev", "--headless", "--port", fmt.Sprint(port)}
	w.temporal(address, append(startDev, args...)...).prints("Server:")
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
	w.fails("apply", "--yes").prints("no worker is polling", "slipway worker")
	w.with("TEMPORAL_ADDRESS=127.0.0.1:1").start("apply", "--yes").exits(2).
		prints("the spec keeps its state at " + address)

	elsewhere := w.with(
		"TEMPORAL_ADDRESS="+address, "TEMPORAL_NAMESPACE=infra", "SLIPWAY_STATE_DIR="+w.path("worker-state"),
	)
	elsewhere.dir = t.TempDir()
	worker := elsewhere.start("worker").prints("Ready")
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	worker.kill()
	worker = elsewhere.start("worker").prints("Ready")
	w.release("go")
	apply.exits(0)

	assert.Equal(t, []string{"a/slow"}, w.started())
	w.write("local.yaml", "tasks: {slow: {mode: local, operation: reinstall}}")
	w.fails("apply", "--yes", "-f", "cluster.yaml", "-f", "local.yaml").prints("--allow-local")
	elsewhere.ok("status", "--cluster", "shop").prints("completed")
	assert.NoDirExists(t, w.path("state"), "a pinned spec never falls back to the embedded server")
	worker.signal(syscall.SIGTERM).exits(0)
}

// get returns the body of a page, which must have status 200.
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
	// An idle Server workflow continues as new, so the work is in its previous execution.
	page := server.Web + "/api/v1/namespaces/default/workflows/server%2Fshop%2Fweb-1/history"
	var previous []string
	peer.Await(t, "the server to continue as new", func() bool {
		previous = regexp.MustCompile(`"continuedExecutionRunId": *"([^"]+)"`).FindStringSubmatch(get(t, page))
		return previous != nil
	})
	history := get(t, page+"?execution.runId="+previous[1])
	assert.Contains(t, history, base64.StdEncoding.EncodeToString([]byte(`"install os on web-1"`)))
	search := server.Web + `/api/v1/namespaces/default/workflows?query=SlipwayServer%3D"web-1"+AND+SlipwayState%3D"ready"`
	peer.Await(t, "the search attributes", func() bool {
		return strings.Contains(get(t, search), "server/shop/web-1")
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
