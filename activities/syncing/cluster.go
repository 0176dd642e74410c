package syncing

import (
	"context"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *activities) scope(ctx context.Context, request protocol.SyncRequest) (scope protocol.SyncScope, err error) {
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return scope, err
	}
	if state.Desired == "" || state.Destroyed {
		return scope, failure.Permanent.Errorf("cluster %s has not been applied, so there is nothing to compare it with; run slipway apply", request.Cluster)
	}
	// What an overtaken state would call drift is the other copy's work.
	if err := a.marks.Verify(ctx, state, !request.SkipSSH); err != nil {
		return scope, err
	}
	p, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return scope, err
	}
	scope = protocol.SyncScope{
		Basis:       cluster.SyncBasis{Cluster: state.Cluster, UID: state.UID, Generation: state.Generation, LastEndedRun: state.NextRunNumber() - 1},
		Applied:     protocol.KubeRef{Cluster: state.Cluster, Desired: state.Desired, Credentials: state.Credentials},
		ServerCount: len(state.Roster), Repairs: p.Sync.Repairs(), UnappliedRun: state.RunAwaitingApply(),
		HasNodeLabels: p.HasKubeconfig() && len(p.Kubernetes.Nodes) > 0, LastComparison: drift.LastComparison(&state),
	}
	scope.EmitsDriftEvents = p.HasSinkFor("drift")
	if scope.EmitsDriftEvents {
		scope.OpenDrift = state.OpenFindings()
	}
	publisher, err := entity.Publisher(ctx, a.client, state.Owner)
	scope.Publishes = !publisher.IsIdle()
	if err != nil {
		return scope, err
	}
	// A run that was terminated stays on the books until the next one.
	run := state.ActiveRun()
	if run != nil {
		open, err := entity.IsOpen(ctx, a.client, run.WorkflowID)
		if err != nil {
			return scope, err
		}
		if open {
			scope.ActiveRun, scope.Basis.LastEndedRun = run.Number, run.Number-1
		}
	}
	if !p.UsesHetzner() && !slices.ContainsFunc(state.Roster, func(m cluster.Member) bool { return m.Hetzner }) {
		return scope, nil
	}
	credentials, err := a.blobs.Credentials(ctx, state.Cluster, state.Credentials)
	scope.Account = (&protocol.HetznerAccount{Access: credentials.Cloud, Owner: state.Owner})
	if request.Cloud.Token != "" {
		scope.Account.Access.Token, scope.Account.Access.Endpoint = request.Cloud.Token, request.Cloud.Endpoint
	}
	return scope, err
}

// current returns the cluster's state, or fails as Superseded if that is of another generation than the basis.
func (a *activities) current(ctx context.Context, basis cluster.SyncBasis) (cluster.State, error) {
	state, err := entity.Cluster(ctx, a.client, basis.Cluster)
	if err == nil && !basis.IsCurrent(&state) {
		err = superseded(basis)
	}
	return state, err
}

func superseded(basis cluster.SyncBasis) error {
	return failure.Superseded.Errorf("a run has changed cluster %s while this sync was looking at generation %d, so the result is dropped; sync again", basis.Cluster, basis.Generation)
}

func (a *activities) isUndisturbed(ctx context.Context, basis cluster.SyncBasis) (bool, error) {
	state, err := a.current(ctx, basis)
	return err == nil && basis.NoRunSince(&state), err
}

func (a *activities) record(ctx context.Context, result cluster.SyncResult) (none protocol.None, err error) {
	name := result.Basis.Cluster
	err = a.update(ctx, protocol.ClusterID(name), protocol.SyncedUpdate, result)
	if failure.KindOf(err) == failure.Superseded {
		return none, superseded(result.Basis)
	} else if !entity.IsNotFound(err) {
		return none, err
	}
	if _, err := a.current(ctx, result.Basis); err != nil {
		return none, err
	}
	return none, failure.Permanent.Errorf("the workflow %s was terminated, so this sync is not recorded; the next apply starts it again", protocol.ClusterID(name))
}

// update never starts a workflow: a sync has no business bringing one back.
func (a *activities) update(ctx context.Context, workflowID, name string, argument any) error {
	handle, err := a.client.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: workflowID, UpdateName: name, Args: []any{argument}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}
