package events

import (
	"cmp"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Emit hands events to a workflow that outlives this one, and waits only until Temporal has that on its books.
// It fills in the cluster, and any time or ID that is missing.
func Emit(ctx workflow.Context, announcement protocol.EventBatch) {
	if len(announcement.Events) == 0 {
		return
	}
	info := workflow.GetInfo(ctx)
	for i := range announcement.Events {
		event := &announcement.Events[i]
		event.Cluster, event.Time = announcement.Cluster, cmp.Or(event.Time, workflow.Now(ctx)).UTC()
		event.ID = cmp.Or(event.ID, fmt.Sprintf("%s-%d-%s-%d", info.WorkflowExecution.RunID, info.GetCurrentHistoryLength(), event.Kind, i))
	}
	ctx = workflow.WithChildOptions(wf.Uncancellable(ctx), workflow.ChildWorkflowOptions{
		WorkflowID: "events/" + announcement.Cluster + "/" + announcement.Events[0].ID, TaskQueue: protocol.MainQueue,
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	// It fails only if these very events are on their way already.
	_ = workflow.ExecuteChildWorkflow(ctx, protocol.EventsWorkflow, announcement).GetChildWorkflowExecution().Get(ctx, nil)
}
