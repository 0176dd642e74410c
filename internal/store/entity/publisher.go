package entity

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// Publisher returns the last state of a cluster's publisher, or a blank one if it has none. It takes on the owner's epoch.
func Publisher(ctx context.Context, c client.Client, owner ownership.Owner) (*publish.State, error) {
	state, err := query[publish.State](ctx, c, protocol.PublisherID(owner.Cluster))
	if IsNotFound(err) || err == nil && state.IsIdle() {
		return &publish.State{Owner: owner}, nil
	}
	if owner.UID != "" {
		state.Owner = owner
	}
	return &state, err
}
