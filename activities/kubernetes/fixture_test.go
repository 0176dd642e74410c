package kubernetes

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/testsuite/kubetest"
)

const (
	clusterName = "shop"
	// closedAddress is one on which nothing listens.
	closedAddress = "127.0.0.1:1"
)

//nolint:gochecknoglobals // A control plane takes seconds to start, so all the tests share one.
var sharedControlPlane kubetest.Shared

// controlPlane makes the test parallel, and returns a real Kubernetes control plane.
func controlPlane(t *testing.T) *kubetest.ControlPlane {
	t.Helper()
	get := sharedControlPlane.Reserve(t)
	t.Parallel()
	return get()
}

// fakeTemporal implements the calls with which blobs are stored and read, and workflows are queried.
type fakeTemporal struct {
	client.Client
	// inputs and statuses are by workflow ID. A workflow that has a status is open.
	inputs   map[string]protocol.BlobChunk
	statuses map[string]any
}

func (f *fakeTemporal) SignalWithStartWorkflow(
	_ context.Context, id, _ string, _ any, _ client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	f.inputs[id], _ = args[0].(protocol.BlobChunk)
	return nil, nil
}

func (f *fakeTemporal) GetWorkflowHistory(
	_ context.Context, id, _ string, _ bool, _ enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	return startedEvent{input: f.inputs[id]}
}

type startedEvent struct{ input protocol.BlobChunk }

func (startedEvent) HasNext() bool { return true }

func (e startedEvent) Next() (*history.HistoryEvent, error) {
	input, err := converter.GetDefaultDataConverter().ToPayloads(e.input)
	return &history.HistoryEvent{Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{Input: input},
	}}, err
}

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	status, exists := f.statuses[id]
	if !exists {
		return nil, serviceerror.NewNotFound(id)
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(status)
	return client.NewValue(payloads), err
}

func (f *fakeTemporal) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if _, exists := f.statuses[id]; !exists {
		return nil, serviceerror.NewNotFound(id)
	}
	info := &workflow.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

// fixture is the activities of a worker, and the state of one cluster in Temporal.
type fixture struct {
	t        *testing.T
	temporal *fakeTemporal
	stored   storedState
	// state is what the Cluster workflow answers.
	state *cluster.State

	connector connector
	gates     gateActivities
	nodes     nodeActivities
	deploys   deployActivities
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	key, err := seal.NewKey()
	require.NoError(t, err)

	state := &cluster.State{}
	temporal := &fakeTemporal{
		inputs:   map[string]protocol.BlobChunk{},
		statuses: map[string]any{protocol.ClusterID(clusterName): state},
	}
	stored := storedState{client: temporal, blobs: blob.NewStore(temporal), key: key}
	connections := newConnector(stored, Options{Key: key, Keyring: sshconn.Keyring{Key: key}})
	return &fixture{
		t:         t,
		temporal:  temporal,
		stored:    stored,
		state:     state,
		connector: connections,
		gates:     gateActivities{stored: stored, connector: connections},
		nodes:     nodeActivities{client: temporal, connector: connections},
		deploys:   deployActivities{stored: stored, connector: connections},
	}
}

func (f *fixture) put(content []byte) digest.Digest {
	f.t.Helper()
	stored, err := f.stored.blobs.Put(f.t.Context(), clusterName, content)
	require.NoError(f.t, err)
	return stored
}

func putJSON[T any](f *fixture, value T) digest.Digest {
	f.t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(f.t, err)
	return f.put(encoded)
}

func (f *fixture) seal(value string) seal.Sealed {
	f.t.Helper()
	sealed, err := f.stored.key.Recipient().Seal([]byte(value))
	require.NoError(f.t, err)
	return sealed
}

// credentials has a kubeconfig, and a secret named "token" for the headers of HTTP checks.
func (f *fixture) credentials(kubeconfig string) protocol.Credentials {
	return protocol.Credentials{Secrets: map[string]seal.Sealed{
		desired.KubeconfigSecret: f.seal(kubeconfig),
		"token":                  f.seal("a-secret"),
	}}
}

// commit stores a desired state and its credentials, and makes them the applied ones.
func (f *fixture) commit(want desired.Cluster, credentials protocol.Credentials) protocol.KubeRef {
	want.Format = desired.Format
	want.Name = clusterName
	f.state.Desired = putJSON(f, want)
	f.state.Credentials = putJSON(f, credentials)
	return protocol.KubeRef{Cluster: clusterName, Desired: f.state.Desired, Credentials: f.state.Credentials}
}

// commitKubeconfig is commit for a spec that has only a kubernetes section, with this kubeconfig.
func (f *fixture) commitKubeconfig(kubeconfig string, settings desired.Kubernetes) protocol.KubeRef {
	settings.Kubeconfig = &desired.Kubeconfig{}
	return f.commit(desired.Cluster{Kubernetes: &settings}, f.credentials(kubeconfig))
}

// commitFor is commitKubeconfig for an administrator, whose gates look at one namespace.
func (f *fixture) commitFor(ns *kubetest.Namespace, settings desired.Kubernetes) protocol.KubeRef {
	settings.Gates.Namespaces = []string{ns.Name}
	return f.commitKubeconfig(ns.Kubeconfig(ns.Address, ns.AdminToken), settings)
}

func (f *fixture) addServer(server protocol.ServerState) {
	server.Cluster = clusterName
	f.temporal.statuses[protocol.ServerID(clusterName, server.Name)] = server
	f.state.Roster = append(f.state.Roster, cluster.Member{Name: server.Name, ControlPlane: server.Host.IsControlPlane()})
}

// runActivity runs an activity that needs an activity's context, and fails the test if that fails.
func runActivity[In, Out any](t *testing.T, run func(context.Context, In) (Out, error), input In) Out {
	t.Helper()
	var suite testsuite.WorkflowTestSuite
	env := suite.NewTestActivityEnvironment()
	env.RegisterActivity(run)

	encoded, err := env.ExecuteActivity(run, input)
	require.NoError(t, err)
	var result Out
	require.NoError(t, encoded.Get(&result))
	return result
}
