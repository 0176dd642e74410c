package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// kubeActivities runs single activities on the built binary's worker, with the cluster's applied plan.
type kubeActivities struct {
	t      *testing.T
	client client.Client
}

func callActivity(ctx workflow.Context, name string, input json.RawMessage) (result json.RawMessage, err error) {
	options := workflow.ActivityOptions{TaskQueue: protocol.Queue, StartToCloseTimeout: 2 * time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, input).Get(ctx, &result)
	return result, err
}

// applied starts a server, and applies the spec.
func (w kubeWorld) applied() kubeActivities {
	w.t.Helper()
	c, err := client.DialContext(w.t.Context(), client.Options{HostPort: w.serve().Address, Logger: silent()})
	require.NoError(w.t, err)
	w.t.Cleanup(c.Close)
	caller := worker.New(c, "test", worker.Options{})
	caller.RegisterWorkflow(callActivity)
	require.NoError(w.t, caller.Start())
	w.t.Cleanup(caller.Stop)
	w.ok("apply", "--yes")
	return kubeActivities{w.t, c}
}

// call takes the input's own fields, and returns the result, both in JSON.
func (a kubeActivities) call(name, fields string) string {
	a.t.Helper()
	state, err := entity.Cluster(a.t.Context(), a.client, "shop")
	require.NoError(a.t, err)
	input := json.RawMessage(fmt.Sprintf(`{"cluster": "shop", "plan": %q, "credentials": %q, %s}`, state.Plan, state.Credentials, fields))
	run, err := a.client.ExecuteWorkflow(a.t.Context(), client.StartWorkflowOptions{TaskQueue: "test"}, callActivity, name, input)
	require.NoError(a.t, err)
	var result json.RawMessage
	require.NoError(a.t, run.Get(a.t.Context(), &result))
	return string(result)
}

func (a kubeActivities) probe(items []protocol.WorkloadProbe) (probed protocol.ProbedWorkloads) {
	a.t.Helper()
	encoded, err := json.Marshal(items)
	require.NoError(a.t, err)
	require.NoError(a.t, json.Unmarshal([]byte(a.call("ProbeWorkloads", `"items": `+string(encoded))), &probed))
	require.Len(a.t, probed.Answers, len(items))
	return probed
}

// throughRelay points the kubeconfig at a relay, with which the test can cut the API off.
func (w kubeWorld) throughRelay() *sshd.Relay {
	relay := sshd.NewRelay(w.t, w.ns.Address)
	w.write("kubeconfig", w.ns.Kubeconfig(net.JoinHostPort(relay.IP, strconv.Itoa(relay.Port)), w.ns.AdminToken))
	return relay
}

func TestWorkloadProbesAndLabelDrift(t *testing.T) {
	w := withKubernetes(t)
	ns, relay := w.ns, w.throughRelay()
	up, down := "shop-"+ns.Name+"-up", ns.Name+"-down"
	ns.Node(up, "test: @NS@")
	ns.Node(down, "test: @NS@, "+kubetest.Dead+": dead")
	ns.Apply(kubetest.DaemonSet("agent"), kubetest.Workload("Deployment", "half", "fine", 2), kubetest.Workload("StatefulSet", "db", kubetest.Unready, 1))
	ns.Report(ns.Pods("half", 2)[0].Name, kubetest.Unready)
	ns.AwaitReady("half", 1)
	peer.Await(t, "the DaemonSet to count its pods", func() bool {
		set, err := ns.API.AppsV1().DaemonSets(ns.Name).Get(t.Context(), "agent", metav1.GetOptions{})
		return err == nil && set.Status.NumberReady == 1 && set.Status.CurrentNumberScheduled == 2
	})
	w.write("cluster.yaml", "name: shop")
	activities := w.applied()

	var items []protocol.WorkloadProbe
	var wanted []protocol.WorkloadAnswer
	for _, row := range [][4]string{
		{"@NS@/DaemonSet/agent", "@NS@-up " + up, "ready", "the pod of @NS@/daemonset/agent on " + up + " is ready"},
		{"@NS@/daemonset/agent", down, "not_ready", "the pod of @NS@/daemonset/agent on " + down + " is not ready"},
		{"@NS@/daemonset/agent", "elsewhere", "ready", "@NS@/daemonset/agent has 1 of 2 pods ready"},
		{"@NS@/deployment/half", down, "ready", "@NS@/deployment/half has 1 of 2 pods ready"},
		{"@NS@/statefulset/db", "", "not_ready", "@NS@/statefulset/db has 0 of 1 pod ready"},
		{"@NS@/job/x", "", "unknown", `"job" is not a kind that fits here; choose from deployment, statefulset, daemonset`},
	} {
		items = append(items, protocol.WorkloadProbe{Workload: w.expand(row[0]), Nodes: strings.Fields(w.expand(row[1]))})
		wanted = append(wanted, protocol.WorkloadAnswer{Readiness: protocol.Readiness(row[2]), Reason: w.expand(row[3])})
	}
	for i := range 500 {
		name := fmt.Sprintf("none-%d/deployment/x", i)
		items, wanted = append(items, protocol.WorkloadProbe{Workload: name}), append(wanted, protocol.WorkloadAnswer{Readiness: protocol.WorkloadNotReady, Reason: name + " does not exist"})
	}
	none := activities.probe(items)
	assert.True(t, none.NoKubeconfig)
	assert.Equal(t, protocol.WorkloadAnswer{Readiness: protocol.WorkloadUnknown, Reason: "the spec names no kubeconfig"}, none.Answers[0])
	assert.JSONEq(t, `{"no_kubeconfig": true, "unknown": "the spec names no kubeconfig"}`, activities.call("CompareNodeLabels", `"repair": true`))

	w.kubernetes("\nconverge: {@OWN@}\nnode_labels: {@NS@-up: {tier: web}, @NS@-gone: {a: b}}")
	w.ok("apply", "--yes")
	assert.Equal(t, wanted, activities.probe(items).Answers)

	ns.Node(up, "test: @NS@, tier: meddled")
	drift := w.expand(`"changes": [{"node": "shop-@NS@-up", "key": "tier", "value": "web", "was": "meddled"}], "count": 1, "absent": ["@NS@-gone"]`)
	assert.JSONEq(t, "{"+drift+"}", activities.call("CompareNodeLabels", `"repair": false`))
	assert.JSONEq(t, "{"+drift+`, "repaired": true}`, activities.call("CompareNodeLabels", `"repair": true`))
	assert.JSONEq(t, w.expand(`{"absent": ["@NS@-gone"]}`), activities.call("CompareNodeLabels", `"repair": false`))

	relay.SetDown(true)
	for _, answer := range activities.probe(items[:5]).Answers {
		assert.Equal(t, protocol.WorkloadUnknown, answer.Readiness)
		assert.Contains(t, answer.Reason, "cannot reach the Kubernetes API")
	}
	assert.Regexp(t, `^\{"unknown":"cannot reach the Kubernetes API[^"]*"\}$`, activities.call("CompareNodeLabels", `"repair": true`))
}
