package maintenance

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/store/entity"
)

// PauseSchedule pauses the cluster's scheduled syncs, and prints the schedule.
func PauseSchedule(ctx context.Context, c *target.Cluster) error {
	err := entity.PauseSyncSchedule(ctx, c.Session, c.Name(), c.Console.Actor())
	if err != nil && !entity.IsNotFound(err) {
		return err
	}
	return printSchedule(ctx, c)
}

// ResumeSchedule resumes the cluster's scheduled syncs, and prints the schedule.
func ResumeSchedule(ctx context.Context, c *target.Cluster) error {
	err := entity.ResumeSyncSchedule(ctx, c.Session, c.Name(), c.Console.Actor())
	if err != nil && !entity.IsNotFound(err) {
		return err
	}
	return printSchedule(ctx, c)
}

func printSchedule(ctx context.Context, c *target.Cluster) error {
	schedule, err := ReadSchedule(ctx, c)
	if err != nil {
		return err
	}
	if schedule == nil {
		return fmt.Errorf("cluster %s has no scheduled sync; set sync.every in the spec, and apply it", c.Name())
	}
	return c.Console.Print(schedule)
}

// ReadSchedule returns the schedule of the cluster's syncs, or nil if it has none.
func ReadSchedule(ctx context.Context, c *target.Cluster) (*render.Schedule, error) {
	schedule, err := entity.SyncSchedule(ctx, c.Session, c.Name())
	if schedule == nil {
		return nil, err
	}
	return &render.Schedule{Schedule: *schedule, HasWorker: c.Session.Workers.HasPersistentWorker()}, nil
}
