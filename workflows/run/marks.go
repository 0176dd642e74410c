package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/publisher"
)

// leaveMark comes before a run changes anything. It fails if another copy of the state has overtaken this one.
// A run with nothing to change leaves no mark, so that it outdates no backup.
func (r *run) leaveMark(ctx workflow.Context) error {
	if r.PlanSummary.NoChanges || !leavesMarks(ctx) {
		return nil
	}
	order := protocol.StateMarkRequest{
		HetznerAccount: protocol.HetznerAccount{Owner: r.Owner}, Nonce: r.Nonce, Mark: ownership.NewMark(r.StartedAt, r.Nonce),
		Operation: r.Operation, Exclude: r.request.Exclude,
	}
	if r.PlanSummary.MarksHetzner {
		order.Access = r.Cloud
	}
	left, err := wf.ExecuteWithRetry(ctx, r.cloudPatience(), wf.Options("leave the mark of this run"), protocol.WriteStateMark, order)
	if err != nil {
		return err
	}
	r.Mark = order.Mark
	r.note(left.Note)
	return nil
}

// leavesMarks is false in the replay of a run from before there were marks.
func leavesMarks(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "run-marks", workflow.DefaultVersion, 1) != workflow.DefaultVersion
}

// suspendPublisher comes before a recovery replaces the marks, which until then keep a stale publisher from writing.
func (r *run) suspendPublisher(ctx workflow.Context) error {
	if !leavesMarks(ctx) {
		return nil
	}
	errand := protocol.PublisherRequest{Op: protocol.PublisherSuspend, Owner: ownership.Owner{Cluster: r.request.Cluster}}
	_, err := publisher.Request(ctx, "suspend publication until the next apply", errand)
	return err
}

// clearMarks is the last step of a destroy that has left nothing else.
func (r *run) clearMarks(ctx workflow.Context) error {
	if !r.PlanSummary.MarksHetzner || r.Operation != cluster.Destroy || !r.request.SelectsAll() {
		return nil
	}
	account := protocol.HetznerAccount{Access: r.Cloud, Owner: r.Owner}
	_, err := wf.ExecuteWithRetry(ctx, r.cloudPatience(), wf.Options("remove the mark of this run"), protocol.ClearStateMarks, account)
	return err
}
