package wf

import "go.temporal.io/sdk/workflow"

// Uncancellable is for work that must outlast a cancel request: an entity's whole life, or a run's clean-up.
func Uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// ShouldContinueAsNew takes Temporal's word for it, but only after enough events to have got
// something done: a large snapshot, or a low setting, must not make a workflow hand over for ever.
func ShouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() && info.GetCurrentHistoryLength() > 50
}
