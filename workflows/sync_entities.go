package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// The entities refuse a sync's stale word in a validator, which leaves no trace in their histories.

func (s *server) serveSyncs(ctx workflow.Context) error {
	return workflow.SetUpdateHandlerWithOptions(ctx, protocol.ObservedUpdate, func(ctx workflow.Context, news protocol.SyncNews) error {
		err := s.CheckNews(news)
		if err == nil {
			s.TakeNews(news, ledger.Cause{Time: workflow.Now(ctx), RequestedBy: ledger.System, Source: ledger.FromSync})
		}
		return err
	}, workflow.UpdateHandlerOptions{Validator: s.CheckNews})
}

func serveSyncResults(ctx workflow.Context, state *cluster.State) error {
	check := func(result cluster.SyncResult) error {
		if !result.Basis.Holds(state) {
			return protocol.Superseded.Errorf("the cluster has left generation %d", result.Basis.Generation)
		}
		return nil
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, protocol.SyncedUpdate, func(ctx workflow.Context, result cluster.SyncResult) error {
		err := check(result)
		found, cleared := state.RecordSync(result)
		announceForCluster(ctx, state, append(driftEvents("found", found), driftEvents("cleared", cleared)...))
		return err
	}, workflow.UpdateHandlerOptions{Validator: check})
}
