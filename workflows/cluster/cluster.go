// Package cluster is the Cluster workflow. There is one for each cluster, and it stays open until the cluster is
// destroyed. It holds the cluster's state and admits one run at a time. It runs no activity: runs, syncs and backups
// send it updates and signals, and the rules for applying them are in internal/model/cluster. Start with Workflow.
package cluster

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// clusterWorkflow is one execution of the workflow.
type clusterWorkflow struct {
	state cluster.State
	// runHasEnded makes the workflow continue as new. A history with a run in it therefore never stays open for years,
	// and code that is kept only to replay old histories can be dropped one day.
	runHasEnded bool
	attributes  wf.SearchAttributes
}

// Workflow answers messages about a cluster's state until the cluster is destroyed. It ignores cancel requests.
func Workflow(ctx workflow.Context, state cluster.State) error {
	ctx = wf.Uncancellable(ctx)
	c := &clusterWorkflow{state: state, attributes: wf.SearchAttributes{Cluster: state.Cluster}}
	if err := c.registerHandlers(ctx); err != nil {
		return err
	}

	for {
		c.describe(ctx)
		if c.shouldClose(ctx) {
			return c.close(ctx)
		}

		generation := c.state.Generation
		err := workflow.Await(ctx, func() bool {
			descriptionIsStale := c.condition() != c.attributes.State || c.state.Generation != generation
			return descriptionIsStale || c.shouldClose(ctx)
		})
		if err != nil {
			return err
		}
	}
}

// registerHandlers must keep its order, since registering an update handler lets other coroutines run.
func (c *clusterWorkflow) registerHandlers(ctx workflow.Context) error {
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, c.status); err != nil {
		return err
	}

	workflow.Go(ctx, c.receiveBackups)

	syncOptions := workflow.UpdateHandlerOptions{Validator: c.validateSync}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, protocol.SyncedUpdate, c.recordSync, syncOptions); err != nil {
		return err
	}
	if err := workflow.SetUpdateHandler(ctx, protocol.AdmitUpdate, c.admit); err != nil {
		return err
	}
	return workflow.SetUpdateHandler(ctx, protocol.RecordUpdate, c.recordChange)
}

func (c *clusterWorkflow) status() (cluster.State, error) {
	return c.state, nil
}

func (c *clusterWorkflow) admit(
	ctx workflow.Context, request protocol.AdmissionRequest,
) (protocol.AdmissionResult, error) {
	// The activity tries again, and then starts a new workflow for the new cluster.
	if c.state.Destroyed {
		return protocol.AdmissionResult{}, failure.NotReady.Errorf("the cluster's last workflow is closing")
	}

	holder := c.state.Admit(request.Run, request.ClosedHolder, workflow.Now(ctx))
	return protocol.AdmissionResult{
		Owner:   c.state.Owner,
		Holder:  holder,
		HashKey: c.state.HashKey,
	}, nil
}

func (c *clusterWorkflow) recordChange(ctx workflow.Context, change cluster.Change) error {
	c.state.Record(change)
	if change.End != nil && change.End.ContinueAsNew {
		c.runHasEnded = true
	}
	c.clearOrphanedDrift(ctx)
	return nil
}

// shouldClose reports whether this execution should end. It never does while an update is unanswered.
func (c *clusterWorkflow) shouldClose(ctx workflow.Context) bool {
	if !workflow.AllHandlersFinished(ctx) {
		return false
	}
	return c.state.Destroyed || c.runHasEnded || wf.ShouldContinueAsNew(ctx)
}

// close completes the workflow of a destroyed cluster, and continues any other as new.
func (c *clusterWorkflow) close(ctx workflow.Context) error {
	if c.state.Destroyed {
		return nil
	}
	c.recordPendingBackups(ctx)
	return workflow.NewContinueAsNewError(ctx, protocol.ClusterWorkflow, c.state)
}

// describe updates what Temporal's own tools show of the cluster.
func (c *clusterWorkflow) describe(ctx workflow.Context) {
	condition := c.condition()
	c.attributes.Upsert(ctx, condition)
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("Cluster `%s` is %s: generation %d, %s.",
		c.state.Cluster, condition, c.state.Generation, text.Count(len(c.state.Roster), "server")))
}

// condition returns the value of the search attribute for the state.
func (c *clusterWorkflow) condition() string {
	lastRun := c.state.LastRun()
	switch {
	case c.state.Destroyed:
		return "destroyed"
	case lastRun == nil || c.state.ActiveRun() != nil:
		return "working"
	case lastRun.State == cluster.Succeeded:
		return "ready"
	default:
		return "failed"
	}
}
