package sync_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// fixture is a sync of a cluster that has drifted in a firewall, a load balancer and a node's label, and whose spec
// allows all three to be repaired.
type fixture struct {
	env *testsuite.TestWorkflowEnvironment

	request      protocol.SyncRequest
	scope        protocol.SyncScope
	hetzner      protocol.HetznerObservation
	nodes        protocol.NodeLabelsResult
	runHasBegun  bool
	serverResult protocol.SyncBatchResult
	// errors holds, by the name in calls, what the next calls of an activity fail with.
	errors map[string][]error

	calls    []string
	events   []string
	batches  []protocol.SyncBatch
	recorded cluster.SyncResult
}

func firewallFinding() cluster.Finding {
	return cluster.Finding{Kind: cluster.HetznerDrift, Subject: "firewall main"}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{
		env:     wftest.NewEnvironment(),
		request: protocol.SyncRequest{Cluster: "shop"},
		scope: protocol.SyncScope{
			ServerCount:   2,
			Account:       &hetzneraccess.Account{},
			Publishes:     true,
			HasNodeLabels: true,
			Repairs:       []desired.Repair{desired.RepairFirewall, desired.RepairPublication, desired.RepairNodeLabels},
		},
		errors: map[string][]error{},
	}
	f.hetzner.Differences = []drift.Difference{
		{Finding: firewallFinding(), Repair: desired.RepairFirewall, Step: &changeset.Step{}},
	}
	f.nodes.Changes = []converge.LabelChange{{Node: "node-1", Key: "tier", Value: "web"}}
	f.nodes.Count = 1

	f.stubReads()
	f.stubRepairs()
	f.env.SetOnChildWorkflowStartedListener(func(_ *workflow.Info, _ workflow.Context, input converter.EncodedValues) {
		var batch protocol.EventBatch
		require.NoError(t, input.Get(&batch))
		for _, event := range batch.Events {
			f.events = append(f.events, event.State+" "+event.Target)
		}
	})
	return f
}

func (f *fixture) stubReads() {
	wftest.Stub(f.env, protocol.ScopeSync, func(protocol.SyncRequest) (protocol.SyncScope, error) {
		return f.scope, f.nextError("scope")
	})
	wftest.Stub(f.env, protocol.ObserveHetzner, func(query protocol.HetznerQuery) (protocol.HetznerObservation, error) {
		if !query.Compare {
			return protocol.HetznerObservation{}, f.call("list servers")
		}
		return f.hetzner, f.call("compare Hetzner")
	})
	wftest.Stub(f.env, protocol.SyncServers, func(batch protocol.SyncBatch) (protocol.SyncBatchResult, error) {
		f.batches = append(f.batches, batch)
		return f.serverResult, f.call("probe")
	})
	wftest.Stub(f.env, protocol.DryRunPublication, func(protocol.PublishRequest) (publish.Report, error) {
		return publicationReport(true), f.call("compare publication")
	})
	wftest.Stub(f.env, protocol.CompareNodeLabels, f.syncNodeLabels)
	wftest.Stub(f.env, protocol.CheckNoRunStarted, func(cluster.SyncBasis) (bool, error) {
		return !f.runHasBegun, f.call("check runs")
	})
	wftest.Stub(f.env, protocol.RecordSync, func(result cluster.SyncResult) (protocol.None, error) {
		f.recorded = result
		return protocol.None{}, f.call("record")
	})
	wftest.Stub(f.env, protocol.ListSinks, func(protocol.EventBatch) ([]string, error) { return nil, nil })
}

func (f *fixture) stubRepairs() {
	wftest.Stub(f.env, protocol.CallPublisher, func(protocol.PublisherRequest) (protocol.PublisherResponse, error) {
		return protocol.PublisherResponse{Report: publicationReport(false)}, f.call("publish")
	})
	stubFailingOnly(f, protocol.ApplyStep, "repair Hetzner")
}

// syncNodeLabels also serves RepairNodeLabels, which has the same name on another queue.
func (f *fixture) syncNodeLabels(request protocol.NodeLabelsRequest) (protocol.NodeLabelsResult, error) {
	if request.Repair {
		return protocol.NodeLabelsResult{LabelDrift: converge.LabelDrift{Repaired: true}}, f.call("repair nodes")
	}
	return f.nodes, f.call("compare nodes")
}

// stubFailingOnly stubs an activity whose result a sync ignores.
func stubFailingOnly[In, Out any](f *fixture, activity protocol.Activity[In, Out], name string) {
	wftest.Stub(f.env, activity, func(In) (Out, error) {
		var zero Out
		return zero, f.call(name)
	})
}

func publicationReport(dryRun bool) publish.Report {
	change := publish.Change{Kind: publish.KindBalancer, Name: "lb", Action: publish.Update}
	return publish.Report{DryRun: dryRun, Changes: []publish.Change{change}}
}

func (f *fixture) call(name string) error {
	f.calls = append(f.calls, name)
	return f.nextError(name)
}

func (f *fixture) nextError(name string) error {
	pending := f.errors[name]
	if len(pending) == 0 {
		return nil
	}
	f.errors[name] = pending[1:]
	return pending[0]
}

// fail makes the next count calls of an activity fail.
func (f *fixture) fail(name string, kind failure.Kind, count int) {
	for range count {
		f.errors[name] = append(f.errors[name], kind.Errorf("it failed"))
	}
}

// run returns the report, which a failure carries as its detail.
func (f *fixture) run() (cluster.SyncReport, error) {
	f.env.ExecuteWorkflow(protocol.SyncWorkflow, f.request)
	if err := f.env.GetWorkflowError(); err != nil {
		return failure.DetailOf[cluster.SyncReport](err), err
	}

	var report cluster.SyncReport
	err := f.env.GetWorkflowResult(&report)
	return report, err
}

// summarize returns the kind of each finding, and whether it was repaired.
func summarize(report cluster.SyncReport) []string {
	var lines []string
	for _, finding := range report.Drift {
		state := "found"
		if finding.Repaired {
			state = "repaired"
		}
		lines = append(lines, fmt.Sprintf("%s %s", finding.Kind, state))
	}
	return lines
}
