package sync

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	syncBatch = 200
	// lateStart is how long a scheduled sync may have waited for a worker. Its Schedule may have been paused since.
	lateStart = time.Minute
)

// syncing is one look for drift. It holds no cluster, so it never keeps a run waiting, and gives way to any.
// What only reads uses the queue that changes nothing, so that a sync sets no unfinished run going.
type syncing struct {
	request protocol.SyncRequest
	protocol.SyncScope
	report cluster.SyncReport
	cloud  protocol.HetznerObservation
	// observed is how each server stands once it has been probed, by its index in the roster.
	observed drift.ServerStates
	// cleared has the announced findings that were seen to be gone.
	cleared []cluster.Finding
}

// Workflow fails if anything could not be seen or repaired. Drift alone is a result.
func Workflow(ctx workflow.Context, request protocol.SyncRequest) (cluster.SyncReport, error) {
	s, sign, waitingFor := &syncing{request: request}, wf.SearchAttributes{Cluster: request.Cluster}, ""
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (string, error) { return waitingFor, nil }); err != nil {
		return s.report, err
	}
	sign.Upsert(ctx, string(cluster.Running))
	for _, step := range []struct {
		waitsFor string
		do       func(workflow.Context) error
	}{
		{"", s.begin},
		{"Hetzner's API", s.askProvider},
		{"the servers and their probes", s.probeServers},
		{"the load balancers and DNS", s.reviewPublication},
		{"the repairs at Hetzner", s.reviewCloud},
		{"the Kubernetes nodes", s.reviewNodes},
		{"", s.record},
	} {
		waitingFor = step.waitsFor
		if err := step.do(ctx); err != nil {
			sign.Upsert(ctx, string(cluster.Failed))
			return s.report, err
		}
	}
	sign.Upsert(ctx, s.condition())
	if len(s.report.Errors) > 0 {
		return s.report, failure.Detailed("SyncIncomplete", strings.Join(s.report.Errors, "; "), s.report)
	}
	return s.report, nil
}

func (s *syncing) begin(ctx workflow.Context) (err error) {
	if s.request.Scheduled && workflow.Now(ctx).Sub(workflow.GetInfo(ctx).WorkflowStartTime) > lateStart {
		return failure.Permanent.Errorf("no worker was there when this sync fell due, so it is left to the next")
	}
	s.SyncScope, err = wf.Execute(ctx, wf.Options("read cluster "+s.request.Cluster), protocol.ScopeSync, s.request)
	if err != nil {
		// Nobody reads the result of a scheduled sync.
		workflow.GetLogger(ctx).Warn("sync refused", "cluster", s.request.Cluster, "error", failure.Message(err))
		return err
	}
	s.Basis.StartedAt = workflow.Now(ctx)
	s.report = cluster.SyncReport{Generation: s.Basis.Generation, Scheduled: s.request.Scheduled, StartedAt: s.Basis.StartedAt, Drift: []cluster.Finding{}}
	if s.ActiveRun > 0 {
		s.report.AddNotes(fmt.Sprintf("run %d is unfinished, so its servers were left alone, and no resources or labels were compared", s.ActiveRun))
	}
	return nil
}

func (s *syncing) condition() string {
	switch {
	case len(s.report.Errors) > 0:
		return string(cluster.Failed)
	case s.report.Totals.Drift > 0:
		return "drifted"
	}
	return string(cluster.Succeeded)
}

func (s *syncing) probeServers(ctx workflow.Context) error {
	for from := 0; from < s.ServerCount; from += syncBatch {
		batch := protocol.SyncBatch{Basis: s.Basis, Options: s.request.Options, From: from, To: min(from+syncBatch, s.ServerCount), ProviderStates: s.cloud.Servers}
		o := wf.Options(fmt.Sprintf("probe servers %d to %d of %d", from+1, batch.To, s.ServerCount))
		o.StartToCloseTimeout = protocol.SyncTimeout
		synced, err := wf.Execute(ctx, o, protocol.SyncServers, batch)
		if err != nil {
			return err
		}
		s.report.Merge(synced.Report)
		s.clear(synced.Cleared)
		for i := from; i < batch.To; i++ {
			s.observed.Set(i, synced.Observed.Get(i))
		}
	}
	return nil
}

func (s *syncing) reviewNodes(ctx workflow.Context) error {
	if !s.HasNodeLabels {
		s.clear(drift.Cleared(s.OpenDrift, cluster.NodeLabelDrift, nil))
	}
	if !s.HasNodeLabels || s.ActiveRun > 0 {
		return nil
	}
	compared, err := wf.Execute(ctx, wf.Options("compare the nodes' labels"), protocol.CompareNodeLabels, protocol.NodeLabelsRequest{KubeRef: s.Applied})
	if err == nil && compared.Count > 0 && s.mayRepair(ctx, desired.RepairNodeLabels) {
		var repaired protocol.NodeLabelsResult
		repaired, err = wf.Execute(ctx, repairing("set the nodes' labels"), protocol.RepairNodeLabels, protocol.NodeLabelsRequest{KubeRef: s.Applied, Repair: true})
		compared.Repaired, compared.Unknown = repaired.Repaired, repaired.Unknown
	}
	if err != nil {
		compared.Unknown = failure.Message(err)
	}
	if !compared.NoKubeconfig {
		s.report.Merge(drift.NodeReport(compared.LabelDrift))
		s.clear(drift.ClearedNodes(s.OpenDrift, compared.LabelDrift))
	}
	return ctx.Err()
}

// mayRepair is asked right before each repair, since a run may have begun to make something else true.
func (s *syncing) mayRepair(ctx workflow.Context, repair desired.Repair) bool {
	if s.request.NoRepair || s.ActiveRun > 0 || !slices.Contains(s.Repairs, repair) {
		return false
	}
	run := s.UnappliedRun
	if run != nil {
		s.report.AddNotes(fmt.Sprintf("nothing is repaired until an apply has followed run %d, %s", run.Number, run.Title()))
		return false
	}
	undisturbed, err := wf.Execute(ctx, wf.Options("check that no run has begun"), protocol.CheckNoRunStarted, s.Basis)
	if err == nil && !undisturbed {
		s.report.AddNotes("a run has begun meanwhile, so nothing more was repaired")
	}
	s.request.NoRepair = !undisturbed
	return undisturbed
}

// repairing makes a change soon after mayRepair, or not at all. The next sync tries again.
func repairing(summary string) workflow.ActivityOptions {
	o := wf.Options(summary)
	o.ScheduleToStartTimeout, o.RetryPolicy.MaximumAttempts = 20*time.Second, 1
	return o
}

func (s *syncing) record(ctx workflow.Context) error {
	s.report.EndedAt = workflow.Now(ctx)
	result := cluster.SyncResult{Basis: s.Basis, Report: s.report, DriftUpdate: s.announceDrift(ctx)}
	_, err := wf.Execute(ctx, wf.Options("record the sync"), protocol.RecordSync, result)
	if failure.KindOf(err) == failure.Permanent {
		s.report.AddErrors(failure.Message(err))
		return nil
	}
	return err
}
