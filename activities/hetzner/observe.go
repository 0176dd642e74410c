package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// watchFor is how long one activity waits before it lets the workflow say what for.
	watchFor = 30 * time.Second
	// recentEnough is how old a listing from the same run may be, for a server that was not just changed.
	recentEnough = 5 * time.Second
)

func (a *activities) observeServer(ctx context.Context, ref protocol.HetznerServerRef) (protocol.ServerObservation, error) {
	api, err := a.open(ref.HetznerAccount)
	if err != nil {
		return protocol.ServerObservation{}, err
	}
	if ref.AfterShutdown {
		pending, err := a.awaitShutdown(ctx, api, ref)
		if err != nil || pending {
			return protocol.ServerObservation{State: protocol.ProviderRunning, ShutdownPending: pending}, err
		}
	}
	since := time.Now()
	if len(ref.ActionIDs) == 0 && !ref.NeedsFreshListing {
		since = since.Add(-recentEnough)
	}
	var actions actionsState
	settled, awaited := false, len(ref.ActionIDs) == 0
	server, err := a.watch(ctx, api, ref, since, func(server *hcloud.Server) (_ bool, err error) {
		if server.Status != hcloud.ServerStatusOff {
			settled = server.Status == hcloud.ServerStatusRunning && !server.Locked
			return settled, nil
		}
		// A new server is off until it starts, and stays off if that fails. Only then are its actions worth a request of their own.
		if !awaited {
			awaited = true
			err := api.AwaitActionIDs(ctx, ref.ActionIDs)
			if failure.KindOf(err) != failure.Permanent && failure.KindOf(err) != failure.NotReady {
				return false, err
			}
		}
		actions, err = api.actions(ctx, ref.ActionIDs)
		settled = !actions.running && !server.Locked
		return settled, err
	})
	switch {
	case err != nil:
		return protocol.ServerObservation{}, err
	case server == nil:
		actions, err = api.actions(ctx, ref.ActionIDs)
		return protocol.ServerObservation{State: protocol.ProviderAbsent, ActionError: actions.failure, SoldOut: actions.soldOut}, err
	case !settled:
		return protocol.ServerObservation{}, failure.NotReady.Errorf("%s is %s", ref.Name, server.Status)
	}
	seen := protocol.ServerObservation{State: protocol.ProviderState(server.Status), Server: hetznerapi.ServerOf(server), ActionError: actions.failure}
	return seen, api.mayWrite("server "+server.Name, server.Labels, ref.AllowAdoption)
}

// watch follows a server in the shared listings until it is settled or gone, or time is up.
// Being missing from a listing proves nothing, since pages shift; only a 404 for its ID does.
func (a *activities) watch(ctx context.Context, api project, ref protocol.HetznerServerRef, since time.Time,
	settled func(*hcloud.Server) (bool, error),
) (*hcloud.Server, error) {
	deadline := time.Now().Add(min(watchFor, ref.Access.RetryTimeout()))
	for {
		listing, err := a.listings.since(ctx, api, ref, since)
		if err != nil {
			return nil, hetznerapi.Classify("listing servers", err)
		}
		server := listing.servers[ref.ID]
		if server == nil {
			server, _, err = api.Server.GetByID(ctx, ref.ID)
			if err != nil || server == nil {
				return nil, hetznerapi.Classify("looking at "+ref.Name, err)
			}
		}
		if done, err := settled(server); done || err != nil || time.Now().After(deadline) {
			return server, err
		}
		since = time.Now()
	}
}

type actionsState struct {
	running, soldOut bool
	failure          string
}

func (p project) actions(ctx context.Context, ids []int64) (state actionsState, err error) {
	if len(ids) == 0 {
		return state, nil
	}
	actions, _, err := p.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
	for _, action := range actions {
		state.running = state.running || action.Status == hcloud.ActionStatusRunning
		if action.Status == hcloud.ActionStatusError {
			state.failure = hetznerapi.DescribeFailure(action)
			state.soldOut = state.soldOut || hetznerapi.IsSoldOut(hcloud.Error{Code: hcloud.ErrorCode(action.ErrorCode)})
		}
	}
	return state, hetznerapi.Classify("reading actions", err)
}
