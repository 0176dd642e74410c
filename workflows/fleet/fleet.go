package fleet

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// enrollGather lets machines that boot together share a run.
const enrollGather = time.Second

// Workflow holds a cluster's register until the cluster is destroyed, and has the tasks of new machines run.
func Workflow(ctx workflow.Context, register enrollment.Registry) error {
	ctx = wf.Uncancellable(ctx)
	if err := serveFleet(ctx, &register); err != nil {
		return err
	}
	(&wf.SearchAttributes{Cluster: register.Cluster}).Upsert(ctx, "ready")
	workflow.Go(ctx, func(ctx workflow.Context) { runEnrolled(ctx, &register) })
	err := workflow.Await(ctx, func() bool {
		return workflow.AllHandlersFinished(ctx) && (register.Closed || wf.ShouldContinueAsNew(ctx))
	})
	if err != nil || register.Closed {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, protocol.FleetWorkflow, register)
}

func serveFleet(ctx workflow.Context, register *enrollment.Registry) error {
	return errors.Join(
		workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (enrollment.Registry, error) { return *register, nil }),
		workflow.SetQueryHandler(ctx, protocol.TokensQuery, func() ([]enrollment.Token, error) { return register.Tokens, nil }),
		workflow.SetUpdateHandler(ctx, protocol.ClaimUpdate, func(ctx workflow.Context, proposal enrollment.Proposal) (enrollment.Decision, error) {
			return register.Admit(proposal, workflow.Now(ctx)), nil
		}),
		workflow.SetUpdateHandler(ctx, protocol.AmendUpdate, func(ctx workflow.Context, amendment enrollment.Amendment) (protocol.None, error) {
			register.Amend(amendment, workflow.Now(ctx))
			return protocol.None{}, nil
		}),
	)
}

// runEnrolled waits for its turn for as long as it takes, but does not repeat a run that has failed: that is for an apply, or for the machine's next call.
func runEnrolled(ctx workflow.Context, register *enrollment.Registry) {
	// Only workers that last serve this queue, so no command starts a run in passing and leaves it unfinished.
	o := wf.Options("run the tasks of enrolled machines")
	o.StartToCloseTimeout = 31 * 24 * time.Hour
	for pause := enrollGather; ; {
		if workflow.Await(ctx, func() bool { return len(register.Due)+len(register.Running) > 0 }) != nil || workflow.Sleep(ctx, pause) != nil {
			return
		}
		// The time is set already if the workflow has continued as new during the call. Its run has only those machines.
		if register.RunningSince.IsZero() {
			register.Running = slices.Compact(slices.Sorted(slices.Values(slices.Concat(register.Running, register.Due))))
			register.Due, register.RunningSince = nil, workflow.Now(ctx)
		}
		_, err := wf.Execute(ctx, o, protocol.RunEnrolled, register.Cluster)
		register.RunningSince = time.Time{}
		if failure.KindOf(err) == failure.NotReady {
			pause = min(2*pause, 30*time.Second)
			continue
		}
		pause, register.Running = enrollGather, nil
		if err != nil {
			workflow.GetLogger(ctx).Warn("enrolled machines are left to the next apply", "cluster", register.Cluster, "error", failure.Message(err))
		}
	}
}
