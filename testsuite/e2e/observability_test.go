package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/nameserver"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

type event struct {
	ID, Cluster, Kind, State, Server, Task, Target string
}

// eventCollector collects the events that a webhook or NATS receives. An event that is delivered twice counts once.
type eventCollector struct {
	mutex sync.Mutex
	byID  map[string]event
}

func newEventCollector() *eventCollector { return &eventCollector{byID: map[string]event{}} }

func (c *eventCollector) add(body []byte) event {
	var e event
	_ = json.Unmarshal(body, &e) // An event that is not JSON is missed, which fails the test.
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.byID[e.ID] = e
	return e
}

// await waits for as many events as are wanted, and checks that they are those. Each is given as "KIND.STATE TASK".
func (c *eventCollector) await(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	defer func() { assert.ElementsMatch(t, want, got) }()
	peer.Await(t, "the events", func() bool {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		got = nil
		for _, e := range c.byID {
			got = append(got, strings.TrimSpace(e.Kind+"."+e.State+" "+e.Task))
		}
		return len(got) >= len(want)
	})
}

func (w *workstation) startNATS(args ...string) {
	w.t.Helper()
	startProcess(w.t, w.command(peer.Find(w.t, "nats-server"), args...)).prints("Server is ready")
}

func TestEventsArriveAndDoNotBlockTheRun(t *testing.T) {
	w := withHost(t)
	server := w.serveEmbedded("--metrics-listen", "127.0.0.1:0", "--log-format", "json")
	hooked := newEventCollector()
	published := newEventCollector()
	var up atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			answer.WriteHeader(http.StatusBadGateway)
			return
		}
		body, _ := io.ReadAll(r.Body)
		signature := hmac.New(sha256.New, []byte("a-signing-secret"))
		fmt.Fprintf(signature, "%s.%s.%s", hooked.add(body).ID, r.Header.Get("Webhook-Timestamp"), body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)), r.Header.Get("Webhook-Signature"))
	}))
	defer hook.Close()
	ip, port := sshd.Address()
	w.startNATS("-a", ip, "-p", strconv.Itoa(port), "--auth", "a-signing-secret")
	bus, err := nats.Connect(hostPort(ip, port), nats.Token("a-signing-secret"))
	require.NoError(t, err)
	defer bus.Close()
	_, err = bus.Subscribe("slipway.shop.>", func(m *nats.Msg) {
		e := published.add(m.Data)
		assert.Equal(t, "slipway.shop."+e.Kind+"."+e.State, m.Subject)
		assert.Equal(t, e.ID, m.Header.Get("Nats-Msg-Id"))
	})
	require.NoError(t, err)
	require.NoError(t, bus.Flush())

	_, zone := w.startKnot()
	w.startApp("a", w.host.IP)
	w.write("secret", "a-signing-secret")
	w.tasks("app")
	w.write("tasks/app/probe.sh", "[ ! -e "+w.path("trace/broken")+" ]")
	w.spec(zone + fmt.Sprintf(`
servers: {a: {@HOST@, tasks: [app]}}
services: {shop: {instances: {servers: [a]}, port: %d, drain: 0s, dns: {zone: %s, mode: direct}}}
events:
  nats: {url: "nats://%s", secret: {file: secret}}
  webhooks: {audit: {url: %q, secret: {file: secret}, kinds: [run]}}`,
		appPort, nameserver.Zone, hostPort(ip, port), hook.URL,
	))
	w.ok("apply", "--yes")
	all := []string{"run.started", "task.started app", "task.completed app", "publication.created", "run.succeeded"}
	published.await(t, all...)
	assertReplays(t, w.histories(server.Address))
	up.Store(true)
	hooked.await(t, "run.started", "run.succeeded")

	w.release("broken")
	w.ok("sync")
	w.ok("sync")
	metrics := get(t, "http://"+server.Metrics+"/metrics")
	for _, line := range []string{
		`slipway_runs_total{cluster="shop",operation="apply",state="succeeded"} 1`,
		`slipway_drift_findings{cluster="shop"} 1`,
		`slipway_task_duration_seconds_count{cluster="shop",operation="install",state="completed",task="app"} 1`,
		`outcome="failed"`,
	} {
		assert.Contains(t, metrics, line)
	}
	published.await(t, append(all, "drift.found", "task.unknown app")...)
	assert.Equal(t, "ok\n", get(t, "http://"+server.Metrics+"/healthz"))
	assert.Equal(t, "ok\n", get(t, "http://"+server.Metrics+"/readyz"))
	assert.Contains(t, server.stderr.String(), `"msg":"run succeeded"`)
	assert.NotContains(t, w.everythingStored(server.Address)+server.output(), "a-signing-secret")
	w.ok("history", "--json").prints(`"approved_by": "tester"`, `"preview": "`, `"changes": "`)
}

func TestEventsWaitForAStreamToStoreThem(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	server := w.serve("--metrics-listen", "127.0.0.1:0")
	ip, port := sshd.Address()
	trust := w.writeCertificate(ip)
	w.startNATS(
		"-a", ip, "-p", strconv.Itoa(port),
		"--user", "shop", "--pass", "a-bus-password",
		"--tls", "--tlscert", "tls.crt", "--tlskey", "tls.key",
		"--jetstream", "--store_dir", w.path("streams"),
	)
	w.write("password", "a-bus-password")
	w.tasks("app")
	w.spec(fmt.Sprintf(`
servers: {a: {@HOST@, tasks: [app]}}
events: {nats: {url: "tls://%s", user: shop, secret: {file: password}, ca: tls.crt, jetstream: true}}`,
		hostPort(ip, port),
	))
	w.ok("apply", "--yes")
	peer.Await(t, "a delivery to fail for lack of a stream", func() bool {
		return strings.Contains(get(t, "http://"+server.Metrics+"/metrics"), `outcome="failed"`)
	})

	bus, err := nats.Connect(hostPort(ip, port), nats.UserInfo("shop", "a-bus-password"), nats.Secure(trust))
	require.NoError(t, err)
	defer bus.Close()
	streams, err := jetstream.New(bus)
	require.NoError(t, err)
	stream, err := streams.CreateStream(t.Context(), jetstream.StreamConfig{
		Name:     "audit",
		Subjects: []string{"slipway.>"},
	})
	require.NoError(t, err)
	reader, err := stream.OrderedConsumer(t.Context(), jetstream.OrderedConsumerConfig{})
	require.NoError(t, err)
	stored := newEventCollector()
	reading, err := reader.Consume(func(m jetstream.Msg) { stored.add(m.Data()) })
	require.NoError(t, err)
	defer reading.Stop()
	stored.await(t, "run.started", "task.started app", "task.completed app", "run.succeeded")
}

func TestTheStatusPageEscapesScriptOutput(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	w.serve()
	w.tasks("os", "app")
	w.task("db", "sleep 1")
	w.task("report", `echo '</pre><script>alert(1)</script>'; exit 1`)
	w.spec(w.expand(`
servers:
  db-1: {@HOST@, tasks: [os, db]}
  web-1: {@HOST@, tasks: [os, app, report]}
tasks:
  db: {depends_on: [os, {task: os, server: web-1}]}
  app: {depends_on: [os, {task: db, server: db-1}]}
  report: {depends_on: [app]}
kubernetes: {kubeconfig: {file: kubeconfig}, converge: {@OWN@}}`))
	w.fails("apply", "--yes")
	w.ok("converge")
	w.ok("status", "--html", "page.html")
	page := w.read("page.html")
	assert.Contains(t, page, "&lt;/pre&gt;&lt;script&gt;alert(1)")
	assert.NotRegexp(t, `<script|src=|href=`, page)
	assert.Contains(t, page, `<td>stability<td><b class="state passed">`)
	var critical []string
	for _, row := range regexp.MustCompile(`critical"><td>[\w-]+<td>(\w+)`).FindAllStringSubmatch(page, -1) {
		critical = append(critical, row[1])
	}
	assert.Equal(t, []string{"os", "db", "app", "report"}, critical)
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "page.html"), []byte(page), 0o600))
}
