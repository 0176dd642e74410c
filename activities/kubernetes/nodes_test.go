package kubernetes

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
)

const barePod = `{apiVersion: v1, kind: Pod, metadata: {name: bare, labels: {app: bare}},
spec: {nodeName: @NS@, terminationGracePeriodSeconds: 0, containers: [{name: main, image: fine}]}}`

// newNodeFixture returns a reference to the namespace's own node, whose kubelet has not reported yet.
func newNodeFixture(t *testing.T) (*fixture, *kubetest.Namespace, protocol.NodeRef) {
	t.Helper()
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	return f, ns, protocol.NodeRef{KubeRef: f.commitFor(ns, desired.Kubernetes{}), Names: []string{"unknown", ns.Name}}
}

func getNode(t *testing.T, ns *kubetest.Namespace) *corev1.Node {
	t.Helper()
	node, err := ns.API.CoreV1().Nodes().Get(t.Context(), ns.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return node
}

func reportReady(t *testing.T, ns *kubetest.Namespace) {
	t.Helper()
	const status = `{"status": {"conditions": [{"type": "Ready", "status": "True"}],
		"nodeInfo": {"kubeletVersion": "v1.34.3", "bootID": "first"}}}`
	nodes := ns.API.CoreV1().Nodes()
	_, err := nodes.Patch(t.Context(), ns.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}

func TestATemporaryCordonNeitherReplacesNorLiftsAPermanentOne(t *testing.T) {
	f, ns, ref := newNodeFixture(t)
	for i, step := range []struct{ uncordon, temporary, wantCordoned bool }{
		{temporary: true, wantCordoned: true},
		{temporary: true, uncordon: true},
		{temporary: true, wantCordoned: true},
		{wantCordoned: true},
		{temporary: true, wantCordoned: true},
		{temporary: true, uncordon: true, wantCordoned: true},
		{uncordon: true},
	} {
		request := protocol.CordonRequest{NodeRef: ref, Uncordon: step.uncordon, Temporary: step.temporary}
		exists, err := f.nodes.cordonNode(t.Context(), request)
		require.NoError(t, err)
		assert.True(t, exists)
		assert.Equal(t, step.wantCordoned, getNode(t, ns).Spec.Unschedulable, "after step %d", i)
	}
	assert.Empty(t, getNode(t, ns).Annotations)
}

func TestCheckAndDeleteNode(t *testing.T) {
	f, ns, ref := newNodeFixture(t)
	check := func(version, bootID string) string {
		request := protocol.CheckNodeRequest{NodeRef: ref, Version: version, BootID: bootID}
		reason, err := f.nodes.checkNode(t.Context(), request)
		require.NoError(t, err)
		return reason
	}

	assert.Equal(t, "its kubelet has not reported", check("", ""))
	reportReady(t, ns)
	assert.Empty(t, check("1.34.3", "first"))
	assert.Equal(t, "its kubelet still reports 1.34.3", check("1.35.0", ""))
	assert.Equal(t, "its kubelet has not reported since the boot", check("", "second"))

	for range 2 {
		_, err := f.nodes.deleteNode(t.Context(), ref)
		require.NoError(t, err)
	}
	assert.Equal(t, "it has not registered", check("", ""))
	exists, err := f.nodes.cordonNode(t.Context(), protocol.CordonRequest{NodeRef: ref})
	require.NoError(t, err)
	assert.False(t, exists)
}

func TestAPodWithoutAControllerIsEvictedOnlyByForce(t *testing.T) {
	f, ns, ref := newNodeFixture(t)
	ns.Apply(barePod)
	ns.Pods("bare", 1)

	remaining, err := f.nodes.drainNode(t.Context(), protocol.DrainRequest{NodeRef: ref})
	require.NoError(t, err, "it does not block a node that is down")
	assert.Empty(t, remaining)

	reportReady(t, ns)
	_, err = f.nodes.drainNode(t.Context(), protocol.DrainRequest{NodeRef: ref})
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, ns.Name+"/bare")

	_, err = f.nodes.drainNode(t.Context(), protocol.DrainRequest{NodeRef: ref, Force: true})
	require.NoError(t, err)
	ns.Pods("bare", 0)
}

func TestADrainNamesThePodsThatABudgetProtects(t *testing.T) {
	f, ns, ref := newNodeFixture(t)
	ns.Apply(barePod, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: bare},
spec: {minAvailable: 1, selector: {matchLabels: {app: bare}}}}`)
	ns.Pods("bare", 1)
	// Until then, the API would make the client wait ten seconds and retry.
	peer.Await(t, "the budget's controller", func() bool {
		budget, err := ns.API.PolicyV1().PodDisruptionBudgets(ns.Name).Get(t.Context(), "bare", metav1.GetOptions{})
		require.NoError(t, err)
		return budget.Status.ObservedGeneration > 0
	})
	conn, err := f.connector.open(t.Context(), ref.KubeRef)
	require.NoError(t, err)
	defer conn.close()

	// An attempt that ends before the API has answered the eviction cannot name the budget.
	want := []string{"pod " + ns.Name + "/bare (its disruption budget allows no eviction)"}
	peer.Await(t, "a refused eviction", func() bool {
		attempt, err := conn.api.Drain(t.Context(), ns.Name, true, time.Second)
		require.NoError(t, err)
		return slices.Equal(want, attempt.RemainingPods)
	})
}

func TestNodeActivitiesWaitForAnAPIThatIsDown(t *testing.T) {
	plane := controlPlane(t)
	f := newFixture(t)
	ref := f.commitKubeconfig(plane.Kubeconfig(closedAddress, plane.AdminToken), desired.Kubernetes{})

	_, err := f.nodes.deleteNode(t.Context(), protocol.NodeRef{KubeRef: ref, Names: []string{"web"}})

	assert.Equal(t, failure.Unreachable, failure.KindOf(err))
}

func TestListNodesNamesANodesServer(t *testing.T) {
	f, ns, _ := newNodeFixture(t)
	reportReady(t, ns)
	f.addServer(protocol.ServerState{Name: ns.Name})

	nodes, err := f.nodes.listNodes(t.Context(), clusterName)

	require.NoError(t, err)
	assert.Equal(t, protocol.Node{Server: ns.Name, Name: ns.Name, State: "ready", Version: "1.34.3"}, nodes[0])
}

func TestJoinServersAndNodes(t *testing.T) {
	server := func(name, role string, node *desired.KubeadmNode) protocol.ServerState {
		return protocol.ServerState{Cluster: clusterName, Name: name, Host: desired.Host{Role: role, Node: node}}
	}
	servers := []protocol.ServerState{
		server("cp-1", desired.RoleControlPlane, &desired.KubeadmNode{Name: "shop-cp-1"}),
		server("unjoined", "worker", &desired.KubeadmNode{Name: "shop-unjoined"}),
		server("joined-by-hand", "", nil),
		server("database", "", nil),
	}
	nodes := []kubestate.Node{
		{Name: "foreign", NotReadyReason: "down"},
		{Name: "shop-joined-by-hand", IsCordoned: true},
		{Name: "shop-cp-1"},
	}

	assert.Equal(t, []protocol.Node{
		{Server: "cp-1", Name: "shop-cp-1", Role: desired.RoleControlPlane, State: "ready", Etcd: "unknown"},
		{Server: "unjoined", Role: "worker", State: "absent"},
		{Server: "joined-by-hand", Name: "shop-joined-by-hand", State: "ready", Cordoned: true},
		{Name: "foreign", State: "not-ready"},
	}, joinServersAndNodes(servers, nodes))
}
