package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// The Cluster workflow announces drift as found and as cleared, in the update that records this. So no sync that is
// superseded, or that runs beside another, announces anything that the state does not remember.

func (s *syncing) clear(findings []cluster.Finding) { s.cleared = append(s.cleared, findings...) }

// announceDrift announces the repairs, and returns what the cluster needs to announce the rest.
func (s *syncing) announceDrift(ctx workflow.Context) *cluster.DriftNews {
	metrics := meter(ctx, s.request.Cluster, "state", s.condition())
	metrics.Counter(protocol.SyncsMetric).Inc(1)
	metrics.Gauge(protocol.DriftMetric).Update(float64(s.report.Totals.Drift - s.report.Totals.Repaired))
	if !s.Announces {
		return &cluster.DriftNews{}
	}
	if workflow.GetVersion(ctx, "cluster-announces-drift", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		s.announceDifferenceFromLastSync(ctx)
		return nil
	}
	repaired := slices.DeleteFunc(slices.Clone(s.report.Drift), func(f cluster.Finding) bool { return !f.Repaired })
	announce(ctx, protocol.Announcement{Cluster: s.request.Cluster, Events: driftEvents("repaired", repaired)})
	return &cluster.DriftNews{Announces: true, Cleared: s.cleared}
}

// announceDifferenceFromLastSync is for the replay of syncs from before the cluster kept the open drift.
func (s *syncing) announceDifferenceFromLastSync(ctx workflow.Context) {
	var events []protocol.Event
	for _, finding := range s.report.Drift {
		if finding.Repaired {
			events = append(events, driftEvent("repaired", finding))
		} else if !slices.ContainsFunc(s.Drifted, finding.Is) {
			events = append(events, driftEvent("found", finding))
		}
	}
	if len(s.report.Errors) == 0 && s.ActiveRun == 0 && s.report.Totals.Drift == len(s.report.Drift) {
		for _, finding := range s.Drifted {
			if !slices.ContainsFunc(s.report.Drift, finding.Is) {
				events = append(events, driftEvent("cleared", finding))
			}
		}
	}
	announce(ctx, protocol.Announcement{Cluster: s.request.Cluster, Events: events})
}

// clearOrphanedDrift announces the end of the drift of a server that has gone, or of a destroyed cluster.
func clearOrphanedDrift(ctx workflow.Context, state *cluster.State) {
	orphaned := state.OrphanedDrift()
	if len(orphaned) == 0 {
		return
	}
	// Only a history in which the cluster tracks no drift can be from before this.
	if !state.TracksDrift {
		if workflow.GetVersion(ctx, "clear-orphaned-drift", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
			return
		}
	}
	state.CloseDrift(orphaned)
	events := driftEvents("cleared", orphaned)
	for i := range events {
		events[i].Detail = "it is no longer part of the cluster"
	}
	announceForCluster(ctx, state, events)
}

// announceForCluster names the events after the update at hand, since one workflow task can handle several.
func announceForCluster(ctx workflow.Context, state *cluster.State, events []protocol.Event) {
	for i := range events {
		events[i].ID = fmt.Sprintf("%s-drift-%d", workflow.GetCurrentUpdateInfo(ctx).ID, i)
	}
	announce(ctx, protocol.Announcement{
		Cluster: state.Cluster, Plan: state.Plan, Credentials: state.Credentials, Events: events,
	})
}

func driftEvent(state string, finding cluster.Finding) protocol.Event {
	return protocol.Event{Kind: "drift", State: state, Target: finding.Subject, Detail: finding.Detail}
}

func driftEvents(state string, findings []cluster.Finding) (events []protocol.Event) {
	for _, finding := range findings {
		events = append(events, driftEvent(state, finding))
	}
	return events
}
