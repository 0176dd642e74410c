package ssh

import (
	"context"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// hosts has the activities that work on a server's work directory.
type hosts struct {
	shell shell.Shell
	store store
	// markHistory can be cached, because a run adds its mark before any of its servers starts.
	markHistory runCache[ownership.MarkHistory]
}

// connect logs in, claims the work directory as requested, and leaves the run's mark in it. It always opens a new
// connection, so that every run sees the key that the host has at that time. On a host that is the cluster's, it
// then waits briefly for the private address.
func (h *hosts) connect(ctx context.Context, request protocol.ConnectRequest) (protocol.ConnectResult, error) {
	marks, err := h.marksFor(ctx, request)
	if err != nil {
		return protocol.ConnectResult{}, err
	}

	h.shell.Pool.Disconnect(request.Target)
	result, unknown, err := claimWorkDir(ctx, h.shell, request, marks)
	if unknown != "" {
		return protocol.ConnectResult{}, overtakenError(unknown)
	}
	if err != nil || result.UID != request.UID {
		return result, err
	}

	result.LacksRoute, err = awaitPrivateNetwork(ctx, h.shell, request.Target, request.RequiredIP, request.NetworkRange)
	return result, err
}

// marksFor checks nothing for a request that is from no run, and accepts any mark for a recovery.
func (h *hosts) marksFor(ctx context.Context, request protocol.ConnectRequest) (stateMarks, error) {
	if request.Nonce == "" {
		return stateMarks{acceptsAny: true}, nil
	}
	history, err := h.markHistory.get(request.Nonce, func() (ownership.MarkHistory, error) {
		state, err := entity.Cluster(ctx, h.store.client, request.Cluster)
		return state.Marks, err
	})
	if err != nil {
		return stateMarks{}, err
	}

	marks := stateMarks{known: history, acceptsAny: request.Recovers}
	if history.Latest().IsFromRun(request.Nonce) {
		marks.own = history.Latest()
	}
	return marks, nil
}

// release removes the work directory, if it is this cluster's.
func (h *hosts) release(ctx context.Context, request protocol.ConnectRequest) (protocol.None, error) {
	_, err := h.shell.Run(ctx, request.Target, shell.Call{
		Script:      script("release.sh"),
		WithWorkDir: true,
		Args:        []string{request.UID},
	})
	return protocol.None{}, err
}

func (h *hosts) writeMarkers(ctx context.Context, request protocol.WriteMarkersRequest) (protocol.None, error) {
	return protocol.None{}, writeMarkers(ctx, h.shell, request)
}

// readMarkers returns the fingerprints of the tasks' inputs only if the query has a key to hash them with.
func (h *hosts) readMarkers(ctx context.Context, query protocol.MarkerQuery) (ledger.HostMarkers, error) {
	state, err := readWorkDir(ctx, h.shell, query.Target)
	if err != nil || query.HashKey == "" {
		return state.HostMarkers, err
	}
	key, err := h.store.open(query.HashKey)
	if err != nil {
		return ledger.HostMarkers{}, err
	}
	return state.markersForRecovery(key), nil
}
