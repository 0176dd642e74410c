package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/converge"
	"github.com/slipway/slipway/internal/protocol"
)

// checkGates waits for the gates in the middle of a run. Only an apply has gates of its own; any other run takes the last apply's.
func (r *run) checkGates(ctx workflow.Context) error {
	ref := protocol.KubeRef{Cluster: r.request.Cluster}
	if r.Operation == cluster.Apply {
		ref.Plan, ref.Credentials = r.Plan, r.request.Credentials
	}
	prepared, err := call(ctx, bookkeeping("read what the plan asks of Kubernetes"), protocol.PrepareConvergence, ref)
	if err != nil || prepared.Machine == nil {
		return err
	}
	// The commands that the gates hear of are still news to the servers.
	phase, sent := r.Phase, r.ControlSent
	r.startConvergence(ctx, ref, prepared)
	r.ControlSent = sent
	if r.enter(ctx, phase); r.Convergence.State != converge.Passed {
		return protocol.Refused.Errorf("%s", cmp.Or(r.Convergence.Error, prepared.NoKubeconfig))
	}
	return nil
}
