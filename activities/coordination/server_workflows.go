package coordination

import (
	"context"
	"math"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// maxLostReports limits the reports that one call of findLostServers returns. The next call finds the rest.
	maxLostReports = 20
	// commandQueryTimeout limits how long one server can delay the answer to a pause or a cancel.
	commandQueryTimeout = 30 * time.Second
)

// sendAssignment starts the Server workflow if it is not open. One that was terminated goes on from its last state, so
// that nothing is created or installed a second time.
func (a *activities) sendAssignment(ctx context.Context, serverName string, assignment protocol.Assignment) error {
	clusterName := assignment.Run.Owner.Cluster
	workflowID := protocol.ServerID(clusterName, serverName)
	err := a.client.SignalWorkflow(ctx, workflowID, "", protocol.AssignSignal, assignment)
	if !entity.IsNotFound(err) {
		return err
	}

	state, err := entity.Server(ctx, a.client, clusterName, serverName, protocol.StatusFilter{})
	if err != nil {
		return err
	}
	switch {
	case state.Removed:
		state = entity.EmptyServer(clusterName, serverName)
	case state.Job != nil && state.Job.Run.Nonce != assignment.Run.Nonce:
		// The new workflow must not resume the job of an earlier run.
		state.Job = nil
	}

	_, err = a.client.SignalWithStartWorkflow(ctx, workflowID, protocol.AssignSignal, assignment,
		serverStartOptions(state), protocol.ServerWorkflow, state)
	return err
}

// renameServer starts a Server workflow under the new name with the state of the old one, and then ends the old one.
func (a *activities) renameServer(ctx context.Context, clusterName string, rename cluster.Rename) error {
	state, err := entity.Server(ctx, a.client, clusterName, rename.From, protocol.StatusFilter{})
	if err != nil {
		return err
	}
	// An earlier attempt has done it all.
	if state.Removed {
		return nil
	}

	state.Name = rename.To
	state.Job = nil
	if _, err := a.client.ExecuteWorkflow(ctx, serverStartOptions(state), protocol.ServerWorkflow, state); err != nil {
		return err
	}

	err = a.client.SignalWorkflow(ctx, protocol.ServerID(clusterName, rename.From), "", protocol.RetireSignal, nil)
	return ignoreNotFound(err)
}

func serverStartOptions(state protocol.ServerState) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID:                       protocol.ServerID(state.Cluster, state.Name),
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "server " + state.Name + " of " + state.Cluster,
		// The workflow would otherwise set these first thing, and Temporal would index it twice.
		TypedSearchAttributes: temporal.NewSearchAttributes(
			temporal.NewSearchAttributeKeyKeyword(protocol.ClusterAttribute).ValueSet(state.Cluster),
			temporal.NewSearchAttributeKeyKeyword(protocol.ServerAttribute).ValueSet(state.Name),
			temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute).ValueSet("working"),
		),
	}
}

// notifyServers sends each server the part of the broadcast that concerns it, and nothing if no part does.
// After a pause or a cancel, it also waits until the servers have handled it.
func (a *activities) notifyServers(ctx context.Context, broadcast protocol.Broadcast) (protocol.None, error) {
	servers, err := a.loadRunServers(ctx, broadcast.Run)
	if err != nil {
		return protocol.None{}, err
	}

	recipients := unfinished(broadcast.ServerRange)
	err = forEach(ctx, recipients, func(ctx context.Context, server int) error {
		update := protocol.RunUpdate{
			Nonce:          broadcast.Run.Nonce,
			Control:        broadcast.Control,
			BarrierResults: awaitedResults(servers.steps(server), broadcast.BarrierResults),
		}
		if broadcast.Granted.Has(server) {
			update.Batch = broadcast.Batch
		}

		concernsServer := broadcast.ControlChanged || len(update.BarrierResults) > 0 || update.Batch > 0
		if !concernsServer {
			return nil
		}
		// A workflow that has been terminated is left to findLostServers.
		err := a.client.SignalWorkflow(ctx, servers.workflowID(server), "", protocol.RunUpdateSignal, update)
		return ignoreNotFound(err)
	})
	if err != nil {
		return protocol.None{}, err
	}

	stopsWork := broadcast.ControlChanged && (broadcast.Control.Paused || broadcast.Control.Cancelled)
	if !stopsWork {
		return protocol.None{}, nil
	}
	return protocol.None{}, a.awaitSignalsHandled(ctx, servers, recipients)
}

// awaitSignalsHandled returns once the servers have handled the signals that they have been sent. Until then, one of
// them could still start a script. It queries each, since a query is answered only after the signals before it.
func (a *activities) awaitSignalsHandled(ctx context.Context, servers runServers, recipients []int) error {
	smallest := protocol.StatusFilter{EventsAfter: math.MaxInt32, Terse: true}
	return forEach(ctx, recipients, func(ctx context.Context, server int) error {
		queryCtx, cancel := context.WithTimeout(ctx, commandQueryTimeout)
		defer cancel()

		// A workflow that cannot answer is stuck or gone, and starts nothing. It must not keep the run from being steered.
		_, _ = entity.Server(queryCtx, a.client, servers.run.Owner.Cluster, servers.names[server], smallest)
		return ctx.Err()
	})
}

// findLostServers returns the reports that terminated Server workflows will never send.
func (a *activities) findLostServers(
	ctx context.Context, serverRange protocol.ServerRange,
) ([]protocol.ServerReport, error) {
	servers, err := a.loadRunServers(ctx, serverRange.Run)
	if err != nil {
		return nil, err
	}

	var lost []protocol.ServerReport
	for _, server := range unfinished(serverRange) {
		isOpen, err := entity.IsOpen(ctx, a.client, servers.workflowID(server))
		if err != nil {
			return nil, err
		}
		if !isOpen {
			lost = append(lost, servers.lostReport(server))
		}
		if len(lost) == maxLostReports {
			break
		}
	}
	return lost, nil
}

func ignoreNotFound(err error) error {
	if entity.IsNotFound(err) {
		return nil
	}
	return err
}
