package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// checkOutdated fails an apply whose only fault is that it has left tasks outdated. It comes last,
// since such a task has harmed no server, and must stop neither the rollout nor the publication.
func (r *run) checkOutdated(ctx workflow.Context) error {
	if r.Operation != cluster.Apply || r.Totals.Outdated == 0 || r.Totals.FailedServers > 0 {
		return nil
	}
	if workflow.GetVersion(ctx, "outdated-tasks-fail", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return nil
	}
	return failure.Permanent.Wrap(changeset.OutdatedError(r.Totals.Outdated))
}
