package sync

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// The Cluster workflow announces drift as found and as cleared, in the update that records this. So no sync that is
// superseded, or that runs beside another, announces anything that the state does not remember.

func (s *syncing) clear(findings []cluster.Finding) { s.cleared = append(s.cleared, findings...) }

// announceDrift announces the repairs, and returns what the cluster needs to announce the rest.
func (s *syncing) announceDrift(ctx workflow.Context) *cluster.DriftUpdate {
	metrics := wf.Metrics(ctx, s.request.Cluster, "state", s.condition())
	metrics.Counter(protocol.SyncsMetric).Inc(1)
	metrics.Gauge(protocol.DriftFindingsMetric).Update(float64(s.report.Totals.Drift - s.report.Totals.Repaired))
	if !s.EmitsDriftEvents {
		return &cluster.DriftUpdate{}
	}
	if workflow.GetVersion(ctx, "cluster-announces-drift", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		s.announceDifferenceFromLastSync(ctx)
		return nil
	}
	repaired := slices.DeleteFunc(slices.Clone(s.report.Drift), func(f cluster.Finding) bool { return !f.Repaired })
	events.Emit(ctx, protocol.EventBatch{Cluster: s.request.Cluster, Events: events.DriftEvents("repaired", repaired)})
	return &cluster.DriftUpdate{EmitsEvents: true, Cleared: s.cleared}
}

// announceDifferenceFromLastSync is for the replay of syncs from before the cluster kept the open drift.
func (s *syncing) announceDifferenceFromLastSync(ctx workflow.Context) {
	var batch []protocol.Event
	for _, finding := range s.report.Drift {
		if finding.Repaired {
			batch = append(batch, events.DriftEvent("repaired", finding))
		} else if !slices.ContainsFunc(s.OpenDrift, finding.SameSubject) {
			batch = append(batch, events.DriftEvent("found", finding))
		}
	}
	if len(s.report.Errors) == 0 && s.ActiveRun == 0 && s.report.Totals.Drift == len(s.report.Drift) {
		for _, finding := range s.OpenDrift {
			if !slices.ContainsFunc(s.report.Drift, finding.SameSubject) {
				batch = append(batch, events.DriftEvent("cleared", finding))
			}
		}
	}
	events.Emit(ctx, protocol.EventBatch{Cluster: s.request.Cluster, Events: batch})
}
