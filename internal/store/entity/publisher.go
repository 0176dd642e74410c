package entity

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// Publisher returns the latest state of a cluster's Publisher workflow, or an empty state if there is no such workflow
// or it is idle. An owner with a UID replaces the stored one, so that the result has the cluster's current epoch.
// The result is never nil, even with an error.
func Publisher(ctx context.Context, c client.Client, owner ownership.Owner) (*publish.State, error) {
	state, err := query[publish.State](ctx, c, protocol.PublisherID(owner.Cluster), protocol.StatusQuery)
	isIdle := err == nil && state.IsIdle()
	if IsNotFound(err) || isIdle {
		return &publish.State{Owner: owner}, nil
	}

	if owner.UID != "" {
		state.Owner = owner
	}
	return &state, err
}
