package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/testsuite/kubetest"
)

const (
	kustomize = "kustomize.toolkit.fluxcd.io/v1"
	helm      = "helm.toolkit.fluxcd.io/v2"
)

func TestGatesAreWaitedForInOrder(t *testing.T) {
	w := withKubernetes(t)
	address := w.serve().Address
	ns := w.ns
	var edgeUp, appUp atomic.Bool
	via := w.startIngress(func(out http.ResponseWriter, request *http.Request) {
		isAuthorized := request.Header.Get("Authorization") == "Bearer the-probes-own-secret"
		switch {
		case !edgeUp.Load():
			out.WriteHeader(http.StatusBadGateway)
		case request.URL.Path == "/healthz" && appUp.Load() && isAuthorized:
			out.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(out, "all systems go")
		}
	})
	w.env = append(w.env, "PROBE_TOKEN=Bearer the-probes-own-secret")
	ns.Apply(
		kubetest.Ingress("web", "www.shop.test", "web"),
		kubetest.Service("web"),
		kubetest.Workload("Deployment", "web", kubetest.Unready, 1),
		kubetest.Workload("StatefulSet", "db", kubetest.Unready, 1),
		kubetest.Workload("Deployment", "scratch", kubetest.Unready, 1),
	)
	w.kubernetes(`
converge: {@OWN@,
  workloads: {@POLL@, ignore: ["@NS@/deploy/scr*"]},
  flux: {@POLL@},
  endpoints: {@POLL@, required: [@NS@/web]},
  services: {@POLL@, via: "` + via + `", ca: ca.pem, checks: [
    {name: health, url: "https://www.shop.test/healthz", body: systems go,
     headers: {Authorization: {env: PROBE_TOKEN}}, expect_headers: {content-type: text/}}]},
  ingress: {@POLL@, via: "` + via + `", ca: ca.pem}}`)

	run := w.start("converge").prints("www.shop.test: status 502 Bad Gateway")
	waiting := convergenceOf(w.ok("status", "--json"))
	assert.Equal(t, []string{
		"ingress running",
		"services pending",
		"endpoints pending",
		"flux pending",
		"workloads pending",
		"stability pending",
	}, waiting.states())
	assert.Regexp(t, `^(7m|[4-6]m\d*s?)$`, waiting.Gates[0].TimeLeft)
	assert.Regexp(t, `ingress +running +\dm\S* +www.shop.test: status 502`, w.ok("status").output())
	edgeUp.Store(true)
	run.prints("health: the answer has no header content-type")
	appUp.Store(true)
	run.prints(ns.Name + "/web: 0 of 1 endpoint ready")
	ns.SetPodStatus(ns.Pods("web", 1)[0].Name, "fine")
	waitForFlux(w, run)
	run.prints(ns.Name + "/statefulset/db: Ready: 0/1")
	ns.SetPodStatus("db-0", "fine")
	run.exits(0).prints("Run 1, converge of shop, succeeded", "2 objects ready, 1 suspended", "2 workloads rolled out")

	assert.Equal(t, "passed", convergenceOf(w.ok("status", "--json")).State)
	assert.Equal(t, "converge", w.runs()[0].Operation)
	assert.Zero(t, w.status().Generation, "a converge commits no desired state")
	stored := w.everythingStored(address) + run.output()
	assert.NotContains(t, stored, ns.AdminToken)
	assert.NotContains(t, stored, "the-probes-own-secret")
	assertReplays(t, w.histories(address))
}

// waitForFlux takes a run through the flux gate. No other test defines Flux's resources, so they are missing at first.
func waitForFlux(w kubeWorkstation, run *process) {
	ns := w.ns
	run.prints("Flux is not installed: the cluster lacks the CRDs " +
		"kustomizations.kustomize.toolkit.fluxcd.io and helmreleases")
	// With no object yet the gate would pass, so the run is held until there are some.
	w.ok("pause")
	ns.DefineCRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
	ns.DefineCRD("helm.toolkit.fluxcd.io", "v2", "HelmRelease")
	object := `{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}`
	ns.Apply(
		fmt.Sprintf(object, kustomize, "Kustomization", "apps", "path: a"),
		fmt.Sprintf(object, kustomize, "Kustomization", "frozen", "suspend: true"),
		fmt.Sprintf(object, helm, "HelmRelease", "cache", ""),
	)
	ready := `{observedGeneration: %d, conditions: [{type: Ready, status: "True", observedGeneration: %[1]d}]}`
	ns.SetStatus(kustomize, "Kustomization", "apps", fmt.Sprintf(ready, 1))
	ns.Apply(fmt.Sprintf(object, kustomize, "Kustomization", "apps", "path: b"))
	ns.SetStatus(helm, "HelmRelease", "cache", `
  observedGeneration: 1
  conditions: [{type: Stalled, status: "True", reason: RetriesExceeded, message: install failed}]`)
	w.ok("resume")
	run.prints(
		"helmrelease/cache is stalled: RetriesExceeded: install failed",
		"kustomization/apps has not been reconciled at generation 2",
	)
	ns.SetStatus(kustomize, "Kustomization", "apps", fmt.Sprintf(ready, 2))
	ns.SetStatus(helm, "HelmRelease", "cache", fmt.Sprintf(ready, 1))
}

func TestIngressReportsEveryFailingHost(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	var asked sync.Map
	// These two answer only once both have been asked, so probing one host after another would fail.
	first := make(chan struct{})
	second := make(chan struct{})
	arrived := map[string]func(){
		"first": sync.OnceFunc(func() {
			close(first)
		}),
		"second": sync.OnceFunc(func() { close(second) }),
	}
	via := w.startIngress(func(out http.ResponseWriter, request *http.Request) {
		asked.Store(request.Host, request.TLS.ServerName)
		name, _, _ := strings.Cut(request.Host, ".")
		switch {
		case arrived[name] != nil:
			arrived[name]()
			for _, other := range []chan struct{}{first, second} {
				select {
				case <-other:
				case <-request.Context().Done():
				}
			}
		case name == "moved":
			http.Redirect(out, request, "/broken", http.StatusFound)
		case name == "login":
			out.WriteHeader(http.StatusUnauthorized)
		default:
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	settings := `converge: {@OWN@, ingress: {via: "` + via + `", ignore_hosts: [old.shop.test, "*.preview.test"], %s}}`
	w.kubernetes("\n" + fmt.Sprintf(settings, "ca: ca.pem"))
	assert.Equal(t, "no hosts to probe", w.converge(0).Gates[0].Reason)

	for _, name := range []string{"first", "second", "moved", "login", "old", "down-1", "down-2", "down-3"} {
		w.ns.Apply(kubetest.Ingress(name, name+".shop.test", "web"))
	}
	w.ns.DefineCRD("gateway.networking.k8s.io", "v1", "HTTPRoute")
	w.ns.Apply(kubetest.Ingress("any", "*.shop.test", "web"), kubetest.Ingress("preview", "a.preview.test", "web"),
		`apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api}
spec: {hostnames: [routed.shop.test, "*.api.test"]}`)
	other := w.ns.Namespace(t)
	other.Apply(kubetest.Ingress("far", other.Name+".shop.test", "web"))
	failing := []string{"down-1", "down-2", "down-3", "routed"}
	for i, name := range failing {
		failing[i] = name + ".shop.test: status 503 Service Unavailable"
	}

	w.kubernetes("\n" + fmt.Sprintf(settings, "ca: ca.pem, timeout: 1ms"))
	w.fails("converge").prints(append(failing, "the ingress gate did not pass within 1ms")...)
	result := convergenceOf(w.ok("status", "--json"))
	assert.Equal(t, failing, result.Gates[0].Problems)
	assert.Equal(t, []string{"ingress failed", "stability pending"}, result.states())
	serverName, _ := asked.Load("login.shop.test")
	assert.Equal(t, "login.shop.test", serverName)

	w.kubernetes("\n" + fmt.Sprintf(settings, "timeout: 1ms"))
	assert.Contains(t, w.converge(1).Gates[0].Problems, "login.shop.test: TLS: certificate signed by unknown authority")
	w.kubernetes(`
converge: {ingress: {via: "` + via + `", insecure: true, timeout: 1ms, statuses: [200, 302]}}`)
	everywhere := w.converge(1).Gates[0].Problems
	assert.Subset(t, everywhere, []string{
		"login.shop.test: status 401 Unauthorized", other.Name + ".shop.test: status 503 Service Unavailable",
	})
}

func TestNodeLabels(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	name := func(suffix string) string { return w.ns.Name + "-" + suffix }
	labels := func(node string) map[string]string {
		got, err := w.ns.API.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
		require.NoError(t, err)
		return got.Labels
	}
	w.ns.Node("shop-"+name("web"), "tier: old, kept: mine")
	w.ns.Node(name("db"), "")
	w.ns.Node("shop-"+name("off"), "")
	// The servers are never reached, and their key does not exist.
	spec := `name: shop
ssh: {key: no-such-key}
servers:
  @NS@-web: {type: cx23, image: debian-12}
  @NS@-db: {address: 127.0.0.1}
  @NS@-off: {address: 127.0.0.1, role: control-plane}
  @NS@-cp: {address: 127.0.0.1, role: %s}
kubernetes:
  kubeconfig: {file: kubeconfig}
  converge: {@OWN@}
  ignore_nodes: [@NS@-off]
  required_nodes: [%s]
  node_labels:
    @NS@-web: {tier: new, node-role.kubernetes.io/ingress: "", " ": skipped}
    shop-@NS@-db: {version: 1.10}
    @NS@-off: {a: b}
    @NS@-cp: {a: b}
`
	w.write("cluster.yaml", w.expand(fmt.Sprintf(spec, "worker", "")))
	dry := w.converge(0, "--dry-run")
	assert.Equal(t, "would set 3 labels", dry.Labels.Reason)
	assert.Equal(t, map[string]string{"tier": "old", "kept": "mine"}, labels("shop-"+name("web")))

	result := w.converge(0)
	assert.Equal(t, dry.Labelled, result.Labelled)
	assert.Equal(t, []string{"there is no node " + name("cp") + ", so its labels were not set"}, result.Warnings)
	assert.Equal(t, map[string]string{
		"tier":                            "new",
		"kept":                            "mine",
		"node-role.kubernetes.io/ingress": "",
	}, labels("shop-"+name("web")))
	assert.Equal(t, map[string]string{"version": "1.10"}, labels(name("db")))
	assert.Empty(t, labels("shop-"+name("off")))
	assert.Equal(t, "nothing to change", w.converge(0).Labels.Reason)

	w.write("cluster.yaml", w.expand(fmt.Sprintf(spec, "control-plane", "@NS@-db, @NS@-extra")))
	failed := w.converge(1)
	assert.Contains(t, failed.Labels.Reason, "lacks the required nodes "+name("cp")+", "+name("extra"))
	assert.Equal(t, []string{"stability pending"}, failed.states())
}

func TestWorkloadsAllowForIgnoredNodes(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	w.ns.Node(w.ns.Name+"-up", "test: @NS@")
	w.ns.Node("shop-"+w.ns.Name+"-down", "test: @NS@, "+kubetest.Dead+": dead")
	w.ns.Apply(kubetest.DaemonSet("agent"))
	w.kubernetes("\nconverge: {@OWN@, workloads: {@POLL@}}")
	stuck := w.start("converge").prints("daemonset/agent: Available: 1/2")

	w.kubernetes(`
converge: {@OWN@, workloads: {@POLL@}}
ignore_nodes: [@NS@-down]`)
	w.fails("converge", "--dry-run", "--yes", "--supersede").prints("a dry run cancels nothing")
	assert.Equal(t,
		[]string{w.ns.Name + "/daemonset/agent is rolled out except on ignored nodes"},
		w.converge(0, "--yes", "--supersede").Warnings,
	)
	stuck.exits(1).prints("was cancelled")
}

func TestARelapseRestartsTheWindow(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	w.ns.Apply(
		kubetest.Workload("Deployment", "web", "fine", 2),
		kubetest.Service("web"),
		kubetest.Workload("Deployment", "old", kubetest.Crashing, 1),
	)
	pods := w.ns.Pods("web", 2)
	w.ns.Pods("old", 1)
	w.kubernetes(`
converge: {namespaces: [@NS@], endpoints: {@POLL@, required: [@NS@/web]}, stability: {@POLL@, window: 1h}}`)
	run := w.start("converge", "--json").
		prints("all is well, and must stay so for 1h", "in a crash loop since before the stability window")
	before := convergenceOf(w.ok("status", "--json")).Gates[1].HoldingSince

	w.ns.SetPodStatus(pods[0].Name, kubetest.Crashing)
	run.prints(pods[0].Name + ": container main has begun a crash loop")
	w.ns.SetPodStatus(pods[0].Name, "fine")
	run.prints("must stay so for 1h, after 1 relapse")
	w.ns.SetPodStatus(pods[0].Name, kubetest.Unready)
	w.ns.SetPodStatus(pods[1].Name, kubetest.Unready)
	run.prints("endpoints: " + w.ns.Name + "/web: 0 of 2 endpoints ready")
	w.ns.SetPodStatus(pods[0].Name, "fine")
	run.prints("after 2 relapses")

	w.ok("cancel")
	result := convergenceOf(run.exits(1))
	assert.Equal(t, "cancelled", result.State)
	assert.Equal(t, "cancelled", w.runs()[0].State)
	assert.NotEmpty(t, before)
	assert.NotEqual(t, before, result.Gates[1].HoldingSince)
}
