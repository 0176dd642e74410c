package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/drift"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// reviewPublication gives way to no run: one may wait for hours, and a dead backend must not. That is safe, since the
// publisher goes by its own plan and its own probes, and honours drain marks.
func (s *syncing) reviewPublication(ctx workflow.Context) error {
	if !s.Publishes {
		s.clear(drift.Cleared(s.Drifted, drift.PublicationDrift, nil))
		return nil
	}
	repairs := !s.request.NoRepair && slices.Contains(s.Repairs, plan.RepairPublication)
	report, err := republish(ctx, protocol.PublishRequest{Cluster: s.request.Cluster, DryRun: !repairs, SkipSSH: s.request.SkipSSH}, askPublisher)
	if err != nil {
		s.report.Fail("publication: " + protocol.Message(err))
	} else {
		s.clear(drift.ClearedPublication(s.Drifted, report))
	}
	s.report.Join(drift.OfPublication(report))
	return ctx.Err()
}
