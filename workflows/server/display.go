package server

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// display shows a server's condition in Temporal Web, as a search attribute and as the workflow's details.
type display struct {
	state      *protocol.ServerState
	attributes wf.SearchAttributes
}

func newDisplay(ctx workflow.Context, state *protocol.ServerState) *display {
	// Search attributes survive a continue-as-new, so a condition that has not changed is not written again.
	key := temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute)
	shown, _ := workflow.GetTypedSearchAttributes(ctx).GetKeyword(key)

	return &display{
		state: state,
		attributes: wf.SearchAttributes{
			Cluster: state.Cluster,
			Server:  state.Name,
			State:   shown,
		},
	}
}

func (d *display) isStale() bool {
	return d.condition() != d.attributes.State
}

func (d *display) update(ctx workflow.Context) {
	condition := d.condition()
	d.attributes.Upsert(ctx, condition)

	const details = "Server `%s` of `%s` is %s. The `status` query has its ledger."
	workflow.SetCurrentDetails(ctx, fmt.Sprintf(details, d.state.Name, d.state.Cluster, condition))
}

// condition sums the state up in one word.
func (d *display) condition() string {
	job := d.state.Job
	isWorking := job != nil && !job.Done
	isPending := func(entry ledger.Entry) bool { return entry.State != ledger.Completed && !entry.Dropped }

	switch {
	case d.state.Removed:
		return "removed"
	case isWorking && (job.Control.Paused || slices.Contains(job.Statuses, dag.Paused)):
		return "paused"
	case isWorking:
		return "working"
	case job != nil && job.Totals().FailedServers > 0:
		return "failed"
	case slices.ContainsFunc(d.state.Entries, isPending):
		return "pending"
	default:
		return "ready"
	}
}
