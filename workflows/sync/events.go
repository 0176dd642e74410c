package sync

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// clusterEmitsDriftChange moved the events for found and cleared drift from this workflow to the Cluster workflow.
const clusterEmitsDriftChange = "cluster-announces-drift"

// emitEvents emits the events for repairs, and returns what the Cluster workflow needs to emit the others.
//
// That workflow emits "found" and "cleared" in the same update that records the sync. So a sync that is superseded, or
// that runs beside another, causes no event that the cluster's state does not know of.
func (s *syncer) emitEvents(ctx workflow.Context) *cluster.DriftUpdate {
	if !s.scope.EmitsDriftEvents {
		return &cluster.DriftUpdate{}
	}
	if !wf.HasChange(ctx, clusterEmitsDriftChange) {
		s.emit(ctx, s.legacyEvents())
		return nil
	}

	var repaired []cluster.Finding
	for _, finding := range s.report.Drift {
		if finding.Repaired {
			repaired = append(repaired, finding)
		}
	}
	s.emit(ctx, events.DriftEvents("repaired", repaired))
	return &cluster.DriftUpdate{EmitsEvents: true, Cleared: s.cleared}
}

func (s *syncer) emit(ctx workflow.Context, batch []protocol.Event) {
	events.Emit(ctx, protocol.EventBatch{Cluster: s.request.Cluster, Events: batch})
}

// legacyEvents returns the events that a sync emitted before clusterEmitsDriftChange. It is needed only for replay.
func (s *syncer) legacyEvents() []protocol.Event {
	var batch []protocol.Event
	for _, finding := range s.report.Drift {
		switch {
		case finding.Repaired:
			batch = append(batch, events.DriftEvent("repaired", finding))
		case !slices.ContainsFunc(s.scope.OpenDrift, finding.SameSubject):
			batch = append(batch, events.DriftEvent("found", finding))
		}
	}

	listsAllDrift := s.report.Totals.Drift == len(s.report.Drift)
	sawEverything := len(s.report.Errors) == 0 && !s.hasActiveRun() && listsAllDrift
	if !sawEverything {
		return batch
	}

	for _, finding := range s.scope.OpenDrift {
		if !slices.ContainsFunc(s.report.Drift, finding.SameSubject) {
			batch = append(batch, events.DriftEvent("cleared", finding))
		}
	}
	return batch
}
