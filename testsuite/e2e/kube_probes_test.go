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

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// kubeActivities runs single activities that change Kubernetes on the built binary's worker, with the cluster's desired
// state.
type kubeActivities struct {
	t      *testing.T
	client client.Client
}

func callActivity(ctx workflow.Context, name string, input json.RawMessage) (result json.RawMessage, err error) {
	options := workflow.ActivityOptions{
		TaskQueue:           protocol.ChangesQueue,
		StartToCloseTimeout: 2 * time.Minute,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, input).Get(ctx, &result)
	return result, err
}

// applyAndCallActivities starts a worker, and applies the spec.
func (w kubeWorkstation) applyAndCallActivities() kubeActivities {
	w.t.Helper()
	c := w.dial(w.serve().Address)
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
	const request = `{"cluster": "shop", "plan": %q, "credentials": %q, %s}`
	input := json.RawMessage(fmt.Sprintf(request, state.Desired, state.Credentials, fields))
	run, err := a.client.ExecuteWorkflow(
		a.t.Context(), client.StartWorkflowOptions{TaskQueue: "test"}, callActivity, name, input,
	)
	require.NoError(a.t, err)
	var result json.RawMessage
	require.NoError(a.t, run.Get(a.t.Context(), &result))
	return string(result)
}

// throughRelay points the kubeconfig at a relay, with which the test can cut the API off.
func (w kubeWorkstation) throughRelay() *sshd.Relay {
	relay := sshd.NewRelay(w.t, w.ns.Address)
	w.write("kubeconfig", w.ns.Kubeconfig(net.JoinHostPort(relay.IP, strconv.Itoa(relay.Port)), w.ns.AdminToken))
	return relay
}

func (w kubeWorkstation) nodeLabel(node, key string) string {
	w.t.Helper()
	got, err := w.ns.API.CoreV1().Nodes().Get(w.t.Context(), node, metav1.GetOptions{})
	require.NoError(w.t, err)
	return got.Labels[key]
}

func TestWorkloadProbesAndLabelDrift(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	w.serve()
	ns := w.ns
	up := "shop-" + ns.Name + "-up"
	ns.Node(up, "test: @NS@")
	ns.Node(ns.Name+"-down", "test: @NS@, "+kubetest.Dead+": dead")
	ns.Apply(
		kubetest.DaemonSet("agent"),
		kubetest.Workload("Deployment", "half", "fine", 2),
		kubetest.Workload("StatefulSet", "db", kubetest.Unready, 1),
	)
	ns.SetPodStatus(ns.Pods("half", 2)[0].Name, kubetest.Unready)
	ns.AwaitReady("half", 1)
	peer.Await(t, "the DaemonSet to count its pods", func() bool {
		set, err := ns.API.AppsV1().DaemonSets(ns.Name).Get(t.Context(), "agent", metav1.GetOptions{})
		return err == nil && set.Status.NumberReady == 1 && set.Status.CurrentNumberScheduled == 2
	})
	w.tasks("agent", "half", "db", "coredns")
	w.addProbes("db")
	spec := `
servers:
  @NS@-up: {@HOST@, tasks: [agent, half, db, coredns]}
  @NS@-down: {@HOST@, tasks: [agent]}
  no-node: {@HOST@, tasks: [agent]}
tasks:
  agent: {probe: {kubernetes: @NS@/DaemonSet/agent}}
  half: {probe: {kubernetes: @NS@/deployment/half}}
  db: {probe: {kubernetes: @NS@/statefulset/db}}
`
	w.spec(w.expand(spec))
	w.ok("apply", "--yes")
	assert.Equal(t, 1, w.sync(0).Totals["probed"], "with no kubeconfig, only probe.sh can be asked")
	assert.Len(t, w.probes(), 1)

	w.spec(w.expand(spec + `kubernetes:
  kubeconfig: {file: kubeconfig}
  converge: {@OWN@}
  node_labels: {@NS@-up: {tier: web}, @NS@-gone: {a: b}}`))
	w.ok("apply", "--yes")
	ns.Node(up, "test: @NS@, tier: drifted")
	report := w.sync(3, "--skip-ssh")
	assert.Equal(t, strings.Split(w.expand(`task @NS@-up/db: unknown: @NS@/statefulset/db has 0 of 1 pod ready
task @NS@-up/coredns: unknown: kube-system/deployment/coredns does not exist
task @NS@-down/agent: unknown: the pod of @NS@/daemonset/agent on @NS@-down is not ready
node shop-@NS@-up: its label tier is "drifted", not "web"`), "\n"), report.findings())
	assert.Equal(t, 3, report.Totals["ready"])
	assert.Equal(t, "drifted", w.nodeLabel(up, "tier"), "sync.repair does not list it")

	ns.SetPodStatus("db-0", "fine")
	peer.Await(t, "a sync to confirm db", func() bool { return w.sync(3).Totals["confirmed"] == 1 })
	assert.Empty(t, w.probes(), "the workload decides")
	w.fails("apply", "--yes").prints("coredns is unknown: kube-system/deployment/coredns does not exist")
}
