package syncing

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// catchUp is the least that Temporal allows. A sync that was missed for longer is not worth making up for.
const catchUp = 10 * time.Second

func (a *activities) keepSchedule(ctx context.Context, ref protocol.BlobRef) (none protocol.None, err error) {
	p := &desired.Cluster{}
	if ref.Digest != "" {
		p, err = a.blobs.Desired(ctx, ref.Cluster, ref.Digest)
		if err != nil {
			return none, err
		}
	}
	err = a.keep(ctx, protocol.SyncID(ref.Cluster), "sync.every", p.Sync.Every, p.Sync.Jitter, &client.ScheduleWorkflowAction{
		Workflow: protocol.SyncWorkflow, Args: []any{protocol.SyncRequest{Cluster: ref.Cluster, Scheduled: true}},
		WorkflowExecutionTimeout: protocol.SyncTimeout, StaticSummary: "scheduled sync of " + ref.Cluster,
	})
	if err != nil {
		return none, err
	}
	return none, a.keep(ctx, protocol.BackupID(ref.Cluster), "kubernetes.backups.every", p.BackupEvery(), 0, &client.ScheduleWorkflowAction{
		Workflow: protocol.BackupWorkflow, Args: []any{ref.Cluster}, WorkflowExecutionTimeout: 3 * time.Hour, StaticSummary: "scheduled backup of " + ref.Cluster,
	})
}

// keep makes, corrects or, with no interval, removes one Schedule.
func (a *activities) keep(ctx context.Context, id, key string, every, jitter text.Duration, action *client.ScheduleWorkflowAction) (err error) {
	action.ID, action.TaskQueue = id+"/scheduled", protocol.ScheduleQueue
	if every > 0 {
		spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Duration(every)}}, Jitter: time.Duration(jitter)}
		err = a.ensureSchedule(ctx, id, spec, action)
	} else if err = a.client.ScheduleClient().GetHandle(ctx, id).Delete(ctx); entity.IsNotFound(err) {
		err = nil
	}
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	_, unimplemented := errors.AsType[*serviceerror.Unimplemented](err)
	switch {
	case !denied && !invalid && !unimplemented:
		return err
	// A worker that may have no Schedules has made none.
	case every == 0:
		return nil
	}
	return failure.Permanent.Errorf("Temporal refuses the Schedule for %s: %v; allow Schedules there, or remove the key", key, err)
}

// ensureSchedule keeps a paused Schedule paused.
func (a *activities) ensureSchedule(ctx context.Context, id string, spec client.ScheduleSpec, action *client.ScheduleWorkflowAction) error {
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
