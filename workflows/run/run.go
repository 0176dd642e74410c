package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// run is one operation on a cluster.
type run struct {
	request protocol.Request
	protocol.RunProgress
	sign    wf.SearchAttributes
	inboxes runInboxes
	// halt cancels the run's own work. What its servers do is always seen through.
	halt    workflow.CancelFunc
	rolling rolling
}

// Workflow takes the cluster, goes through the phases, and lets the cluster go.
func Workflow(outer workflow.Context, input protocol.RunInput) (protocol.RunResult, error) {
	ctx := wf.Uncancellable(outer)
	haltable, halt := workflow.WithCancel(ctx)
	r := &run{request: input.Request, sign: wf.SearchAttributes{Cluster: input.Cluster}, halt: halt}
	r.RunProgress = *cmp.Or(input.Progress, newRunProgress(ctx, input.Request))
	if err := r.listen(ctx, outer); err != nil {
		return r.RunResult, err
	}
	if r.Control.Cancelled {
		halt()
	}
	if r.Phase == protocol.PhaseAdmission {
		if err := r.admit(ctx); err != nil {
			r.conclude(ctx, err)
			return r.result(ctx)
		}
	}
	var err error
	for err == nil && r.Phase != protocol.PhaseCleanUp {
		r.inboxes.drain(ctx)
		if wf.ShouldContinueAsNew(ctx) {
			// Temporal does not carry its cancel request over, and the coroutine that takes it may not have had its turn.
			if outer.Err() != nil {
				r.obey(ctx, protocol.CancelSignal, protocol.Command{})
			}
			return r.RunResult, workflow.NewContinueAsNewError(ctx, protocol.RunWorkflow, protocol.RunInput{Request: r.request, Progress: &r.RunProgress})
		}
		err = r.advance(haltable, ctx)
	}
	r.release(haltable, ctx, err)
	r.tellOf(ctx, string(r.State))
	return r.result(ctx)
}

// advance does some of the present phase's work, and enters the next phase if that was all.
func (r *run) advance(haltable, ctx workflow.Context) error {
	switch r.Phase {
	case protocol.PhasePreflight:
		if r.Operation == cluster.Converge {
			return r.convergeAlone(ctx)
		}
		return r.preflight(haltable, ctx)
	case protocol.PhaseResources:
		return r.provision(haltable, ctx)
	case protocol.PhaseServers:
		if r.coordinate(ctx) {
			r.enter(ctx, protocol.PhaseConvergence)
		}
	case protocol.PhaseConvergence:
		if err := r.deliver(haltable, ctx); err != nil {
			return err
		}
		if err := r.publish(haltable); err != nil {
			return err
		}
		if err := r.converge(ctx); err != nil {
			return err
		}
		return r.beginRemovals(haltable, ctx)
	case protocol.PhaseRestore:
		return r.restore(haltable, ctx)
	case protocol.PhaseScaleDown:
		if r.coordinate(ctx) {
			r.enter(ctx, protocol.PhaseRemovals)
		}
	case protocol.PhaseRemovals:
		return r.clear(haltable, ctx)
	default:
		return failure.Permanent.Errorf("a run cannot start in phase %q; leave progress out of its input", r.Phase)
	}
	return nil
}

func newRunProgress(ctx workflow.Context, request protocol.Request) *protocol.RunProgress {
	execution := workflow.GetInfo(ctx).WorkflowExecution
	nonce := strings.ReplaceAll(execution.RunID, "-", "")
	return &protocol.RunProgress{Phase: protocol.PhaseAdmission, RunResult: protocol.RunResult{Run: cluster.Run{
		Number:      protocol.RunNumber(request.Cluster, execution.ID),
		WorkflowID:  execution.ID,
		Nonce:       nonce[max(0, len(nonce)-12):],
		Operation:   request.Operation,
		Detail:      text.Line(request.Detail, 200),
		Desired:     request.Desired,
		RequestedBy: wf.Requester(request.RequestedBy),
		State:       cluster.Running,
		StartedAt:   workflow.Now(ctx),
	}}}
}

func (r *run) ref() protocol.RunRef {
	operation := r.Operation
	// To a server that has left the spec, an apply is a destroy.
	if r.Phase == protocol.PhaseScaleDown {
		operation = cluster.Destroy
	}
	return protocol.RunRef{
		Owner: r.Owner, WorkflowID: r.WorkflowID, Number: r.Number, Nonce: r.Nonce,
		Operation: operation, Desired: r.Desired, RequestedBy: r.RequestedBy, Publishes: r.Publishes, EmitsTaskEvents: r.EmitsTaskEvents,
		Credentials: r.request.Credentials, HashKey: r.HashKey, Correction: r.request.Correction, Drain: r.Drain, Flags: r.request.Flags,
		GuardsRollout: r.GuardsRollout, Mark: r.Mark,
	}
}

func (r *run) enter(ctx workflow.Context, phase protocol.Phase) {
	r.Phase = phase
	r.describe(ctx)
}

func (r *run) describe(ctx workflow.Context) {
	r.sign.Upsert(ctx, string(r.State))
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("%s of `%s` is %s (%s). Servers finished: %d, of which failed: %d.",
		r.Title(), r.request.Cluster, r.State, r.Phase, r.Totals.Servers, r.Totals.FailedServers))
}

func wellFormed(request protocol.Request) bool {
	switch {
	case request.Cluster == "":
		return false
	case request.Operation.CarriesDesired():
		return request.Desired != ""
	case request.Operation == cluster.Node:
		return request.NodeAction.IsValid() && len(request.Servers) > 0
	case request.Operation == cluster.CorrectLedger:
		return slices.Contains([]ledger.State{ledger.Pending, ledger.Completed, ledger.Failed}, request.Correction.State)
	}
	return request.Operation.HasChangeSet() && request.KeepImages >= 0 && (request.Operation != cluster.MoveFloatingIP || len(request.Servers) <= 1)
}

func (r *run) admit(ctx workflow.Context) error {
	if !wellFormed(r.request) {
		return failure.Permanent.Errorf("the input needs a cluster, an operation, and its plan or correction; slipway export run-input prints one")
	}
	admission := protocol.AdmissionRequest{Cluster: r.request.Cluster, Run: r.Run, MayCreateCluster: r.request.WorksWithoutState()}
	admitted, err := wf.Execute(ctx, wf.Options("take cluster "+r.request.Cluster), protocol.AdmitRun, admission)
	if err != nil {
		return err
	}
	holder := admitted.Holder
	if holder.Nonce != r.Nonce {
		return failure.Permanent.Errorf("cluster %s is busy with %s (%s by %s); wait for that, or run slipway cancel",
			r.request.Cluster, holder.WorkflowID, holder.Title(), holder.RequestedBy)
	}
	r.Owner, r.HashKey, r.Number = admitted.Owner, admitted.HashKey, admitted.Holder.Number
	r.enter(ctx, protocol.PhasePreflight)
	return nil
}

// release gives the cluster back however the run went.
func (r *run) release(haltable, ctx workflow.Context, runErr error) {
	began, whole := !r.Phase.BeforeServerWork(), r.Operation == cluster.Destroy && r.request.SelectsAll()
	r.enter(ctx, protocol.PhaseCleanUp)
	if began && whole {
		r.listRemains(haltable)
	}
	r.conclude(ctx, cmp.Or(runErr, r.closePublication(ctx)))
	end := &cluster.RunEnd{Run: r.Run, Removed: r.Removed, Destroyed: whole && r.State == cluster.Succeeded}
	end.ReachedAPI = r.Convergence != nil && r.Convergence.ReachedAPI()
	if err := r.record(ctx, "release cluster "+r.request.Cluster, cluster.Change{End: end}); err != nil {
		r.conclude(ctx, err)
	}
}

func (r *run) record(ctx workflow.Context, summary string, c cluster.Change) error {
	c.Nonce = r.Nonce
	_, err := wf.Execute(ctx, wf.Options(summary), protocol.RecordChange, protocol.ClusterChange{Cluster: r.request.Cluster, Change: c})
	return err
}

func (r *run) conclude(ctx workflow.Context, runErr error) {
	if runErr == nil {
		runErr = r.checkOutdated(ctx)
	}
	r.EndedAt, r.State = workflow.Now(ctx), cluster.Failed
	switch {
	case runErr == nil && r.Totals.FailedServers == 0:
		r.State = cluster.Succeeded
	case r.Control.Cancelled:
		r.State, r.Error = cluster.Cancelled, "cancelled by "+r.Control.By
	case runErr != nil:
		r.Error = text.Line(failure.Message(runErr), 2000)
	case r.Control.RolloutStopped != "":
		r.Error = r.Control.RolloutStopped
	default:
		r.Error = fmt.Sprintf("%d of %s failed", r.Totals.FailedServers, text.Count(r.Totals.Servers, "server"))
	}
}

// result closes the workflow in the state that the run ended in, so that Temporal's own tools tell the truth.
func (r *run) result(ctx workflow.Context) (protocol.RunResult, error) {
	r.enter(ctx, protocol.PhaseEnded)
	switch r.State {
	case cluster.Succeeded:
		return r.RunResult, nil
	case cluster.Cancelled:
		return r.RunResult, temporal.NewCanceledError(r.RunResult)
	default:
		return r.RunResult, failure.Detailed("RunFailed", r.Error, r.RunResult)
	}
}
