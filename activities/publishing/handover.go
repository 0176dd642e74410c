package publishing

import (
	"context"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// checkHandover probes the services that a run redefines, both as they are published and as its plan has them.
func (a *Activities) checkHandover(ctx context.Context, run protocol.RunRef) (publish.Wait, error) {
	state, err := entity.Publisher(ctx, a.client, run.Owner)
	if err != nil {
		return publish.Wait{}, err
	}
	services, err := a.readServices(ctx, protocol.BlobRef{Cluster: run.Owner.Cluster, Digest: state.Desired})
	if err != nil {
		return publish.Wait{}, err
	}
	p, err := a.plan(ctx, protocol.BlobRef{Cluster: run.Owner.Cluster, Digest: run.Desired})
	if err != nil {
		return publish.Wait{}, err
	}
	redefined := publish.RedefinedServices(services, p)
	if len(redefined) == 0 {
		return publish.Wait{}, nil
	}
	scope := state.Scope()
	scope.Discover = false
	published, err := a.survey(ctx, scope, nil)
	if err != nil {
		return publish.Wait{}, err
	}
	scope.Desired = run.Desired
	coming, err := a.survey(ctx, scope, nil)
	if err != nil {
		return publish.Wait{}, err
	}
	return publish.CutoverWait(redefined, &published, &coming), nil
}
