// Package workflows is Slipway's orchestration: order, retries and what to do about errors.
// It does no I/O, and knows activities only by their names in package protocol.
package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// Registry is a worker or a replayer.
type Registry interface {
	RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions)
}

// Register adds every workflow to a worker.
func Register(r Registry) {
	r.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: protocol.RunWorkflow})
	r.RegisterWorkflowWithOptions(clusterWorkflow, workflow.RegisterOptions{Name: protocol.ClusterWorkflow})
	r.RegisterWorkflowWithOptions(serverWorkflow, workflow.RegisterOptions{Name: protocol.ServerWorkflow})
	r.RegisterWorkflowWithOptions(eventsWorkflow, workflow.RegisterOptions{Name: protocol.EventsWorkflow})
	r.RegisterWorkflowWithOptions(fleetWorkflow, workflow.RegisterOptions{Name: protocol.FleetWorkflow})
	r.RegisterWorkflowWithOptions(convergeWorkflow, workflow.RegisterOptions{Name: protocol.ConvergeWorkflow})
	r.RegisterWorkflowWithOptions(syncWorkflow, workflow.RegisterOptions{Name: protocol.SyncWorkflow})
	r.RegisterWorkflowWithOptions(publisherWorkflow, workflow.RegisterOptions{Name: protocol.PublisherWorkflow})
	r.RegisterWorkflowWithOptions(publishWorkflow, workflow.RegisterOptions{Name: protocol.PublishWorkflow})
	r.RegisterWorkflowWithOptions(blobWorkflow, workflow.RegisterOptions{Name: protocol.BlobWorkflow})
	r.RegisterWorkflowWithOptions(logsWorkflow, workflow.RegisterOptions{Name: protocol.LogsWorkflow})
	r.RegisterWorkflowWithOptions(inspectWorkflow, workflow.RegisterOptions{Name: protocol.InspectWorkflow})
	r.RegisterWorkflowWithOptions(previewWorkflow, workflow.RegisterOptions{Name: protocol.PreviewWorkflow})
	r.RegisterWorkflowWithOptions(backupWorkflow, workflow.RegisterOptions{Name: protocol.BackupWorkflow})
	r.RegisterWorkflowWithOptions(backupsWorkflow, workflow.RegisterOptions{Name: protocol.BackupsWorkflow})
	r.RegisterWorkflowWithOptions(nodesWorkflow, workflow.RegisterOptions{Name: protocol.NodesWorkflow})
	r.RegisterWorkflowWithOptions(kubeconfigWorkflow, workflow.RegisterOptions{Name: protocol.KubeconfigWorkflow})
	r.RegisterWorkflowWithOptions(keyWorkflow, workflow.RegisterOptions{Name: protocol.KeyWorkflow})
}

// uncancellable is for work that must outlast a cancel request: an entity's whole life, or a run's clean-up.
func uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// historyIsLong takes Temporal's word for it, but only after enough events to have got
// something done: a large snapshot, or a low setting, must not make a workflow hand over for ever.
func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() && info.GetCurrentHistoryLength() > 50
}

// signboard keeps a workflow's search attributes current, and writes history only when they change.
type signboard struct {
	cluster, server, state string
}

func (s *signboard) show(ctx workflow.Context, state string) {
	if state == s.state {
		return
	}
	s.state = state
	updates := []temporal.SearchAttributeUpdate{
		temporal.NewSearchAttributeKeyKeyword(protocol.ClusterAttribute).ValueSet(s.cluster),
		temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute).ValueSet(state),
	}
	if s.server != "" {
		updates = append(updates, temporal.NewSearchAttributeKeyKeyword(protocol.ServerAttribute).ValueSet(s.server))
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, updates...); err != nil {
		workflow.GetLogger(ctx).Warn("search attributes were not updated", "error", err)
	}
}
