package entity

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
)

// Schedule is how a cluster's scheduled syncs stand.
type Schedule struct {
	Every  text.Duration `json:"every"`
	Paused bool          `json:"paused"`
	// Note says who has last paused or resumed it.
	Note   string    `json:"note,omitempty"`
	NextAt time.Time `json:"next_at,omitzero"`
}

// SyncSchedule returns a cluster's Schedule, or nil if it has none.
func SyncSchedule(ctx context.Context, c client.Client, clusterName string) (*Schedule, error) {
	description, err := c.ScheduleClient().GetHandle(ctx, protocol.SyncID(clusterName)).Describe(ctx)
	if IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	schedule := &Schedule{Paused: description.Schedule.State.Paused, Note: text.Line(description.Schedule.State.Note, 200)}
	intervals := description.Schedule.Spec.Intervals
	if len(intervals) > 0 {
		schedule.Every = text.Duration(intervals[0].Every)
	}
	next := description.Info.NextActionTimes
	if len(next) > 0 && !schedule.Paused {
		schedule.NextAt = next[0]
	}
	return schedule, nil
}
