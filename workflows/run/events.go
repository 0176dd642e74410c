package run

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/metricname"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// eventEmitter reports the milestones of a run to the log, to the metrics and to the cluster's event sinks.
type eventEmitter struct {
	info   *runInfo
	status *status
}

func (e *eventEmitter) emitStarted(ctx workflow.Context) error {
	e.emit(ctx, "started")
	return nil
}

// emitStartedWithoutScope is emitStarted for a run that computes no scope, and so cannot know whether any sink accepts
// its events. It emits them all, and the Events workflow drops what no sink accepts.
func (e *eventEmitter) emitStartedWithoutScope(ctx workflow.Context) error {
	e.info.scope.EmitsRunEvents = true
	return e.emitStarted(ctx)
}

func (e *eventEmitter) emitEnded(ctx workflow.Context) error {
	record := e.info.record
	state := string(record.State)

	metrics := wf.Metrics(ctx, e.info.request.Cluster, "operation", string(record.Operation), "state", state)
	metrics.Counter(metricname.Runs).Inc(1)
	metrics.Timer(metricname.RunDuration).Record(record.EndedAt.Sub(record.StartedAt))

	e.emit(ctx, state)
	return nil
}

// emit logs that the run has reached a state, and sends an event if a sink accepts it.
func (e *eventEmitter) emit(ctx workflow.Context, state string) {
	request := e.info.request
	record := e.info.record

	event := protocol.Event{
		Kind:        "run",
		State:       state,
		Run:         record.Number,
		Operation:   record.Title(),
		RequestedBy: record.RequestedBy,
		Detail:      cmp.Or(record.Error, *e.status.waitingFor),
	}
	if !record.EndedAt.IsZero() {
		event.Totals = new(record.Totals)
	}

	workflow.GetLogger(ctx).Info("run "+state,
		"cluster", request.Cluster,
		"run", event.Run,
		"operation", event.Operation,
		"requested_by", event.RequestedBy,
		"detail", event.Detail,
	)
	if e.info.scope.EmitsRunEvents {
		events.Emit(ctx, protocol.EventBatch{
			Cluster:     request.Cluster,
			Desired:     request.Desired,
			Credentials: request.Credentials,
			Events:      []protocol.Event{event},
		})
	}
}
