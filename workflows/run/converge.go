package run

import (
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// convergeAlone is all that the operation converge does once it has been admitted.
func (r *run) convergeAlone(ctx workflow.Context) error {
	// It has no preflight to learn from whether anyone listens.
	r.EmitsRunEvents = true
	r.tellOf(ctx, "started")
	err := r.converge(ctx)
	if err == nil && r.Convergence == nil {
		err = failure.Permanent.Errorf("the plan names no kubeconfig; set kubernetes.kubeconfig, or give slipway converge --kubeconfig")
	}
	r.enter(ctx, protocol.PhaseCleanUp)
	return err
}

// converge waits until Kubernetes serves, and returns why it does not. It does nothing if the run is
// of another kind, has a failed server, or has no kubeconfig in its plan.
func (r *run) converge(ctx workflow.Context) error {
	if r.Operation != cluster.Apply && r.Operation != cluster.Converge || r.Totals.FailedServers > 0 {
		return nil
	}
	ref := protocol.KubeRef{Cluster: r.request.Cluster, Desired: r.Desired, Credentials: r.request.Credentials}
	prepared, err := wf.Execute(ctx, wf.Options("read what the plan asks of Kubernetes"), protocol.PrepareConvergence, ref)
	if err != nil || prepared.StateMachine == nil {
		return err
	}
	r.startConvergence(ctx, ref, prepared)
	if r.Convergence.State == converge.Passed || r.Convergence.State == converge.Skipped {
		return nil
	}
	if r.PlanSummary.RemovalSteps+r.PlanSummary.RemoveServers.Len() > 0 {
		r.note("what was to be removed last stays, until a run in which Kubernetes converges")
	}
	return failure.Permanent.Errorf("%s", r.Convergence.Error)
}

func (r *run) startConvergence(ctx workflow.Context, ref protocol.KubeRef, prepared protocol.PreparedConvergence) {
	machine := *prepared.StateMachine
	machine.Run, machine.DryRun = r.Number, r.request.DryRun
	if r.request.NoHeal {
		machine.HealLimits = nil
	}
	r.Convergence = new(machine.Report)
	switch {
	case prepared.NoKubeconfig == "":
		r.enter(ctx, protocol.PhaseConvergence)
		r.superviseConvergence(ctx, protocol.ConvergeInput{KubeRef: ref, StateMachine: machine, Control: r.Control})
	// The server that would make the kubeconfig may be one that the run leaves out.
	case r.Operation == cluster.Apply && !r.request.SelectsAll():
		r.Convergence.State = converge.Skipped
		r.Convergence.Warn("Kubernetes was not waited for: " + prepared.NoKubeconfig)
	default:
		r.Convergence.Stop(converge.Failed, prepared.NoKubeconfig, workflow.Now(ctx))
	}
}

// superviseConvergence runs the Converge workflow, and passes the run's commands on to it.
func (r *run) superviseConvergence(ctx workflow.Context, input protocol.ConvergeInput) {
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: protocol.ConvergeID(input.Cluster, r.Number), TaskQueue: protocol.MainQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE, ParentClosePolicy: enums.PARENT_CLOSE_POLICY_TERMINATE,
		StaticSummary: "convergence of " + input.Cluster,
	}), protocol.ConvergeWorkflow, input)
	defer r.keepPublishing(ctx)()
	r.ControlSent = input.Control.Seq
	for workflow.Await(ctx, func() bool { return child.IsReady() || r.ControlSent != r.Control.Seq }) == nil && !child.IsReady() {
		control := r.Control
		_ = child.SignalChildWorkflow(ctx, protocol.ControlSignal, control).Get(ctx, nil) // It fails only if the child has ended.
		r.tellServersDuringGates(ctx)
		r.ControlSent = control.Seq
	}
	var report converge.Report
	err := child.Get(ctx, &report)
	if err != nil {
		report = failure.DetailOf[converge.Report](err)
	}
	if report.State == "" {
		r.Convergence.Stop(converge.Failed, protocol.ConvergeID(input.Cluster, r.Number)+" was ended from outside; run slipway converge", workflow.Now(ctx))
		return
	}
	r.Convergence = &report
}
