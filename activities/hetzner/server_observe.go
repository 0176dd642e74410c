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

// observeServer waits for a server to be running, off or gone. It fails with failure.NotReady if that takes long.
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

	listedAfter := time.Now()
	if len(ref.ActionIDs) == 0 && !ref.NeedsFreshListing {
		listedAfter = listedAfter.Add(-maxListingAge)
	}
	observer := serverObserver{api: api, actionIDs: ref.ActionIDs}
	latest, err := a.watchServer(ctx, api, ref, listedAfter, func(s *hcloud.Server) (bool, error) {
		err := observer.observe(ctx, s)
		return observer.isStable, err
	})
	if err != nil {
		return protocol.ServerObservation{}, err
	}

	// Hetzner removes a server that it could not create. Only the actions say why.
	if latest == nil {
		actions, err := api.readActions(ctx, ref.ActionIDs)
		absent := protocol.ServerObservation{
			State:       protocol.ProviderAbsent,
			ActionError: actions.failure,
			SoldOut:     actions.isSoldOut,
		}
		return absent, err
	}
	if !observer.isStable {
		return protocol.ServerObservation{}, failure.NotReady.Errorf("%s is %s", ref.Name, latest.Status)
	}

	observation := protocol.ServerObservation{
		State:       protocol.ProviderState(latest.Status),
		Server:      hetznerapi.ServerOf(latest),
		ActionError: observer.actions.failure,
	}
	return observation, api.checkOwner("server "+latest.Name, latest.Labels, ref.AllowAdoption)
}

// serverObserver decides from successive readings whether a server has reached a status that it will stay in.
type serverObserver struct {
	api       project
	actionIDs []int64

	hasAwaitedActions bool
	actions           actionSummary
	isStable          bool
}

func (o *serverObserver) observe(ctx context.Context, s *hcloud.Server) error {
	if s.Status != hcloud.ServerStatusOff {
		o.isStable = s.Status == hcloud.ServerStatusRunning && !s.Locked
		return nil
	}

	// A new server is off until it starts, and stays off if that fails. Only its actions tell the two apart, so they
	// are worth requests of their own only now.
	if !o.hasAwaitedActions && len(o.actionIDs) > 0 {
		o.hasAwaitedActions = true
		err := o.api.AwaitActionIDs(ctx, o.actionIDs)
		hasFailedOrIsSlow := failure.KindOf(err) == failure.Permanent || failure.KindOf(err) == failure.NotReady
		if !hasFailedOrIsSlow {
			// If the actions have succeeded, this reading is out of date, and the next one decides.
			return err
		}
	}

	var err error
	o.actions, err = o.api.readActions(ctx, o.actionIDs)
	o.isStable = !o.actions.isRunning && !s.Locked
	return err
}

// actionSummary is the combined state of some actions.
type actionSummary struct {
	isRunning bool
	// failure describes the last of them that has failed, if any has.
	failure   string
	isSoldOut bool
}

func (p project) readActions(ctx context.Context, ids []int64) (actionSummary, error) {
	var summary actionSummary
	if len(ids) == 0 {
		return summary, nil
	}
	actions, _, err := p.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
	if err != nil {
		return summary, hetznerapi.Classify("reading actions", err)
	}

	for _, action := range actions {
		if action.Status == hcloud.ActionStatusRunning {
			summary.isRunning = true
		}
		if action.Status == hcloud.ActionStatusError {
			summary.failure = hetznerapi.DescribeFailure(action)
			cause := hcloud.Error{Code: hcloud.ErrorCode(action.ErrorCode)}
			summary.isSoldOut = summary.isSoldOut || hetznerapi.IsSoldOut(cause)
		}
	}
	return summary, nil
}

// awaitShutdown waits a while for a shutdown that Hetzner has accepted, and reports whether it is still pending.
// A server's list of actions is the only record of a shutdown request whose response was lost.
func (a *activities) awaitShutdown(ctx context.Context, api project, ref protocol.HetznerServerRef) (bool, error) {
	newestFirst := hcloud.ActionListOpts{Sort: []string{"id:desc"}}
	listed, _, err := api.Server.Action.ListFor(ctx, &hcloud.Server{ID: ref.ID}, newestFirst)
	if err != nil {
		return false, hetznerapi.Classify("reading the actions of "+ref.Name, hetznerapi.IgnoreNotFound(err))
	}

	var actions []inventory.Action
	for _, action := range listed {
		actions = append(actions, hetznerapi.ActionOf(action))
	}
	if !inventory.HasPendingShutdown(actions, time.Now()) {
		return false, nil
	}

	hasStopped := func(s *hcloud.Server) (bool, error) { return s.Status != hcloud.ServerStatusRunning, nil }
	latest, err := a.watchServer(ctx, api, ref, time.Now(), hasStopped)
	return latest != nil && latest.Status == hcloud.ServerStatusRunning, err
}

// watchServer follows a server in the run's shared listings until isDone says so, the server is gone, or the time is
// up. It returns the last reading, which is nil if the server is gone. The first listing that it uses has started after
// listedAfter. The listings set the pace of the loop.
func (a *activities) watchServer(
	ctx context.Context, api project, ref protocol.HetznerServerRef, listedAfter time.Time,
	isDone func(*hcloud.Server) (bool, error),
) (*hcloud.Server, error) {
	deadline := time.Now().Add(min(a.watchTime, ref.Access.RetryTimeout()))
	for {
		latest, err := a.readServer(ctx, api, ref, listedAfter)
		if err != nil || latest == nil {
			return nil, err
		}

		done, err := isDone(latest)
		if done || err != nil || time.Now().After(deadline) {
			return latest, err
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
