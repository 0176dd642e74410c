package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
)

const optOut = `annotations: {slipway/heal: "false"}`

// desiredReplicas returns the number of replicas in the spec of each Deployment.
func (w kubeWorkstation) desiredReplicas(deployments ...string) (replicas []int) {
	for _, name := range deployments {
		wanted, _ := w.ns.Replicas(name)
		replicas = append(replicas, wanted)
	}
	return replicas
}

// disruptionBudget returns a PodDisruptionBudget that keeps one pod of an app available.
func disruptionBudget(name, app string) string {
	return fmt.Sprintf(`apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %s}
spec: {minAvailable: 1, selector: {matchLabels: {app: %s}}}`, name, app)
}

func TestHealingScalesUpWhatIsScaledToZero(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	// As an ingress controller would, the server answers for a host only while its Deployment has a ready pod.
	via := w.startIngress(func(out http.ResponseWriter, request *http.Request) {
		name, _, _ := strings.Cut(request.Host, ".")
		d, err := w.ns.API.AppsV1().Deployments(w.ns.Name).Get(request.Context(), name, metav1.GetOptions{})
		if err != nil || d.Status.ReadyReplicas == 0 {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	for _, name := range []string{"web", "api", "idle"} {
		w.ns.Apply(
			kubetest.Workload("Deployment", name, "fine", 0),
			kubetest.Service(name),
			kubetest.Ingress(name, name+".shop.test", name),
		)
	}
	w.ns.Apply(
		kubetest.Workload("StatefulSet", "db", "fine", 0), kubetest.Workload("Deployment", "kept", "fine", 0, optOut),
	)
	spec := `
converge: {@OWN@,
  ingress: {@POLL@, via: "` + via + `", ca: ca.pem, ignore_hosts: [api.shop.test, idle.shop.test], timeout: %s},
  services: {@POLL@, checks: [
    {name: api, url: "https://API.shop.test:8443/v1", via: "` + via + `", ca: ca.pem, headers: {Host: api.shop.test}}]}}
heal: {cooldown: 1ms, critical: [{workload: @NS@/sts/db, replicas: 2}, {workload: @NS@/deployment/kept}]}`
	w.kubernetes(fmt.Sprintf(spec, "500ms"))

	dry := w.converge(1, "--dry-run")
	assert.Equal(t, []string{"restore db planned", "revive web planned", "revive api planned"}, dry.heals())
	assert.Equal(t, []string{"ingress failed", "services failed", "stability failed"}, dry.states())
	assert.Empty(t, w.converge(1, "--no-heal").Heals)
	assert.Equal(t, []int{0, 0, 0, 0}, w.desiredReplicas("web", "api", "idle", "kept"))
	w.ns.Pods("db", 0)

	w.kubernetes(fmt.Sprintf(spec, "7m"))
	healed := w.converge(0)
	assert.Equal(t, []string{"restore db done", "revive web done", "revive api done"}, healed.heals())
	assert.Equal(t, []string{"ingress", "services"}, []string{healed.Heals[1].Gate, healed.Heals[2].Gate})
	assert.Equal(t, []int{1, 1, 0, 0}, w.desiredReplicas("web", "api", "idle", "kept"))
	w.ns.Pods("db", 2)

	w.ns.Apply(kubetest.Workload("StatefulSet", "db", "fine", 1))
	calm := w.converge(0)
	assert.Empty(t, calm.Heals, "no gate waits")
	assert.Contains(t, calm.Warnings, w.ns.Name+"/statefulset/db is scaled to 1, below its 2, and no gate waits for it")
}

func TestHealingDeletesOnlyStuckPodsThatHaveAController(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	ns := w.ns
	ns.Apply(kubetest.Workload("Deployment", "web", "fine", 1), kubetest.Workload("StatefulSet", "db", "fine", 1),
		kubetest.Workload("Deployment", "guarded", "fine", 1), kubetest.Workload("Deployment", "kept", "fine", 1, optOut),
		`apiVersion: v1
kind: Pod
metadata: {name: bare, labels: {app: bare}}
spec: {containers: [{name: main, image: fine}]}`,
		disruptionBudget("guard", "guarded"))
	pods := map[string]corev1.Pod{}
	for app, trouble := range map[string]string{
		"web":     kubetest.Crashing,
		"db":      kubetest.Unpullable,
		"guarded": kubetest.Crashing,
		"kept":    kubetest.Crashing,
		"bare":    kubetest.Crashing,
	} {
		pods[app] = ns.Pods(app, 1)[0]
		ns.SetPodStatus(pods[app].Name, trouble)
	}
	peer.Await(t, "the budget to count its pod as unhealthy", func() bool {
		budget, err := ns.API.PolicyV1().PodDisruptionBudgets(ns.Name).Get(t.Context(), "guard", metav1.GetOptions{})
		require.NoError(t, err)
		return budget.Status.ExpectedPods == 1 && budget.Status.CurrentHealthy == 0
	})
	survivors := func() (apps []string) {
		for app, pod := range pods {
			if ns.Pods(app, 1)[0].UID == pod.UID {
				apps = append(apps, app)
			}
		}
		return apps
	}

	w.kubernetes(`
converge: {@OWN@, workloads: {@POLL@, timeout: 500ms}}
heal: {grace: 1h}`)
	assert.Empty(t, w.converge(1).Heals, "their grace is not over")
	assert.Len(t, survivors(), 5)

	w.kubernetes(`
converge: {@OWN@, workloads: {@POLL@}}
heal: {grace: 1ms, cooldown: 1ms}`)
	run := w.start("converge", "--json").prints(
		"db-0 (it is unable to pull its image): done",
		pods["web"].Name+" (it is in a crash loop): done",
		"warning: could not delete "+ns.Name+"/pod/"+pods["guarded"].Name,
		"The disruption budget guard needs 1 healthy pods",
	)
	assert.ElementsMatch(t, []string{"guarded", "kept", "bare"}, survivors())
	ns.SetPodStatus(pods["guarded"].Name, "fine")
	ns.SetPodStatus(pods["kept"].Name, "fine")
	assert.ElementsMatch(t, []string{
		"delete_pod db-0 done",
		"delete_pod " + pods["web"].Name + " done",
		"delete_pod " + pods["guarded"].Name + " blocked",
	}, convergenceOf(run.exits(0)).heals())
}

func TestHealingIsBounded(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	w.ns.Apply(kubetest.Workload("Deployment", "doomed", kubetest.Crashing, 1))
	w.kubernetes(`
converge: {@OWN@, workloads: {@POLL@}}
heal: {grace: 1ms, cooldown: 1ms, max_actions: 2}`)
	run := w.start("converge", "--json").prints("the cap of 2 heals is reached")
	w.ok("cancel")
	assert.Len(t, convergenceOf(run.exits(1)).Heals, 2)

	// A user who may only read sees a heal fail, and the gate go on.
	w.ns.Apply(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: read}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]`)
	w.ns.Apply(`apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: read}
roleRef: {kind: Role, name: read}
subjects: [{kind: User, name: reader}]`)
	w.write("kubeconfig", w.ns.Kubeconfig(w.ns.Address, w.ns.ReaderToken))
	w.kubernetes(`
converge: {@OWN@, workloads: {@POLL@}}
heal: {grace: 1ms, cooldown: 1h}`)
	pod := w.ns.Pods("doomed", 1)[0].Name
	run = w.start("converge", "--json").prints("warning: could not delete", `cannot create resource "pods/eviction"`)
	w.ns.SetPodStatus(pod, "fine")
	assert.Equal(t, []string{"delete_pod " + pod + " failed"}, convergenceOf(run.exits(0)).heals())
}

func TestAHealChecksItsTargetAgainBeforeItActs(t *testing.T) {
	w := withKubernetes(t)
	w.ns.Apply(kubetest.Workload("Deployment", "web", kubetest.Crashing, 3))
	pods := w.ns.Pods("web", 3)
	w.kubernetes(`
converge: {@OWN@}
heal: {grace: 1ms}`)
	activities := w.applyAndCallActivities()
	heal := func(pod corev1.Pod, uid types.UID) string {
		const fields = `"action": "delete_pod", "target": {"namespace": %q, "kind": "pod", "name": %q}, "uid": %q`
		return activities.call("Heal", fmt.Sprintf(fields, pod.Namespace, pod.Name, uid))
	}
	w.ns.SetPodStatus(pods[0].Name, "fine")
	patch := []byte(`{"metadata": {"annotations": {"slipway/heal": "off"}}}`)
	podsAPI := w.ns.API.CoreV1().Pods(w.ns.Name)
	_, err := podsAPI.Patch(t.Context(), pods[1].Name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"outcome": "needless"}`, heal(pods[0], pods[0].UID), "it has recovered")
	assert.JSONEq(t, `{"outcome": "needless"}`, heal(pods[1], pods[1].UID), "it has opted out")
	assert.JSONEq(t, `{"outcome": "needless"}`, heal(pods[2], "an-earlier-pod"), "it is another of that name")
	for i, pod := range w.ns.Pods("web", 3) {
		assert.Equal(t, pods[i].UID, pod.UID)
	}
	assert.JSONEq(t, `{"outcome": "done"}`, heal(pods[2], pods[2].UID))
}
