package commands_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

func TestPublishRetriesOnlyDuringAnOutage(t *testing.T) {
	changed := protocol.PublisherResponse{Report: publish.Report{Changes: []publish.Change{{Name: "lb"}}}}
	failed := changed
	failed.Report.Errors = []string{"it failed"}
	outage := failed
	outage.Outage = true

	tests := map[string]struct {
		// responses are given in order, and the last one for ever.
		responses    []protocol.PublisherResponse
		wantRequests int
		wantFailure  bool
	}{
		"success":        {[]protocol.PublisherResponse{changed}, 1, false},
		"another error":  {[]protocol.PublisherResponse{failed}, 1, true},
		"a short outage": {[]protocol.PublisherResponse{outage, changed}, 2, false},
		"a long outage":  {[]protocol.PublisherResponse{outage}, 4, true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			requests := 0
			wftest.Stub(env, protocol.CallPublisher, func(protocol.PublisherRequest) (protocol.PublisherResponse, error) {
				requests++
				return test.responses[min(requests, len(test.responses))-1], nil
			})
			env.ExecuteWorkflow(protocol.PublishWorkflow, protocol.PublishRequest{Cluster: "shop"})

			err := env.GetWorkflowError()
			require.Equal(t, test.wantFailure, err != nil)
			report := failure.DetailOf[publish.Report](err)
			if err == nil {
				require.NoError(t, env.GetWorkflowResult(&report))
			}
			assert.Equal(t, test.wantRequests, requests)
			assert.Len(t, report.Changes, test.wantRequests, "the report has the changes of every attempt")
		})
	}
}

func TestWhatAPublishRequestAsksFor(t *testing.T) {
	tests := map[string]struct {
		request protocol.PublishRequest
		// want is empty if the request is refused.
		want protocol.PublisherOp
	}{
		"a pass":       {protocol.PublishRequest{Cluster: "shop"}, protocol.PublisherRefresh},
		"forgetting":   {protocol.PublishRequest{Cluster: "shop", Forget: []string{"lb"}}, protocol.PublisherForget},
		"a dry run":    {protocol.PublishRequest{Cluster: "shop", DryRun: true}, "dry run"},
		"no cluster":   {protocol.PublishRequest{}, ""},
		"both at once": {protocol.PublishRequest{Cluster: "shop", DryRun: true, Forget: []string{"lb"}}, ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			var got protocol.PublisherOp
			wftest.Stub(env, protocol.CallPublisher, func(r protocol.PublisherRequest) (protocol.PublisherResponse, error) {
				got = r.Op
				return protocol.PublisherResponse{}, nil
			})
			wftest.Stub(env, protocol.DryRunPublication, func(protocol.PublishRequest) (publish.Report, error) {
				got = "dry run"
				return publish.Report{}, nil
			})
			env.ExecuteWorkflow(protocol.PublishWorkflow, test.request)

			assert.Equal(t, test.want, got)
			assert.Equal(t, test.want == "", env.GetWorkflowError() != nil)
		})
	}
}

func TestNodesShowTheirStatusInEtcd(t *testing.T) {
	members := kubeadm.EtcdMembers{
		{Name: "a", Leader: true},
		{Name: "b"},
		{Name: "c", Learner: true},
		{Name: "d", Leader: true, Problem: "timeout"},
		{Address: "192.0.2.9"},
	}
	tests := map[string]struct {
		etcdErr error
		want    []string
	}{
		"etcd answers": {nil, []string{"leader", "member", "learner", "down", "unknown", "unknown"}},
		"etcd is down": {failure.Unreachable.Errorf("timeout"), slices.Repeat([]string{"unknown"}, 6)},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			wftest.Stub(env, protocol.ListNodes, func(string) ([]protocol.Node, error) {
				var nodes []protocol.Node
				for _, name := range []string{"a", "b", "c", "d", "no-member", ""} {
					nodes = append(nodes, protocol.Node{Name: name, Etcd: "unknown"})
				}
				return nodes, nil
			})
			wftest.Stub(env, protocol.InspectEtcdMembers, func(string) (kubeadm.EtcdMembers, error) {
				return members, test.etcdErr
			})
			env.ExecuteWorkflow(protocol.NodesWorkflow, "shop")

			var nodes []protocol.Node
			require.NoError(t, env.GetWorkflowResult(&nodes))
			var statuses []string
			for _, node := range nodes {
				statuses = append(statuses, node.Etcd)
			}
			assert.Equal(t, test.want, statuses)
		})
	}
}

func TestAnInspectionOfManyHostsStillListsTheFailures(t *testing.T) {
	env := wftest.NewEnvironment()
	wftest.Stub(env, protocol.CheckWorker, func(protocol.CheckWorkerRequest) (map[string]hostkey.Key, error) {
		return nil, failure.Permanent.Errorf("a key is missing")
	})
	wftest.Stub(env, protocol.InspectHosts, func(batch protocol.InspectHostsRequest) ([]protocol.InspectFinding, error) {
		findings := slices.Repeat([]protocol.InspectFinding{{Result: protocol.InspectPassed}}, batch.To-batch.From)
		if batch.To == 450 {
			findings[len(findings)-1] = protocol.InspectFinding{Subject: "last", Result: protocol.InspectFailed}
		}
		return findings, nil
	})
	env.ExecuteWorkflow(protocol.InspectWorkflow, protocol.InspectRequest{ServerCount: 450})

	var findings []protocol.InspectFinding
	require.NoError(t, env.GetWorkflowResult(&findings))
	require.Len(t, findings, 301)
	assert.Equal(t, "a key is missing", findings[0].Detail)
	assert.Equal(t, "last", findings[300].Subject)
}

func TestWhenALogsWorkflowEnds(t *testing.T) {
	tests := map[string]struct {
		readAt   time.Duration
		retireAt time.Duration
		want     time.Duration
	}{
		"after an idle minute":         {want: time.Minute},
		"a minute later if it is used": {readAt: 30 * time.Second, want: 2 * time.Minute},
		"as soon as it is retired":     {readAt: 30 * time.Second, retireAt: 40 * time.Second, want: 40 * time.Second},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			start := env.Now()
			wftest.Stub(env, protocol.ReadLog, func(protocol.LogRequest) (protocol.LogPage, error) {
				return protocol.LogPage{}, nil
			})
			if test.readAt > 0 {
				env.RegisterDelayedCallback(func() {
					env.UpdateWorkflow(protocol.ReadUpdate, "read", &testsuite.TestUpdateCallback{}, protocol.LogRequest{})
				}, test.readAt)
			}
			if test.retireAt > 0 {
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(protocol.RetireSignal, nil) }, test.retireAt)
			}
			env.ExecuteWorkflow(protocol.LogsWorkflow)

			require.NoError(t, env.GetWorkflowError())
			assert.Equal(t, test.want, env.Now().Sub(start).Round(time.Second))
		})
	}
}
