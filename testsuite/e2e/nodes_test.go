package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/testsuite/kubetest"
)

func TestNodesAreCordonedAndDrained(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	w.serve()
	node := w.ns.Name
	w.spec(w.expand(`
servers: {@NS@: {@HOST@}}
kubernetes: {kubeconfig: {file: kubeconfig}, drain: {timeout: 1s}, converge: {@OWN@}}`))
	w.ok("apply", "--yes")
	ready := `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`
	_, err := w.ns.API.CoreV1().Nodes().PatchStatus(t.Context(), node, []byte(ready))
	require.NoError(t, err)
	cordoned := func() bool {
		found, err := w.ns.API.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
		require.NoError(t, err)
		return found.Spec.Unschedulable
	}

	w.ns.Apply(kubetest.Workload("Deployment", "shop", "fine", 1),
		disruptionBudget("shop", "shop"))
	w.ns.AwaitReady("shop", 1)
	pod := w.ns.Pods("shop", 1)[0].Name
	w.fails("node", "drain", node).prints("pod " + node + "/" + pod + " (its disruption budget allows no eviction)")
	assert.False(t, cordoned(), "it lifts its own cordon")

	w.ok("node", "cordon", node)
	w.ok("node", "list").prints("ready, cordoned")
	w.fails("node", "drain", node)
	assert.True(t, cordoned(), "it leaves a cordon that it has not set")
	w.ok("node", "uncordon", node)
	assert.False(t, cordoned())

	require.NoError(t, w.ns.API.AppsV1().Deployments(node).Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	// No garbage collector runs here, and no kubelet that would finish a pod's termination.
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	require.NoError(t, w.ns.API.AppsV1().ReplicaSets(node).DeleteCollection(t.Context(), now, metav1.ListOptions{}))
	require.NoError(t, w.ns.API.CoreV1().Pods(node).DeleteCollection(t.Context(), now, metav1.ListOptions{}))
	w.ns.Pods("shop", 0)
	w.ns.Apply(`apiVersion: v1
kind: Pod
metadata: {name: lone, labels: {app: lone}}
spec: {nodeName: @NS@, terminationGracePeriodSeconds: 0, containers: [{name: main, image: fine}]}`)
	w.fails("node", "drain", node).prints("no controller would create " + node + "/lone again")
	w.edit("timeout: 1s", "force: true")
	w.ok("apply", "--yes")
	w.ok("node", "drain", node)
	assert.Empty(t, w.ns.Pods("lone", 0))
	assert.True(t, cordoned())
	w.start("node", "drain", "nobody").exits(2).prints(`no server "nobody"`)
}

func TestTheKubeconfigOverwritesNothingUnasked(t *testing.T) {
	w := withKubernetes(t)
	address := w.serve().Address
	w.kubernetes("\nconverge: {@OWN@}")
	w.fails("kubeconfig").prints("has not been applied")
	w.ok("apply", "--yes")
	w.ok("kubeconfig").prints("current-context: shop", w.ns.AdminToken)
	assert.NotContains(t, w.everythingStored(address), w.ns.AdminToken)

	w.ok("kubeconfig", "--out", "new/config")
	info, err := os.Stat(w.path("new/config"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	const mine = `apiVersion: v1
kind: Config
current-context: home
contexts: [{name: home, context: {cluster: home}}]
clusters: [{name: home, cluster: {server: "https://home.test"}}]`
	w.write("mine", mine)
	w.fails("kubeconfig", "--out", "mine").prints("add --merge")
	assert.Equal(t, mine, w.read("mine"))
	for range 2 {
		w.ok("kubeconfig", "--out", "mine", "--merge")
	}
	merged, err := clientcmd.LoadFromFile(w.path("mine"))
	require.NoError(t, err)
	assert.Equal(t, "home", merged.CurrentContext)
	assert.Len(t, merged.Clusters, 2)
	assert.Equal(t, w.ns.AdminToken, merged.AuthInfos["shop"].Token)

	for content, want := range map[string]string{
		strings.ReplaceAll(mine, "home", "shop"): "for another cluster",
		"not: [a kubeconfig":                     "is not a kubeconfig",
	} {
		w.write("mine", content)
		w.fails("kubeconfig", "--out", "mine", "--merge").prints(want)
		assert.Equal(t, content, w.read("mine"))
	}
}

func TestTheKubernetesTemplateAndItsRecipesCanBeEjected(t *testing.T) {
	w := newWorkstation(t)
	w.start("init", "--template", "kubernets").exits(2).prints(`did you mean "kubernetes"`)
	w.ok("init", "--template", "kubernetes", "--cluster", "shop")
	w.ok("apply", "--check")
	assert.NoDirExists(t, w.path("tasks"))

	w.ok("init", "--eject")
	w.ok("apply", "--check")
	w.write("tasks/kubernetes/base/install.sh", "if then")
	w.start("apply", "--check").exits(2).prints("tasks/kubernetes/base/install.sh")
	w.fails("init", "--eject").prints("overwrites nothing")
	assert.Equal(t, "if then", w.read("tasks/kubernetes/base/install.sh"))
}
