package publisher

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
)

const (
	eventKind      = "publication"
	maxEventDetail = 2000
)

// emitEvents emits an event for each change of the report. It emits one for the errors only if the publisher had none
// before, so that a lasting failure is not reported again by every sync.
func emitEvents(ctx workflow.Context, cluster string, report publish.Report, hadErrors bool) {
	batch := protocol.EventBatch{Cluster: cluster}
	for _, change := range report.Changes {
		batch.Events = append(batch.Events, protocol.Event{
			Kind:    eventKind,
			State:   eventState(change.Action),
			Service: change.Service,
			Target:  string(change.Kind) + " " + change.Name,
			Detail:  change.Detail,
		})
	}

	if len(report.Errors) > 0 && !hadErrors {
		detail := text.Line(strings.Join(report.Errors, "; "), maxEventDetail)
		batch.Events = append(batch.Events, protocol.Event{Kind: eventKind, State: "failed", Detail: detail})
	}
	events.Emit(ctx, batch)
}

func eventState(action publish.Action) string {
	switch action {
	case publish.Create:
		return "created"
	case publish.Delete:
		return "deleted"
	case publish.Forget:
		return "forgotten"
	default:
		return "changed"
	}
}
