package publisher

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
)

func (p *publisher) announcePublication(ctx workflow.Context, report publish.Report, wasTroubled bool) {
	var batch []protocol.Event
	for _, change := range report.Changes {
		state := map[publish.Action]string{publish.Create: "created", publish.Update: "changed", publish.Delete: "deleted", publish.Forget: "forgotten"}[change.Action]
		batch = append(batch, protocol.Event{Kind: "publication", State: state, Service: change.Service, Target: string(change.Kind) + " " + change.Name, Detail: change.Detail})
	}
	if len(report.Errors) > 0 && !wasTroubled {
		batch = append(batch, protocol.Event{Kind: "publication", State: "failed", Detail: text.Line(strings.Join(report.Errors, "; "), 2000)})
	}
	events.Emit(ctx, protocol.EventBatch{Cluster: p.Cluster, Events: batch})
}
