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

// Workflow holds a cluster's state until it is destroyed, and admits one run at a time.
func Workflow(ctx workflow.Context, state cluster.State) error {
	ctx = wf.Uncancellable(ctx)
	// released is true once a run has ended. No history that has work in it then stays open for years.
	released := false
	if err := serveCluster(ctx, &state, &released); err != nil {
		return err
	}
	sign := wf.SearchAttributes{Cluster: state.Cluster}
	for {
		sign.Upsert(ctx, clusterCondition(&state))
		workflow.SetCurrentDetails(ctx, fmt.Sprintf("Cluster `%s` is %s: generation %d, %s.",
			state.Cluster, sign.State, state.Generation, text.Count(len(state.Roster), "server")))
		settled := func() bool {
			return workflow.AllHandlersFinished(ctx) && (state.Destroyed || released || wf.ShouldContinueAsNew(ctx))
		}
		switch {
		case settled() && state.Destroyed:
			return nil
		case settled():
			drainBackups(ctx, &state)
			return workflow.NewContinueAsNewError(ctx, protocol.ClusterWorkflow, state)
		}
		generation := state.Generation
		err := workflow.Await(ctx, func() bool {
			return settled() || clusterCondition(&state) != sign.State || state.Generation != generation
		})
		if err != nil {
			return err
		}
	}
}

func serveCluster(ctx workflow.Context, state *cluster.State, released *bool) error {
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (cluster.State, error) { return *state, nil }); err != nil {
		return err
	}
	hearOfBackups(ctx, state)
	if err := serveSyncResults(ctx, state); err != nil {
		return err
	}
	err := workflow.SetUpdateHandler(ctx, protocol.AdmitUpdate, func(ctx workflow.Context, admission protocol.AdmissionRequest) (protocol.AdmissionResult, error) {
		if state.Destroyed {
			return protocol.AdmissionResult{}, failure.NotReady.Errorf("the cluster's last workflow is closing")
		}
		return protocol.AdmissionResult{Owner: state.Owner, HashKey: state.HashKey, Holder: state.Admit(admission.Run, admission.ClosedHolder, workflow.Now(ctx))}, nil
	})
	if err != nil {
		return err
	}
	return workflow.SetUpdateHandler(ctx, protocol.RecordUpdate, func(ctx workflow.Context, change cluster.Change) error {
		state.Record(change)
		if change.End != nil && change.End.ContinueAsNew {
			*released = true
		}
		clearOrphanedDrift(ctx, state)
		return nil
	})
}

func clusterCondition(state *cluster.State) string {
	switch {
	case state.Destroyed:
		return "destroyed"
	case len(state.Runs) == 0 || state.ActiveRun() != nil:
		return "working"
	case state.Runs[len(state.Runs)-1].State == cluster.Succeeded:
		return "ready"
	}
	return "failed"
}
