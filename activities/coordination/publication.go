package coordination

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// scopeWithServices also finds out whether the run concerns the publisher, so that one that does not pays nothing for it.
func (a *activities) scopeWithServices(ctx context.Context, request protocol.Request) (protocol.Scope, error) {
	scope, err := a.scopeRun(ctx, request)
	if err == nil {
		err = a.scopeEvents(ctx, request, &scope)
	}
	if err != nil || !slices.Contains([]cluster.Operation{cluster.Apply, cluster.Task, cluster.Node, cluster.Destroy}, request.Operation) {
		return scope, err
	}
	scope.GuardsRollout = request.Operation != cluster.Destroy
	state, err := entity.Cluster(ctx, a.client, request.Cluster)
	if err != nil {
		return scope, err
	}
	publisher, err := entity.Publisher(ctx, a.client, state.UnlessDestroyed().Owner)
	scope.Publishes = !publisher.IsIdle() || publisher.Scope().Discover
	if err != nil || request.Operation != cluster.Apply {
		return scope, err
	}
	p, err := a.blobs.Desired(ctx, request.Cluster, request.Desired)
	scope.Publishes = err == nil && (scope.Publishes || len(p.Services) > 0)
	return scope, err
}

// isPublishedWith reports whether the publisher needs a blob, which it may long after the cluster has moved on.
func (a *activities) isPublishedWith(ctx context.Context, state cluster.State, ref protocol.BlobRef) (bool, error) {
	publisher, err := entity.Publisher(ctx, a.client, state.Owner)
	return err == nil && slices.Contains(publisher.Blobs(), ref.Digest), err
}
