package entity

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
)

const maxNoteLength = 200

// Schedule is the state of the Temporal Schedule that starts a cluster's syncs.
type Schedule struct {
	Every  text.Duration `json:"every"`
	Paused bool          `json:"paused"`
	// Note says who last paused or resumed the schedule.
	Note string `json:"note,omitempty"`
	// NextAt is zero while the schedule is paused.
	NextAt time.Time `json:"next_at,omitzero"`
}

// SyncSchedule returns a cluster's sync schedule, or nil if it has none.
func SyncSchedule(ctx context.Context, c client.Client, clusterName string) (*Schedule, error) {
	description, err := syncScheduleHandle(ctx, c, clusterName).Describe(ctx)
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	schedule := &Schedule{
		Paused: description.Schedule.State.Paused,
		Note:   text.Line(description.Schedule.State.Note, maxNoteLength),
	}
	intervals := description.Schedule.Spec.Intervals
	if len(intervals) > 0 {
		schedule.Every = text.Duration(intervals[0].Every)
	}
	upcoming := description.Info.NextActionTimes
	if len(upcoming) > 0 && !schedule.Paused {
		schedule.NextAt = upcoming[0]
	}
	return schedule, nil
}

// PauseSyncSchedule stops a cluster's scheduled syncs, and notes who asked for that.
func PauseSyncSchedule(ctx context.Context, c client.Client, clusterName, actor string) error {
	return syncScheduleHandle(ctx, c, clusterName).Pause(ctx, client.SchedulePauseOptions{Note: "by " + actor})
}

// ResumeSyncSchedule undoes PauseSyncSchedule, and notes who asked for that.
func ResumeSyncSchedule(ctx context.Context, c client.Client, clusterName, actor string) error {
	options := client.ScheduleUnpauseOptions{Note: "resumed by " + actor}
	return syncScheduleHandle(ctx, c, clusterName).Unpause(ctx, options)
}

func syncScheduleHandle(ctx context.Context, c client.Client, clusterName string) client.ScheduleHandle {
	return c.ScheduleClient().GetHandle(ctx, protocol.SyncID(clusterName))
}
