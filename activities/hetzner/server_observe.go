package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// maxListingAge is how old a listing of the same run may be, for a server that has not just been changed.
const maxListingAge = 5 * time.Second

// observeServer waits for a server to be running, off or gone, after the reference's actions have ended.
// It fails with failure.NotReady if that takes long.
func (a *activities) observeServer(
	ctx context.Context, ref protocol.HetznerServerRef,
) (protocol.ServerObservation, error) {
	api, err := a.open(ref.Account)
	if err != nil {
		return protocol.ServerObservation{}, err
	}

	if ref.AfterShutdown {
		isPending, err := a.awaitShutdown(ctx, api, ref)
		if err != nil {
			return protocol.ServerObservation{}, err
		}
		if isPending {
			return protocol.ServerObservation{State: protocol.ProviderRunning, ShutdownPending: true}, nil
		}
	}

	actions, err := a.awaitServerActions(ctx, api, ref)
	if err != nil {
		return protocol.ServerObservation{}, err
	}

	// Any reading from before the actions have ended is out of date.
	listedAfter := time.Now()
	if len(ref.ActionIDs) == 0 && !ref.NeedsFreshListing {
		listedAfter = listedAfter.Add(-maxListingAge)
	}
	isFinal := func(s *hcloud.Server) bool { return isStable(s) || actions.HasCreateFailed() }
	latest, err := a.watchServer(ctx, api, ref, listedAfter, isFinal)
	if err != nil {
		return protocol.ServerObservation{}, err
	}

	// Hetzner removes a server that it could not create, but not always at once. Only the actions say why.
	observation := protocol.ServerObservation{
		State:       protocol.ProviderAbsent,
		ActionError: actions.Failures(),
		SoldOut:     actions.IsSoldOut(),
	}
	switch {
	case latest == nil:
		return observation, nil
	case actions.HasCreateFailed():
		observation.State = protocol.ProviderUnknown
		observation.CreateFailed = true
	case isStable(latest):
		observation.State = protocol.ProviderState(latest.Status)
	default:
		return protocol.ServerObservation{}, failure.NotReady.Errorf("%s is %s", ref.Name, latest.Status)
	}
	observation.Server = hetznerapi.ServerOf(latest)
	return observation, api.checkOwner("server "+latest.Name, latest.Labels, ref.AllowAdoption)
}

// isStable reports whether a server has a status that it stays in, unless an action is pending.
func isStable(s *hcloud.Server) bool {
	isRunningOrOff := s.Status == hcloud.ServerStatusRunning || s.Status == hcloud.ServerStatusOff
	return isRunningOrOff && !s.Locked
}

// awaitServerActions returns the reference's actions once they have ended. A server's status does not show that: it
// can be off while its start is pending, and running before it has its firewall or its network.
func (a *activities) awaitServerActions(
	ctx context.Context, api project, ref protocol.HetznerServerRef,
) (hetznerapi.Actions, error) {
	if len(ref.ActionIDs) == 0 {
		return nil, nil
	}

	// One request lists 50 servers, but reads the actions of only eight, so most of a boot is awaited in the listings.
	latest, err := a.watchServer(ctx, api, ref, time.Now(), isStable)
	if err != nil {
		return nil, err
	}
	// Of a server that is still booting, one reading is enough to show whether its creation has failed.
	limit := min(a.watchTime, ref.Access.RetryTimeout())
	if latest != nil && !isStable(latest) {
		limit = 0
	}

	actions, err := api.WatchActionIDs(ctx, limit, ref.ActionIDs)
	if err == nil && !actions.HaveEnded() {
		err = failure.NotReady.Errorf("%s: %s is still running", ref.Name, actions.RunningCommand())
	}
	return actions, err
}

// recentActions returns the newest of a server's actions, newest first. There are none if the server is gone.
func (p project) recentActions(ctx context.Context, name string, id int64) ([]*hcloud.Action, error) {
	newestFirst := hcloud.ActionListOpts{Sort: []string{"id:desc"}}
	listed, _, err := p.Server.Action.ListFor(ctx, &hcloud.Server{ID: id}, newestFirst)
	return listed, hetznerapi.Classify("reading the actions of "+name, hetznerapi.IgnoreNotFound(err))
}

// awaitShutdown waits a while for a shutdown that Hetzner has accepted, and reports whether it is still pending.
// A server's list of actions is the only record of a shutdown request whose response was lost.
func (a *activities) awaitShutdown(ctx context.Context, api project, ref protocol.HetznerServerRef) (bool, error) {
	listed, err := api.recentActions(ctx, ref.Name, ref.ID)
	if err != nil {
		return false, err
	}

	var actions []inventory.Action
	for _, action := range listed {
		actions = append(actions, hetznerapi.ActionOf(action))
	}
	if !inventory.HasPendingShutdown(actions, time.Now()) {
		return false, nil
	}

	hasStopped := func(s *hcloud.Server) bool { return s.Status != hcloud.ServerStatusRunning }
	latest, err := a.watchServer(ctx, api, ref, time.Now(), hasStopped)
	return latest != nil && latest.Status == hcloud.ServerStatusRunning, err
}

// watchServer follows a server in the run's shared listings until isDone says so, the server is gone, or the time is
// up. It returns the last reading, which is nil if the server is gone. The first listing that it uses has started after
// listedAfter. The listings set the pace of the loop.
func (a *activities) watchServer(
	ctx context.Context, api project, ref protocol.HetznerServerRef, listedAfter time.Time,
	isDone func(*hcloud.Server) bool,
) (*hcloud.Server, error) {
	deadline := time.Now().Add(min(a.watchTime, ref.Access.RetryTimeout()))
	for {
		latest, err := a.readServer(ctx, api, ref, listedAfter)
		if err != nil || latest == nil {
			return nil, err
		}

		if isDone(latest) || time.Now().After(deadline) {
			return latest, nil
		}
		listedAfter = time.Now()
	}
}

// readServer returns nil only after a 404 for the server's own ID. A listing can miss a server, since pages shift.
func (a *activities) readServer(
	ctx context.Context, api project, ref protocol.HetznerServerRef, listedAfter time.Time,
) (*hcloud.Server, error) {
	servers, err := a.listings.forRun(ref.Nonce).list(ctx, api, listedAfter)
	if err != nil {
		return nil, hetznerapi.Classify("listing servers", err)
	}
	if listed, isListed := servers[ref.ID]; isListed {
		return listed, nil
	}

	found, _, err := api.Server.GetByID(ctx, ref.ID)
	return found, hetznerapi.Classify("reading server "+ref.Name, err)
}
