package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// admission acquires the cluster for the run, and releases it. Only one run holds a cluster at a time.
type admission struct {
	info    *runInfo
	outcome *outcome
	servers *servers
	gates   *gates
}

// validateRequest is for clients other than the CLI, which may send anything.
func (a *admission) validateRequest(workflow.Context) error {
	if !a.info.request.IsRunnable() {
		return failure.Permanent.Errorf("the input needs a cluster, an operation, and its desired state " +
			"(the field plan) or correction; slipway export run-input prints one")
	}
	return nil
}

// acquireCluster fails at once if another run holds the cluster.
// A cancel does not interrupt it, since the run has to know whether it has a cluster to release.
func (a *admission) acquireCluster(ctx workflow.Context) error {
	clusterName := a.info.request.Cluster
	request := protocol.AdmissionRequest{
		Cluster:          clusterName,
		Run:              *a.info.record,
		MayCreateCluster: a.info.request.WorksWithoutState(),
	}
	result, err := wf.Execute(wf.Uncancellable(ctx), wf.Options("take cluster "+clusterName), protocol.AdmitRun, request)
	if err != nil {
		return err
	}

	holder := result.Holder
	if holder.Nonce != a.info.record.Nonce {
		return failure.Permanent.Errorf("cluster %s is busy with %s (%s by %s); wait for that, or run slipway cancel",
			clusterName, holder.WorkflowID, holder.Title(), holder.RequestedBy)
	}

	*a.info.owner = result.Owner
	*a.info.hashKey = result.HashKey
	a.info.record.Number = holder.Number
	return nil
}

// releaseCluster records how the run ended, which frees the cluster for the next run.
func (a *admission) releaseCluster(ctx workflow.Context) error {
	end := &cluster.RunEnd{
		Run:        *a.info.record,
		Removed:    a.servers.progress.Removed,
		Destroyed:  a.info.request.DestroysCluster() && a.info.record.State == cluster.Succeeded,
		ReachedAPI: a.gates.reachedAPI(),
	}

	err := recordChange(ctx, a.info, "release cluster "+a.info.request.Cluster, cluster.Change{End: end})
	if err != nil {
		// The outcome has been decided already, but a run whose end is not recorded has not succeeded.
		a.outcome.setState(ctx, err)
	}
	return err
}
