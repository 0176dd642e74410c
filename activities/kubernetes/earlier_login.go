package kubernetes

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const loginTimeout = 10 * time.Second

// locate returns the way to the API that the reference names. If that is the one of an apply that never got in,
// and it still does not, the way from before that apply takes its place. Failures have a kind, unless they are Temporal's.
func (a *activities) locate(ctx context.Context, ref protocol.KubeRef) (access, error) {
	found, err := a.readAccess(ctx, ref)
	if err != nil {
		return found, err
	}
	earlier, err := a.earlierLogin(ctx, ref)
	if err != nil || earlier == nil || a.logsIn(ctx, found) {
		return found, err
	}
	before, err := a.readAccess(ctx, protocol.KubeRef{Cluster: ref.Cluster, Desired: earlier.Desired, Credentials: earlier.Credentials})
	if failure.KindOf(err) != "" {
		return found, nil
	}
	if err != nil || !a.logsIn(ctx, before) {
		return found, err
	}
	// What is wanted of the cluster still comes from the applied plan.
	section := *found.Kubernetes
	section.Kubeconfig, section.Context, section.APIServer = before.Kubeconfig, before.Context, before.APIServer
	found.Kubernetes, found.kubeconfig, found.through = &section, before.kubeconfig, before.through
	return found, nil
}

// earlierLogin returns nil for credentials that a command has brought itself, which must work or fail it.
//
//nolint:nilnil // Most clusters have none.
func (a *activities) earlierLogin(ctx context.Context, ref protocol.KubeRef) (*cluster.FallbackLogin, error) {
	state, err := entity.Cluster(ctx, a.client, ref.Cluster)
	if err != nil {
		return nil, err
	}
	earlier, active := state.FallbackLogin, state.ActiveRun()
	switch {
	case earlier == nil || ref.Desired == "":
		return earlier, nil
	case ref.Credentials != state.Credentials:
		return nil, nil
	case active == nil || active.Nonce != earlier.ReplacedBy:
		return earlier, nil
	}
	// A run that was terminated stays on the books until the next one.
	open, err := entity.IsOpen(ctx, a.client, active.WorkflowID)
	if err != nil || open {
		return nil, err
	}
	return earlier, nil
}

func (a *activities) logsIn(ctx context.Context, way access) bool {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	l, err := a.connect(ctx, way)
	if err != nil {
		return false
	}
	defer l.close()
	return l.LogIn(ctx) == nil
}
