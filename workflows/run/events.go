package run

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// tellOf logs a run's state, and announces it.
func (r *run) tellOf(ctx workflow.Context, state string) {
	event := protocol.Event{Kind: "run", State: state, Run: r.Number, Operation: r.Title(), RequestedBy: r.RequestedBy, Detail: cmp.Or(r.Error, r.WaitingFor)}
	if !r.EndedAt.IsZero() {
		event.Totals = new(r.Totals)
		metrics := wf.Metrics(ctx, r.request.Cluster, "operation", string(r.Operation), "state", state)
		metrics.Counter(protocol.RunsMetric).Inc(1)
		metrics.Timer(protocol.RunDurationMetric).Record(r.EndedAt.Sub(r.StartedAt))
	}
	workflow.GetLogger(ctx).Info("run "+state, "cluster", r.request.Cluster, "run", r.Number, "operation", event.Operation, "requested_by", r.RequestedBy, "detail", event.Detail)
	if r.EmitsRunEvents {
		events.Emit(ctx, protocol.EventBatch{Cluster: r.request.Cluster, Desired: r.Desired, Credentials: r.request.Credentials, Events: []protocol.Event{event}})
	}
}
