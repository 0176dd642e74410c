package syncing

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// taskProbe is the probe of one task on one server.
type taskProbe struct {
	server *protocol.ServerState
	entry  ledger.Entry
	// task is the task as the server last ran it. probeWorkloads sets it.
	task *desired.Task
	// result stays zero if the task has no probe.
	result ledger.ProbeResult
}

// taskProber finds out whether tasks are ready. Call probeWorkloads first, and then runScript for each probe.
type taskProber struct {
	client    client.Client
	blobs     *blob.Store
	hosts     Hosts
	workloads Workloads
}

// probeOne is the activity that probes a single task for a run.
func (p taskProber) probeOne(ctx context.Context, request protocol.ProbeTaskRequest) (ledger.ProbeResult, error) {
	server, err := entity.Server(ctx, p.client, request.Cluster, request.Server, protocol.StatusFilter{})
	if err != nil {
		return ledger.ProbeResult{}, err
	}
	probe := &taskProbe{server: &server, entry: server.Entry(request.Task)}
	if !probe.entry.CanProbe(false) {
		return ledger.ProbeResult{}, nil
	}

	err = p.probeWorkloads(ctx, request.KubeRef, []*taskProbe{probe})
	if err == nil {
		err = p.runScript(ctx, probe, drift.Options{}, request.Nonce)
	}

	// A probe that was cut short must not be taken for a result.
	if ctx.Err() != nil {
		return ledger.ProbeResult{}, ctx.Err()
	}
	return probe.result, err
}

// probeWorkloads looks up each probe's task, and gets the results of all that name a workload in one call.
func (p taskProber) probeWorkloads(ctx context.Context, ref protocol.KubeRef, probes []*taskProbe) error {
	var withWorkload []*taskProbe
	var requests []protocol.WorkloadProbe
	for _, probe := range probes {
		origin := probe.entry.Origin
		want, err := p.blobs.Desired(ctx, ref.Cluster, origin.Desired)
		if err != nil {
			return err
		}
		probe.task = &want.Tasks[origin.Task]

		workload := probe.task.Probe.Workload
		if workload != (desired.Object{}) {
			withWorkload = append(withWorkload, probe)
			requests = append(requests, protocol.WorkloadProbe{Workload: workload, Nodes: want.NodeNames(probe.server.Name)})
		}
	}
	if len(requests) == 0 {
		return nil
	}

	results, err := p.workloads.Probe(ctx, ref, requests)
	for i, result := range results {
		withWorkload[i].result = result
	}
	return err
}

// runScript runs the task's probe.sh, if it has one and Kubernetes has given no result.
func (p taskProber) runScript(ctx context.Context, probe *taskProbe, options drift.Options, nonce string) error {
	if !options.NeedsProbeScript(probe.task, probe.result) {
		return nil
	}
	result, err := p.hosts.RunProbe(ctx, probe.server, probe.entry, nonce)
	probe.result = result
	return err
}
