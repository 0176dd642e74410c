package server

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// The entities refuse a sync's stale word in a validator, which leaves no trace in their histories.

func (s *server) serveSyncs(ctx workflow.Context) error {
	return workflow.SetUpdateHandlerWithOptions(ctx, protocol.ObservedUpdate, func(ctx workflow.Context, news protocol.SyncObservation) error {
		err := s.ValidateObservation(news)
		if err == nil {
			s.RecordObservation(news, ledger.Cause{Time: workflow.Now(ctx), RequestedBy: ledger.SystemActor, Source: ledger.FromSync})
		}
		return err
	}, workflow.UpdateHandlerOptions{Validator: s.ValidateObservation})
}
