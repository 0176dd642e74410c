package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// cloudControllerTimeout is how long a destroy waits for the cloud controller, and for the API in front of it.
const cloudControllerTimeout = 2 * time.Minute

// kubernetesServices has the cloud controller delete the load balancers that it has made, by deleting their Services.
type kubernetesServices struct {
	info    *runInfo
	status  *status
	control *control
}

// delete needs the API, so it comes before the API's own load balancer goes. Only a cancel makes it fail, since a
// broken cluster must be destroyed too. The removal steps delete whatever the controller has left.
func (k *kubernetesServices) delete(ctx workflow.Context) error {
	if err := k.control.awaitUnpaused(ctx); err != nil {
		return err
	}

	var refusals []string
	err := wf.PollUntilReady(ctx, k.status.waitingFor, func() (wf.PollResult, error) {
		wait := wf.PollResult{Timeout: cloudControllerTimeout}
		result, err := wf.Execute(ctx, wf.WaitForCancelOptions("delete the Services"), protocol.DeleteServices, k.request())
		if failure.KindOf(err) == failure.Unreachable {
			wait.WaitingFor = "Kubernetes: " + failure.Message(err)
			return wait, nil
		}

		refusals = result.Refusals
		if len(result.Pending) > 0 {
			wait.WaitingFor = "the cloud controller to delete the load balancer of " + text.List(result.Pending)
		}
		return wait, err
	})
	if err != nil && ctx.Err() != nil {
		return err
	}

	if err != nil {
		refusals = append(refusals, failure.Message(err))
	}
	for _, refusal := range refusals {
		k.status.note(text.Line(refusal, ledger.MaxReason) + "; what is left is deleted at Hetzner, after the servers")
	}
	return nil
}

// release is for a destroy that has stopped before it deleted any server. The cluster lives on, and must be able to
// create its Services again.
func (k *kubernetesServices) release(ctx workflow.Context) error {
	request := k.request()
	request.Release = true
	result, err := wf.Execute(wf.Uncancellable(ctx), wf.Options("release the Services"), protocol.DeleteServices, request)
	if err != nil || len(result.Refusals) > 0 {
		k.status.noteAlways("Services of type LoadBalancer may be left terminating; " +
			"to keep the cluster, remove their finalizer slipway/destroy")
	}
	return nil
}

func (k *kubernetesServices) request() protocol.DeleteServicesRequest {
	return protocol.DeleteServicesRequest{Cluster: k.info.request.Cluster, ChangeSet: k.info.plan.ChangeSet}
}
