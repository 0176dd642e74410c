package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/nameserver"
	"github.com/slipway/slipway/testsuite/peer"
)

// fleetWorkstation has a server that machines can phone home to, and an sshd that does not know Slipway's key yet.
type fleetWorkstation struct {
	*workstation
	address, endpoint         string
	url, token, enrollCommand string
}

// withFleet applies the spec. serve is (*workstation).serve or (*workstation).serveEmbedded.
func withFleet(t *testing.T, serve func(*workstation, ...string) server, spec string) *fleetWorkstation {
	t.Helper()
	w := &fleetWorkstation{workstation: withHost(t)}
	require.NoError(t, os.WriteFile(w.host.AuthorizedKeys(), []byte("# no line break"), 0o600))
	certificate, key := testCertificatePEM(t)
	w.write("endpoint.pem", certificate+key)
	server := serve(
		w.workstation, "--enroll-listen", "127.0.0.1:0", "--enroll-cert", "endpoint.pem", "--enroll-key", "endpoint.pem",
	)
	w.address = server.Address
	w.endpoint = server.Enroll
	w.task("app", `cp "$SLIPWAY_NODE_CONFIG" "$T/$SLIPWAY_SERVER.json"
[ "$PARAM_PASSWORD" = "$(cat "$T/../password")" ]`)
	w.write("password", "hunter-two")
	w.spec(spec + "\ntasks: {app: {params: {password: {file: password}}}}")
	w.ok("apply", "--yes")
	w.newEnrollScript()
	return w
}

// newEnrollScript creates an enrollment token, and the command that a machine runs to enroll with it.
func (w *fleetWorkstation) newEnrollScript(flags ...string) {
	args := []string{"node", "enroll-script", "--json", "--url", "https://" + w.endpoint, "--pin", "endpoint.pem"}
	script := decode[struct{ URL, Token, Command string }](w.ok(append(args, flags...)...))
	w.url = script.URL
	w.token = script.Token
	w.enrollCommand = script.Command
}

// enroll runs the enrollment command as the machine with this ID would.
func (w *fleetWorkstation) enroll(id string) *process {
	w.write("host.pub", w.host.HostKey+" root@machine\n")
	return w.with(
		"SLIPWAY_MACHINE_ID="+id,
		"SLIPWAY_ADDRESS="+w.host.IP,
		"SLIPWAY_HOST_KEY="+w.path("host.pub"),
		"SLIPWAY_AUTHORIZED_KEYS="+w.host.AuthorizedKeys(),
	).shell(w.enrollCommand)
}

// post sends a request to the enrollment endpoint, and returns the status and the body of the response.
func (w *fleetWorkstation) post(token, body string) (int, string) {
	request, _ := http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.url, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

// isRateLimited floods the endpoint over one connection, which outruns the limit on a busy machine too.
func (w *fleetWorkstation) isRateLimited() bool {
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	for range 1000 {
		request, _ := http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.url, nil)
		response, err := transport.RoundTrip(request)
		require.NoError(w.t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		require.NoError(w.t, response.Body.Close())
		if response.StatusCode == http.StatusTooManyRequests {
			return true
		}
	}
	return false
}

// phoneHome phones home with whatever a machine might claim about itself.
func (w *fleetWorkstation) phoneHome(id, hostname, address string) (int, string) {
	const request = `{"machine_id": %q, "hostname": %q, "addresses": [%q], "host_key": %q}`
	return w.post(w.token, fmt.Sprintf(request, id, hostname, address, w.host.HostKey))
}

func (w *workstation) nodeStates() map[string]string {
	states := map[string]string{}
	for _, server := range w.status().Servers {
		states[server.Name] = server.State
	}
	return states
}

// awaitNodes waits until the servers are in these states, and the last run has ended.
func (w *workstation) awaitNodes(want map[string]string) {
	w.t.Helper()
	peer.Await(w.t, fmt.Sprint("the nodes to be ", want), func() bool {
		return maps.Equal(w.nodeStates(), want) && w.status().LastRun.State != "running"
	})
}

func TestAMachineEnrollsItselfAndStays(t *testing.T) {
	w := withFleet(t, (*workstation).serveEmbedded, `
pools: {web: {max: 5, tasks: [app]}}
enrollment:
  rules:
    any: {pool: web}
    racked:
      priority: 1
      match_labels: {rack: "a $(id)"}
      match_ip_prefixes: ["127."]
      pool: web
      node_id_prefix: rack
      services: [shop]`)
	names, zone := w.startKnot()
	w.startApp("enrolled", w.host.IP)
	services := fmt.Sprintf(`services:
  shop: {instances: {pool: web}, port: %d, drain: 0s, dns: {zone: %s, mode: direct}}
`, appPort, nameserver.Zone)
	w.write("cluster.yaml", w.read("cluster.yaml")+zone+services)
	w.ok("apply", "--yes")
	w.newEnrollScript("--label", "rack=a $(id)")

	w.enroll("AB12").exits(0).prints(`"name":"rack-1"`)
	w.awaitNodes(map[string]string{"rack-1": "active"})
	assert.Equal(t, []string{w.host.IP}, names.Resolve("shop"))
	assert.Contains(t, w.read("trace/rack-1.json"), `"services":["shop"]`)
	assert.Equal(t, "enrollment", w.status().LastRun.RequestedBy)

	w.enroll("ab12").exits(0).prints(`"name":"rack-1"`)
	w.ok("plan", "--exit-code")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"rack-1/app"}, w.started())
	w.ok("ssh", "rack-1", "true")
	w.ok("export", "cluster-state").prints(`"machine_id": "ab12"`)

	kept := w.read("cluster.yaml")
	w.edit("racked:", "renamed:")
	w.start("apply", "--yes").exits(2).prints("rack-1 enrolled by rule racked")
	w.write("cluster.yaml", kept+"servers: {rack-1: {machine_id: ab12, pool: web, services: [shop], state: draining}}")
	w.ok("apply", "--yes").prints("unpublish and drain it")
	assert.Empty(t, names.Resolve("shop"))
	assert.Equal(t, map[string]string{"rack-1": "draining"}, w.nodeStates())
	w.write("cluster.yaml", kept)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{w.host.IP}, names.Resolve("shop"))

	// The machine is reinstalled.
	w.host.ChangeHostKey()
	require.NoError(t, os.RemoveAll(w.path("work")))
	w.enroll("ab12").exits(0).prints("rack-1 has a new host key")
	w.ok("status").prints("pending", "node approve")
	w.fails("node", "approve", "ab12").prints("--yes")
	w.ok("node", "approve", "ab12", "--yes")
	peer.Await(t, "its task to run again", func() bool { return len(w.started()) == 2 })
	w.awaitNodes(map[string]string{"rack-1": "active"})

	w.ok("node", "remove", "rack-1", "--yes")
	w.ok("apply", "--yes")
	assert.Empty(t, w.nodeStates())
	stored := w.everythingStored(w.address)
	assert.NotContains(t, stored, w.token)
	assert.NotContains(t, stored, "hunter-two")
	assertReplays(t, w.histories(w.address))
	w.ok("destroy", "--yes")
	w.enroll("ab12").exits(1)
}

func TestEnrollmentRequestsAreNotTrusted(t *testing.T) {
	w := withFleet(t, (*workstation).serve, `
pools: {full: {max: 0}}
servers:
  db-1: {machine_id: db, tasks: [app]}
enrollment:
  rules:
    planes: {match_hostname_prefix: cp, role: control-plane}
    late: {match_hostname_prefix: late, pool: full}`)
	assert.Equal(t, map[string]string{"db-1": "pending"}, w.nodeStates())
	for hostname, reason := range map[string]string{
		"cp-9":     "it would be a control plane",
		"late":     "pool full is full",
		"stranger": "no rule matches it",
	} {
		status, output := w.phoneHome("id-"+hostname, hostname, "127.0.0.9")
		assert.Equal(t, http.StatusAccepted, status)
		assert.Contains(t, output, reason)
	}
	w.fails("node", "approve", "late", "--yes").prints("pool full is full")
	w.ok("node", "reject", "stranger")
	status, _ := w.phoneHome("id-stranger", "cp-1", "127.0.0.9")
	assert.Equal(t, http.StatusForbidden, status, "it stays rejected")

	for body, want := range map[string]int{
		strings.Repeat("x", 40_000):               http.StatusRequestEntityTooLarge,
		`{"machine_id": "x", "host_key": "none"}`: http.StatusBadRequest,
	} {
		status, _ := w.post(w.token, body)
		assert.Equal(t, want, status)
	}

	w.enroll("db").exits(0).prints(`"name":"db-1"`)
	w.awaitNodes(map[string]string{"db-1": "active"})
	_, output := w.phoneHome("other", "stranger", w.host.IP)
	assert.Contains(t, output, "is the address of db-1")
	_, output = w.phoneHome("db", "db", "127.0.0.8")
	assert.Contains(t, output, "db-1 has a new address")

	former := w.token
	w.newEnrollScript("--revoke", "--ttl", "1ms")
	for _, token := range []string{former, w.token, "wrong"} {
		status, _ := w.post(token, "")
		assert.Equal(t, http.StatusUnauthorized, status)
	}
	peer.Await(t, "the rate limit", w.isRateLimited)
	w.start("worker", "--temporal-address", "127.0.0.1:1", "--enroll-listen", "0.0.0.0:0").exits(2).
		prints("--enroll-cert")
}

func TestTwoHundredMachinesPhoneHomeAtOnce(t *testing.T) {
	w := withFleet(t, (*workstation).serve, `
pools: {web: {max: 201}}
servers: {web-7: {machine_id: listed, pool: web}}
enrollment: {rules: {all: {pool: web}}}`)
	// A run that waits holds the cluster, so that no worker tries to reach all these addresses.
	w.startRunWithTemporalCLI(w.address, "teardown", "--destroy")
	peer.Await(t, "the run to hold the cluster", func() bool { return w.status().LastRun.Operation == "destroy" })

	answers := make([]string, 2*210)
	var machines sync.WaitGroup
	for i := range answers {
		machines.Go(func() {
			_, answers[i] = w.phoneHome(fmt.Sprint("machine-", i/2), "m", fmt.Sprint("127.219.0.", 1+i/2))
		})
	}
	machines.Wait()
	names := map[string]bool{}
	pending := 0
	for pair := range slices.Chunk(answers, 2) {
		assert.Equal(t, pair[0], pair[1], "phoning home twice makes one node")
		var result struct{ Name, Reason string }
		require.NoError(t, json.Unmarshal([]byte(pair[0]), &result), pair[0])
		if result.Reason == "pool web is full" {
			pending++
		} else {
			names[result.Name] = true
		}
	}
	assert.Len(t, names, 200)
	assert.Equal(t, 10, pending)
	assert.NotContains(t, names, "web-7")
}
