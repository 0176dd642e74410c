package sync

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/publisher"
)

// reviewPublication gives way to no run: one may wait for hours, and a dead backend must not. That is safe, since the
// publisher goes by its own plan and its own probes, and honours drain marks.
func (s *syncing) reviewPublication(ctx workflow.Context) error {
	if !s.Publishes {
		s.clear(drift.Cleared(s.OpenDrift, drift.PublicationDrift, nil))
		return nil
	}
	repairs := !s.request.NoRepair && slices.Contains(s.Repairs, desired.RepairPublication)
	report, err := publisher.Refresh(ctx, protocol.PublishRequest{Cluster: s.request.Cluster, DryRun: !repairs, SkipSSH: s.request.SkipSSH}, publisher.Request)
	if err != nil {
		s.report.AddErrors("publication: " + failure.Message(err))
	} else {
		s.clear(drift.ClearedPublication(s.OpenDrift, report))
	}
	s.report.Merge(drift.PublicationReport(report))
	return ctx.Err()
}
