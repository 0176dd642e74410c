package coordination

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// gateways lets all the servers behind one gateway wait on one question.
type gateways struct{ singleflight.Group }

func (a *activities) awaitGateway(ctx context.Context, query protocol.GatewayQuery) (protocol.BastionPin, error) {
	answers := a.gateways.DoChan(query.Nonce+"/"+query.Server, func() (any, error) {
		// The question outlasts any one who asks it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
		defer cancel()
		return a.watchGateway(ctx, query)
	})
	select {
	case answer := <-answers:
		pin, _ := answer.Val.(protocol.BastionPin)
		return pin, answer.Err
	case <-ctx.Done():
		return protocol.BastionPin{}, ctx.Err()
	}
}

func (a *activities) watchGateway(ctx context.Context, query protocol.GatewayQuery) (protocol.BastionPin, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		open, err := entity.IsOpen(ctx, a.client, protocol.ServerID(query.Cluster, query.Server))
		if err != nil {
			return protocol.BastionPin{}, err
		}
		state, err := entity.Server(ctx, a.client, query.Cluster, query.Server, protocol.StatusFilter{EventsAfter: math.MaxInt32})
		job := state.Job
		switch {
		case err != nil:
			return protocol.BastionPin{}, err
		case job == nil || job.Run.Nonce != query.Nonce || open && !job.Prepared && !job.Done:
		case state.HostKey == "" || state.BootKey != nil:
			return protocol.BastionPin{}, failure.Permanent.Errorf("it goes through %s, which is not up; apply that server first", query.Server)
		default:
			return state.AsBastion(), nil
		}
	}
	return protocol.BastionPin{}, failure.NotReady.Errorf("%s is not ready", query.Server)
}
