package wf

import "go.temporal.io/sdk/workflow"

// minHistoryLength is the number of events after which a workflow may continue as new. Without it, a large input or a
// low limit in Temporal's settings could make a workflow continue as new for ever, and get nothing done.
const minHistoryLength = 50

// Uncancellable returns a context that the cancellation of ctx does not reach. It is for work that must outlast a
// cancel request, such as the whole life of a Cluster or Server workflow, or the clean-up of a run.
func Uncancellable(ctx workflow.Context) workflow.Context {
	disconnected, _ := workflow.NewDisconnectedContext(ctx)
	return disconnected
}

// ShouldContinueAsNew reports whether Temporal suggests continuing as new, and the workflow has made some progress.
func ShouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() && info.GetCurrentHistoryLength() > minHistoryLength
}

// HasChange reports whether this execution runs the code that was added under changeID. It is false for an execution
// whose history was recorded past this point by a build without that code. It calls workflow.GetVersion, which records
// a marker, so the place of the first call is part of the order of commands.
func HasChange(ctx workflow.Context, changeID string) bool {
	return workflow.GetVersion(ctx, changeID, workflow.DefaultVersion, 1) != workflow.DefaultVersion
}
