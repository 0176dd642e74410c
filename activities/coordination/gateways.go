package coordination

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	gatewayPollInterval = 250 * time.Millisecond
	// gatewayPollTimeout is how long one activity waits. The Server workflow then retries it.
	gatewayPollTimeout = time.Minute
	// gatewayCallTimeout also allows for a call to Temporal that is in flight when that time is up.
	gatewayCallTimeout = 2 * time.Minute
)

// awaitGateway waits until a bastion or a NAT server has been reached in this run, and returns the way through it.
func (a *activities) awaitGateway(ctx context.Context, query protocol.GatewayQuery) (protocol.BastionPin, error) {
	results := a.gatewayWaits.DoChan(query.Nonce+"/"+query.Server, func() (any, error) {
		// Other servers share this wait, so it must outlast the activity that happened to start it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gatewayCallTimeout)
		defer cancel()
		return a.pollGateway(ctx, query)
	})

	select {
	case result := <-results:
		pin, _ := result.Val.(protocol.BastionPin)
		return pin, result.Err
	case <-ctx.Done():
		return protocol.BastionPin{}, ctx.Err()
	}
}

func (a *activities) pollGateway(ctx context.Context, query protocol.GatewayQuery) (protocol.BastionPin, error) {
	var gateway protocol.ServerState
	var observeErr error
	// The calls use ctx and not the poll's own context, so that the timeout does not turn into a failed call.
	err := wait.PollUntilContextTimeout(ctx, gatewayPollInterval, gatewayPollTimeout, true,
		func(context.Context) (bool, error) {
			var isSettled bool
			gateway, isSettled, observeErr = a.observeGateway(ctx, query)
			return isSettled, observeErr
		})

	switch {
	case observeErr != nil:
		return protocol.BastionPin{}, observeErr
	case err != nil:
		return protocol.BastionPin{}, failure.NotReady.Errorf("%s is not ready", query.Server)
	case gateway.HostKey == "" || gateway.BootKey != nil:
		// Slipway has never logged in to it, or has yet to replace the host key that it booted with.
		return protocol.BastionPin{}, failure.Permanent.Errorf(
			"this server is reached through %s, which is not up; apply that server first", query.Server)
	default:
		return gateway.AsBastion(), nil
	}
}

// observeGateway returns the gateway's state. isSettled is true once this run has reached the gateway, or never will.
func (a *activities) observeGateway(
	ctx context.Context, query protocol.GatewayQuery,
) (state protocol.ServerState, isSettled bool, err error) {
	isOpen, err := entity.IsOpen(ctx, a.client, protocol.ServerID(query.Cluster, query.Server))
	if err != nil {
		return protocol.ServerState{}, false, err
	}

	withoutEvents := protocol.StatusFilter{EventsAfter: math.MaxInt32}
	state, err = entity.Server(ctx, a.client, query.Cluster, query.Server, withoutEvents)
	if err != nil {
		return protocol.ServerState{}, false, err
	}

	job := state.Job
	if job == nil || job.Run.Nonce != query.Nonce {
		return state, false, nil
	}
	return state, job.TasksStarted || job.Done || !isOpen, nil
}
