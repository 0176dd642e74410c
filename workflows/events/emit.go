package events

import (
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Emit starts an Events workflow that outlives the caller, and waits only until Temporal has recorded that start.
// It sets the cluster of each event, and any time or ID that is missing. An empty batch adds nothing to the history.
func Emit(ctx workflow.Context, batch protocol.EventBatch) {
	if len(batch.Events) == 0 {
		return
	}
	fillDefaults(ctx, batch)

	ctx = workflow.WithChildOptions(wf.Uncancellable(ctx), workflow.ChildWorkflowOptions{
		WorkflowID:            "events/" + batch.Cluster + "/" + batch.Events[0].ID,
		TaskQueue:             protocol.MainQueue,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	child := workflow.ExecuteChildWorkflow(ctx, protocol.EventsWorkflow, batch)

	// The start fails only if a workflow is delivering these very events already.
	_ = child.GetChildWorkflowExecution().Get(ctx, nil)
}

// fillDefaults changes the batch's events in place.
func fillDefaults(ctx workflow.Context, batch protocol.EventBatch) {
	info := workflow.GetInfo(ctx)
	for i := range batch.Events {
		event := &batch.Events[i]
		event.Cluster = batch.Cluster

		if event.Time.IsZero() {
			event.Time = workflow.Now(ctx)
		}
		event.Time = event.Time.UTC()

		// The position in the history makes the ID unique, and the same in every replay.
		if event.ID == "" {
			event.ID = fmt.Sprintf("%s-%d-%s-%d", info.WorkflowExecution.RunID, info.GetCurrentHistoryLength(), event.Kind, i)
		}
	}
}
