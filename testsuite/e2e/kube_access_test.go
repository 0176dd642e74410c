package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestApplyEndsWithConvergenceThroughAServer(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	address := w.serve().Address
	via := w.startIngress(func(http.ResponseWriter, *http.Request) {})
	w.ns.Apply(kubetest.Ingress("web", "www.shop.test", "web"))
	w.task("k8s", `[ -e "$T/fixed" ] || exit 1; cp "$T/../kubeconfig" "$SLIPWAY_SECRET_OUTPUTS/admin.conf"`)
	w.spec(w.expand(`
servers:
  cp: {@HOST@, tasks: [k8s]}
  other: {@HOST@}
kubernetes:
  kubeconfig: {output: k8s.admin.conf}
  through: cp
  converge: {@OWN@, ingress: {@POLL@, via: "` + via + `", ca: ca.pem, tunnel: true}}`))

	w.fails("converge").prints("there is no kubeconfig yet: k8s on cp has written no $SLIPWAY_SECRET_OUTPUTS/admin.conf")
	assert.Equal(t, "skipped", convergenceOf(w.ok("apply", "--yes", "--json", "--server", "other")).State)
	assert.Empty(t, convergenceOf(w.fails("apply", "--yes", "--json")).Gates, "a server has failed")
	w.release("fixed")
	applied := w.ok("apply", "--yes", "--json")
	assert.Equal(t, []string{"ingress passed", "stability passed"}, convergenceOf(applied).states())
	assert.NotContains(t, w.everythingStored(address), w.ns.AdminToken)

	w.host.SetDown(true)
	alone := w.start("converge", "--cluster", "shop").prints("through which the Kubernetes API is reached")
	w.host.SetDown(false)
	alone.exits(0)
	assert.Equal(t, []string{"cp/k8s", "cp/k8s"}, w.started())

	w.ns.Apply(kubetest.Ingress("lost", "www.elsewhere.test", "web"))
	w.write("cluster.yaml", strings.Replace(w.read("cluster.yaml"), "tunnel: true", "tunnel: true, timeout: 1ms", 1))
	w.fails("apply", "--yes").prints(
		"apply of shop, failed", "the ingress gate did not pass", "www.elsewhere.test: TLS: certificate is valid for",
	)
	w.host.ChangeHostKey()
	w.fails("converge").prints("the tunnel to the Kubernetes API", "host key")
	assertReplays(t, w.histories(address))
}

func TestTheAPIBehindTheBastion(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	spec := `name: shop
ssh: {key: id, bastion: {address: %s, port: %d, user: %s, host_key: %q}}
kubernetes:
  through: bastion
  kubeconfig: {file: kubeconfig}
  api_server: "https://` + w.ns.Address + `"
  converge: {namespaces: [@NS@], stability: {window: 1ms}}`
	w.write("kubeconfig", w.ns.Kubeconfig("127.0.0.1:1", w.ns.AdminToken))
	// This bastion allows no session, and forwards to the API alone.
	bastion := sshd.Start(t, w.publicKey, "MaxSessions 0", "PermitOpen "+w.ns.Address)
	w.write("cluster.yaml", w.expand(fmt.Sprintf(spec, bastion.IP, bastion.Port, bastion.User, bastion.HostKey)))
	w.converge(0)

	closed := sshd.Start(t, w.publicKey, "AllowTcpForwarding no")
	w.write("cluster.yaml", w.expand(fmt.Sprintf(spec, closed.IP, closed.Port, closed.User, closed.HostKey)))
	assert.Contains(t, w.converge(1, "--dry-run").Gates[0].Reason, "does not forward to "+w.ns.Address)
}

// kubeconfigWith returns a kubeconfig whose context shop logs in as this user, and names its CA by a relative path.
func (w kubeWorkstation) kubeconfigWith(user string) string {
	w.write("kube/ca.pem", w.ns.CA)
	return fmt.Sprintf(`current-context: other
contexts:
  - {name: shop, context: {cluster: shop, user: me}}
  - {name: other, context: {cluster: other, user: other}}
clusters:
  - {name: shop, cluster: {server: "https://%s", certificate-authority: ca.pem}}
  - {name: other, cluster: {server: "https://127.0.0.1:1"}}
users:
  - {name: me, user: %s}
  - {name: other, user: {token: another-clusters-token}}`, w.ns.Address, user)
}

func TestConvergeNeedsOnlyANameAndAKubeconfig(t *testing.T) {
	w := withKubernetes(t)
	w.write("cluster.yaml", "name: shop")
	w.start("converge").exits(2).prints("there is no kubeconfig; name one with --kubeconfig")
	w.start("converge", "--kubeconfig", "nothing").exits(2).prints("cannot read the kubeconfig")
	w.write("kube/token", w.ns.AdminToken+"\n")
	w.write("kube/config", w.kubeconfigWith("{tokenFile: token}"))
	w.start("converge", "--kubeconfig", "kube/config", "--context", "shpo").exits(2).
		prints(`no context "shpo"; did you mean "shop"?`)
	w.start("converge", "--kubeconfig", "kube/config", "--detach").exits(2).prints("start slipway server first")
	assert.Equal(t,
		[]string{"stability passed"},
		w.converge(0, "--kubeconfig", "kube/config", "--context", "shop", "--dry-run").states(),
	)

	w.serveEmbedded()
	w.write("cluster.yaml", w.expand(`name: shop
kubernetes: {kubeconfig: {env: KUBECONFIG}, context: shop, converge: {@OWN@}}`))
	w.with("KUBECONFIG="+w.path("kube/config")+":"+w.path("kubeconfig")).ok("converge", "--detach").
		prints("continues in the background")
	w.awaitStatus("the detached run to pass", func(c convergence) bool { return c.Run == 2 && c.State == "passed" })
	peer.Await(t, "the run to end", func() bool { return w.runs()[1].State == "succeeded" })
	w.write("kube/token", "a-stale-token")
	w.with("KUBECONFIG="+w.path("kube/config")).fails("converge", "--dry-run").
		prints("refuses the kubeconfig's credentials")
}

func TestAGateSurvivesARestartOfItsWorker(t *testing.T) {
	w := withKubernetes(t)
	address := w.externalTemporal("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20")
	w.workstation = w.with("TEMPORAL_ADDRESS=" + address)
	w.write("kube/login", fmt.Sprintf(`#!/bin/sh
touch '%s'
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}'`,
		w.path("ran"), w.ns.AdminToken,
	))
	require.NoError(t, os.Chmod(w.path("kube/login"), 0o700))
	w.write("kube/config", w.kubeconfigWith("{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login}}"))
	w.kubernetes(`
context: shop
converge: {@OWN@, workloads: {@POLL@, timeout: 1h}}`)
	strict := w.start("worker").prints("Ready")
	w.fails("converge", "--kubeconfig", "kube/config").
		prints("which this worker does not allow; start it with --allow-local")
	assert.NoFileExists(t, w.path("ran"))
	strict.signal(syscall.SIGINT).exits(0)

	worker := w.start("worker", "--allow-local").prints("Ready")
	w.ns.Apply(kubetest.Workload("Deployment", "web", kubetest.Unready, 9))
	pods := w.ns.Pods("web", 9)
	run := w.start("converge", "--kubeconfig", "kube/config", "--json").prints("Available: 0/9")
	deadline := convergenceOf(w.ok("status", "--json")).Gates[0].Deadline
	for i, pod := range pods[:8] {
		w.ns.SetPodStatus(pod.Name, "fine")
		run.prints(fmt.Sprintf("Available: %d/9", i+1))
	}
	worker.signal(syscall.SIGINT).exits(0)
	w.start("worker", "--allow-local").prints("Ready")
	w.ns.SetPodStatus(pods[8].Name, "fine")
	assert.Equal(t, deadline, convergenceOf(run.exits(0)).Gates[0].Deadline)

	runs := w.histories(address)
	assert.Contains(t, continuedAsNew(runs), "Converge")
	assertReplays(t, runs)
}

func TestAGateWaitsThroughAnOutageWithoutGrowingItsHistory(t *testing.T) {
	w := withKubernetes(t)
	address := w.serve().Address
	relay := w.throughRelay()
	var probes atomic.Int32
	var up atomic.Bool
	via := w.startIngress(func(out http.ResponseWriter, _ *http.Request) {
		probes.Add(1)
		if !up.Load() {
			out.WriteHeader(http.StatusBadGateway)
		}
	})
	w.ns.Apply(kubetest.Ingress("web", "www.shop.test", "web"))
	w.kubernetes(`
node_labels: {@NS@: {a: b}}
converge: {@OWN@, ingress: {@POLL@, via: "` + via + `", ca: ca.pem}}`)
	relay.SetDown(true)
	began := time.Now()
	run := w.start("converge").prints("cannot reach the Kubernetes API")
	assert.Equal(t, "running", convergenceOf(w.ok("status", "--json")).Labels.State)
	relay.SetDown(false)
	run.prints("set a=b on "+w.ns.Name, "status 502")
	peer.Await(t, "many probes", func() bool { return probes.Load() > 20 })

	before := convergenceOf(w.ok("status", "--json")).Gates[0].Deadline
	w.ok("pause")
	up.Store(true)
	paused := convergenceOf(w.ok("status", "--json"))
	assert.NotEmpty(t, paused.PausedAt)
	assert.Equal(t, []string{"ingress running", "stability pending"}, paused.states())
	w.ok("resume")
	run.exits(0)
	assert.Greater(t, convergenceOf(w.ok("status", "--json")).Gates[0].Deadline, before, "a pause stops the clock")

	watches := 0
	for _, run := range w.histories(address) {
		for _, event := range run.History.GetEvents() {
			if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "WatchGate" {
				watches++
			}
		}
	}
	reports := int(time.Since(began) / converge.ReportInterval)
	assert.GreaterOrEqual(t, watches, 2)
	assert.LessOrEqual(t, watches, 10+reports, "probes that find nothing new leave no history")
}

func TestNothingIsRemovedUntilTheGatesPass(t *testing.T) {
	plane := controlPlane.Reserve(t)
	base, _, api := withCloud(t, hcloudsim.Options{})
	w := kubeWorkstation{base, plane().Namespace(t)}
	w.serve()
	w.write("kubeconfig", w.ns.Kubeconfig(w.ns.Address, w.ns.AdminToken))
	spec := `
pools:
  web: {count: %d, type: cx23, image: debian-12}
kubernetes: {kubeconfig: {file: kubeconfig}, converge: {@OWN@, workloads: {@POLL@, timeout: %s}}}`
	w.spec(w.expand(fmt.Sprintf(spec, 2, "1h")))
	w.ok("apply", "--yes")

	w.ns.Apply(kubetest.Workload("Deployment", "web", kubetest.Unready, 1))
	w.spec(w.expand(fmt.Sprintf(spec, 1, "1ms")))
	w.fails("apply", "--yes", "--allow-destroy").
		prints("the workloads gate did not pass", "are left to a run in which Kubernetes converges")
	assert.Len(t, cloudServers(t, api), 2)

	w.ns.SetPodStatus(w.ns.Pods("web", 1)[0].Name, "fine")
	w.spec(w.expand(fmt.Sprintf(spec, 1, "1h")))
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Len(t, cloudServers(t, api), 1)
	w.fails("apply").prints("--yes")
}

func TestTheAPIBehindOneOfTheClustersOwnServers(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	w.serve()
	spec := `
ssh: {@SSH@, bastion: {server: gate}}
servers: {gate: {@HOST@}, cp: {@HOST@}}
kubernetes: {kubeconfig: {file: kubeconfig}, through: %s, converge: {@OWN@}}`
	w.spec(w.expand(fmt.Sprintf(spec, "bastion")))
	w.ok("apply", "--yes")
	w.spec(w.expand(fmt.Sprintf(spec, "cp")))
	w.converge(0)
	w.host.SetDown(true)
	assert.Contains(t, w.converge(1, "--dry-run").Gates[0].Reason, "through which the Kubernetes API is reached: bastion")
}
