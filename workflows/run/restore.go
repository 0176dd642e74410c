package run

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// restore takes the next stage. A cancel undoes it until the data is being swapped. From then on it is seen through,
// since half a restore is no cluster.
func (r *run) restore(haltable, ctx workflow.Context) error {
	stages := []struct {
		protocol.RestoreStage
		doing string
	}{
		{protocol.StageSnapshot, "put the snapshot on every control plane"}, {protocol.HaltControlPlanes, "stop the control planes"},
		{protocol.SwapData, "start them with the restored data"}, {protocol.RestartKubelets, "restart the kubelets"},
	}
	if r.Step == len(stages) {
		err := r.checkGates(ctx)
		r.enter(ctx, protocol.PhaseCleanUp)
		if err != nil {
			return failure.Permanent.Errorf("the backup is restored, but the cluster has not converged: %s", failure.Message(err))
		}
		return nil
	}
	stage, working := stages[r.Step], ctx
	if r.Step <= 1 {
		if err := r.awaitUnpaused(haltable); err != nil {
			return err
		}
	}
	wait := wf.RetryPolicy{Subject: "the control planes", Timeout: 5 * time.Minute, WaitingFor: &r.WaitingFor}
	if r.Step == 0 {
		working, wait.Timeout = haltable, wf.BriefTimeout
	}
	if stage.RestoreStage == protocol.RestartKubelets {
		if err := r.awaitEtcd(ctx); err != nil {
			return err
		}
		wait.Subject, wait.Timeout = "the nodes", wf.BriefTimeout
	}
	options := wf.Options(stage.doing)
	options.StartToCloseTimeout, r.WaitingFor = 2*time.Hour, "Slipway to "+stage.doing
	undoable := stage.RestoreStage == protocol.HaltControlPlanes &&
		workflow.GetVersion(ctx, "cancel-resumes-control-planes", workflow.DefaultVersion, 1) == 1
	if undoable {
		working, options.WaitForCancellation = haltable, true
	}
	order := protocol.RestoreRequest{Cluster: r.request.Cluster, Backup: r.request.Subject, Stage: stage.RestoreStage, Nonce: r.Nonce, Identity: r.request.Identity}
	_, err := wf.ExecuteWithRetry(working, wait, options, protocol.RestoreEtcd, order)
	switch {
	case undoable && haltable.Err() != nil:
		return r.resumeControlPlanes(ctx, order)
	case err == nil:
		r.note("done: " + stage.doing)
	case stage.RestoreStage == protocol.RestartKubelets:
		r.note("restart this kubelet by hand: " + text.Line(failure.Message(err), ledger.MaxReason))
	case r.Step == 0:
		return failure.Permanent.Errorf("nothing was restored: %s", failure.Message(err))
	default:
		return failure.Permanent.Errorf("the control planes are stopped or half restored; run the restore again: %s", failure.Message(err))
	}
	r.Step++
	return nil
}

// resumeControlPlanes starts whichever control planes a cancelled restore has stopped, with the data that they had.
func (r *run) resumeControlPlanes(ctx workflow.Context, order protocol.RestoreRequest) error {
	order.Stage = protocol.ResumeControlPlanes
	wait := wf.RetryPolicy{Subject: "the control planes", Timeout: time.Minute, WaitingFor: &r.WaitingFor}
	_, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("start the control planes again"), protocol.RestoreEtcd, order)
	if err != nil {
		reason := "may still be stopped; run the restore again: " + text.Line(failure.Message(err), ledger.MaxReason)
		r.Failures = append(r.Failures, protocol.ServerFailure{Server: "the control planes", Reason: reason})
		return err
	}
	r.note("nothing was restored, and any control plane that had been stopped is started again")
	return failure.Permanent.Errorf("nothing was restored")
}

func (r *run) awaitEtcd(ctx workflow.Context) error {
	return wf.RetryPolicy{Subject: "the restored etcd", Timeout: 5 * time.Minute, WaitingFor: &r.WaitingFor}.Retry(ctx, func() error {
		members, err := wf.Execute(ctx, wf.Options("look at etcd's members"), protocol.ListEtcdMembers, r.request.Cluster)
		for _, member := range members {
			if member.Problem != "" {
				return failure.Unreachable.Errorf("%s: %s", cmp.Or(member.Name, member.Address), member.Problem)
			}
		}
		return err
	})
}
