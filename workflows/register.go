// Package workflows is Slipway's orchestration: order, retries and what to do about errors.
// It does no I/O, and knows activities only by their names in package protocol.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/backup"
	"github.com/slipway/slipway/workflows/blob"
	"github.com/slipway/slipway/workflows/cluster"
	"github.com/slipway/slipway/workflows/commands"
	"github.com/slipway/slipway/workflows/converge"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/fleet"
	"github.com/slipway/slipway/workflows/publisher"
	"github.com/slipway/slipway/workflows/run"
	"github.com/slipway/slipway/workflows/server"
	"github.com/slipway/slipway/workflows/sync"
)

// Registry is a worker or a replayer.
type Registry interface {
	RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions)
}

// Register adds every workflow to a worker.
func Register(r Registry) {
	r.RegisterWorkflowWithOptions(run.Workflow, workflow.RegisterOptions{Name: protocol.RunWorkflow})
	r.RegisterWorkflowWithOptions(cluster.Workflow, workflow.RegisterOptions{Name: protocol.ClusterWorkflow})
	r.RegisterWorkflowWithOptions(server.Workflow, workflow.RegisterOptions{Name: protocol.ServerWorkflow})
	r.RegisterWorkflowWithOptions(events.Workflow, workflow.RegisterOptions{Name: protocol.EventsWorkflow})
	r.RegisterWorkflowWithOptions(fleet.Workflow, workflow.RegisterOptions{Name: protocol.FleetWorkflow})
	r.RegisterWorkflowWithOptions(converge.Workflow, workflow.RegisterOptions{Name: protocol.ConvergeWorkflow})
	r.RegisterWorkflowWithOptions(sync.Workflow, workflow.RegisterOptions{Name: protocol.SyncWorkflow})
	r.RegisterWorkflowWithOptions(publisher.Workflow, workflow.RegisterOptions{Name: protocol.PublisherWorkflow})
	r.RegisterWorkflowWithOptions(commands.PublishWorkflow, workflow.RegisterOptions{Name: protocol.PublishWorkflow})
	r.RegisterWorkflowWithOptions(blob.Workflow, workflow.RegisterOptions{Name: protocol.BlobWorkflow})
	r.RegisterWorkflowWithOptions(commands.LogsWorkflow, workflow.RegisterOptions{Name: protocol.LogsWorkflow})
	r.RegisterWorkflowWithOptions(commands.InspectWorkflow, workflow.RegisterOptions{Name: protocol.InspectWorkflow})
	r.RegisterWorkflowWithOptions(commands.PlanWorkflow, workflow.RegisterOptions{Name: protocol.PlanWorkflow})
	r.RegisterWorkflowWithOptions(backup.Workflow, workflow.RegisterOptions{Name: protocol.BackupWorkflow})
	r.RegisterWorkflowWithOptions(commands.ListBackupsWorkflow, workflow.RegisterOptions{Name: protocol.ListBackupsWorkflow})
	r.RegisterWorkflowWithOptions(commands.NodesWorkflow, workflow.RegisterOptions{Name: protocol.NodesWorkflow})
	r.RegisterWorkflowWithOptions(commands.KubeconfigWorkflow, workflow.RegisterOptions{Name: protocol.KubeconfigWorkflow})
	r.RegisterWorkflowWithOptions(commands.WorkerKeyWorkflow, workflow.RegisterOptions{Name: protocol.WorkerKeyWorkflow})
}
