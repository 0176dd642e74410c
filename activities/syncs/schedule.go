package syncs

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// catchUp is the least that Temporal allows. A sync that was missed for longer is not worth making up for.
const catchUp = 10 * time.Second

func (a *activities) keepSchedule(ctx context.Context, ref protocol.BlobRef) (none protocol.None, err error) {
	var settings plan.Sync
	if ref.Digest != "" {
		p, err := a.blobs.Plan(ctx, ref.Cluster, ref.Digest)
		if err != nil {
			return none, err
		}
		settings = p.Sync
	}
	if settings.Every > 0 {
		err = a.ensureSchedule(ctx, ref.Cluster, settings)
	} else if err = a.client.ScheduleClient().GetHandle(ctx, protocol.SyncID(ref.Cluster)).Delete(ctx); entity.IsNotFound(err) {
		err = nil
	}
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	switch _, unimplemented := errors.AsType[*serviceerror.Unimplemented](err); {
	case !denied && !invalid && !unimplemented:
		return none, err
	// A worker that may have no Schedules has made none.
	case settings.Every == 0:
		return none, nil
	}
	return none, protocol.Refused.Errorf("Temporal refuses the Schedule for sync.every: %v; allow Schedules there, or remove the key", err)
}

// ensureSchedule keeps a paused Schedule paused.
func (a *activities) ensureSchedule(ctx context.Context, clusterName string, settings plan.Sync) error {
	id := protocol.SyncID(clusterName)
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Duration(settings.Every)}}, Jitter: time.Duration(settings.Jitter)}
	action := &client.ScheduleWorkflowAction{
		ID: id + "/scheduled", Workflow: protocol.SyncWorkflow, Args: []any{protocol.SyncRequest{Cluster: clusterName, Scheduled: true}},
		TaskQueue: protocol.ScheduleQueue, WorkflowExecutionTimeout: protocol.SyncTimeout, StaticSummary: "scheduled sync of " + clusterName,
	}
	_, err := a.client.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: id, Spec: spec, Action: action, Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: catchUp,
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return a.client.ScheduleClient().GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(input client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		schedule := input.Description.Schedule
		schedule.Spec, schedule.Action, schedule.Policy = &spec, action, &client.SchedulePolicies{Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: catchUp}
		return &client.ScheduleUpdate{Schedule: &schedule}, nil
	}})
}
