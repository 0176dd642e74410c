package run

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// checkGates waits for the gates in the middle of a run. Only an apply has gates of its own; any other run takes the last apply's.
func (r *run) checkGates(ctx workflow.Context) error {
	ref := protocol.KubeRef{Cluster: r.request.Cluster}
	if r.Operation == cluster.Apply {
		ref.Desired, ref.Credentials = r.Desired, r.request.Credentials
	}
	prepared, err := wf.Execute(ctx, wf.Options("read what the plan asks of Kubernetes"), protocol.PrepareConvergence, ref)
	if err != nil || prepared.StateMachine == nil {
		return err
	}
	// The commands that the gates hear of are still news to the servers.
	phase, sent := r.Phase, r.ControlSent
	r.startConvergence(ctx, ref, prepared)
	r.ControlSent = sent
	r.enter(ctx, phase)
	if r.Convergence.State != converge.Passed {
		return failure.Permanent.Errorf("%s", cmp.Or(r.Convergence.Error, prepared.NoKubeconfig))
	}
	return nil
}
