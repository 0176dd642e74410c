package run

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// restoreStageTimeout limits one attempt at a stage, which may have to copy a large snapshot.
	restoreStageTimeout = 2 * time.Hour
	// controlPlaneRetryTimeout is how long the control planes may be unreachable once the restore has started to
	// stop them.
	controlPlaneRetryTimeout = 5 * time.Minute
)

// restore replaces etcd's data with a backup, in stages that every control plane finishes before any starts the next.
//
// Until the data is being swapped, a pause holds the restore and a cancel undoes it. From then on it ignores both,
// since half a restore leaves no working cluster.
type restore struct {
	info    *runInfo
	status  *status
	control *control
	gates   *gates

	stagesDone *int
	failures   *[]protocol.ServerFailure
}

// runNextStage runs one stage, or reports that none is left.
func (r *restore) runNextStage(ctx workflow.Context) (done bool, err error) {
	stages := []step{r.uploadSnapshot, r.stopControlPlanes, r.swapData, r.restartKubelets}
	if *r.stagesDone == len(stages) {
		return true, nil
	}

	if err := stages[*r.stagesDone](ctx); err != nil {
		return false, err
	}
	*r.stagesDone++
	return false, nil
}

// uploadSnapshot changes nothing that runs, so it gives up quickly on a control plane that does not answer.
func (r *restore) uploadSnapshot(ctx workflow.Context) error {
	if err := r.control.awaitUnpaused(ctx); err != nil {
		return err
	}

	options := stageOptions("put the snapshot on every control plane")
	policy := r.status.retryPolicy("the control planes", wf.BriefTimeout)
	if err := r.runStage(ctx, policy, options, protocol.StageSnapshot); err != nil {
		return failure.Permanent.Errorf("nothing was restored: %s", failure.Message(err))
	}
	r.noteDone(options)
	return nil
}

func (r *restore) stopControlPlanes(ctx workflow.Context) error {
	if err := r.control.awaitUnpaused(ctx); err != nil {
		return err
	}

	options := stageOptions("stop the control planes")
	if wf.HasChange(ctx, "cancel-resumes-control-planes") {
		// The activity must have returned before the control planes are started again.
		options.WaitForCancellation = true
	} else {
		ctx = wf.Uncancellable(ctx)
	}

	policy := r.status.retryPolicy("the control planes", controlPlaneRetryTimeout)
	err := r.runStage(ctx, policy, options, protocol.HaltControlPlanes)
	if ctx.Err() != nil {
		return r.resumeControlPlanes(wf.Uncancellable(ctx))
	}
	if err != nil {
		return halfRestoredError(err)
	}
	r.noteDone(options)
	return nil
}

// resumeControlPlanes starts whichever control planes a cancelled restore has stopped, with the data that they had.
// It always returns an error, which ends the restore.
func (r *restore) resumeControlPlanes(ctx workflow.Context) error {
	policy := r.status.retryPolicy("the control planes", time.Minute)
	options := wf.Options("start the control planes again")
	_, err := wf.ExecuteWithRetry(ctx, policy, options, protocol.RestoreEtcd, r.request(protocol.ResumeControlPlanes))
	if err != nil {
		// The error of a cancelled run says only who cancelled it, so this goes into the list of failures.
		*r.failures = append(*r.failures, protocol.ServerFailure{
			Server: "the control planes",
			Reason: "may still be stopped; run the restore again: " + shortMessage(err),
		})
		return err
	}

	r.status.note("nothing was restored, and any control plane that had been stopped is started again")
	return failure.Permanent.Errorf("nothing was restored")
}

func (r *restore) swapData(ctx workflow.Context) error {
	ctx = wf.Uncancellable(ctx)

	options := stageOptions("start them with the restored data")
	policy := r.status.retryPolicy("the control planes", controlPlaneRetryTimeout)
	if err := r.runStage(ctx, policy, options, protocol.SwapData); err != nil {
		return halfRestoredError(err)
	}
	r.noteDone(options)
	return nil
}

// restartKubelets waits for the restored etcd first. A kubelet that cannot be restarted does not fail the restore.
func (r *restore) restartKubelets(ctx workflow.Context) error {
	ctx = wf.Uncancellable(ctx)
	if err := r.awaitEtcd(ctx); err != nil {
		return err
	}

	options := stageOptions("restart the kubelets")
	policy := r.status.retryPolicy("the nodes", wf.BriefTimeout)
	if err := r.runStage(ctx, policy, options, protocol.RestartKubelets); err != nil {
		r.status.note("restart this kubelet by hand: " + shortMessage(err))
	} else {
		r.noteDone(options)
	}
	return nil
}

// awaitEtcd waits until every member of etcd is healthy.
func (r *restore) awaitEtcd(ctx workflow.Context) error {
	policy := r.status.retryPolicy("the restored etcd", controlPlaneRetryTimeout)
	return policy.Retry(ctx, func() error {
		options := wf.Options("look at etcd's members")
		members, err := wf.Execute(ctx, options, protocol.ListEtcdMembers, r.info.request.Cluster)
		if err != nil {
			return err
		}
		for _, member := range members {
			if member.Problem != "" {
				return failure.Unreachable.Errorf("%s: %s", cmp.Or(member.Name, member.Address), member.Problem)
			}
		}
		return nil
	})
}

// awaitGates follows the last stage.
func (r *restore) awaitGates(ctx workflow.Context) error {
	if err := r.gates.check(ctx); err != nil {
		return failure.Permanent.Errorf("the backup is restored, but the cluster has not converged: %s",
			failure.Message(err))
	}
	return nil
}

func (r *restore) runStage(
	ctx workflow.Context, policy wf.RetryPolicy, options workflow.ActivityOptions, stage protocol.RestoreStage,
) error {
	r.status.startWaiting("Slipway to " + options.Summary)
	_, err := wf.ExecuteWithRetry(ctx, policy, options, protocol.RestoreEtcd, r.request(stage))
	return err
}

func (r *restore) noteDone(options workflow.ActivityOptions) {
	r.status.note("done: " + options.Summary)
}

func (r *restore) request(stage protocol.RestoreStage) protocol.RestoreRequest {
	return protocol.RestoreRequest{
		Cluster:  r.info.request.Cluster,
		Backup:   r.info.request.Subject,
		Stage:    stage,
		Nonce:    r.info.record.Nonce,
		Identity: r.info.request.Identity,
	}
}

// stageOptions returns the options for a stage. The summary is also shown in the run's status and in its notes.
func stageOptions(summary string) workflow.ActivityOptions {
	options := wf.Options(summary)
	options.StartToCloseTimeout = restoreStageTimeout
	return options
}

func halfRestoredError(cause error) error {
	return failure.Permanent.Errorf("the control planes are stopped or half restored; run the restore again: %s",
		failure.Message(cause))
}
