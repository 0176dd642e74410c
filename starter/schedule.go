package starter

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *app) scheduleCommand(name, short string, pause bool) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.onCluster(command.Context(), func(t *target) error { return t.steerSchedule(command.Context(), pause) })
		},
	}
	a.addClusterFlag(command)
	return command
}

func (t *target) steerSchedule(ctx context.Context, pause bool) (err error) {
	handle := t.session.ScheduleClient().GetHandle(ctx, protocol.SyncID(t.state.Cluster))
	if pause {
		err = handle.Pause(ctx, client.SchedulePauseOptions{Note: "by " + whoAsks()})
	} else {
		err = handle.Unpause(ctx, client.ScheduleUnpauseOptions{Note: "resumed by " + whoAsks()})
	}
	if err != nil && !entity.IsNotFound(err) {
		return err
	}
	schedule, err := t.schedule(ctx)
	if err != nil {
		return err
	}
	if schedule == nil {
		return fmt.Errorf("cluster %s has no scheduled sync; set sync.every in the spec, and apply it", t.state.Cluster)
	}
	return t.print(schedule)
}

// schedule returns nil if the cluster has none.
func (t *target) schedule(ctx context.Context) (*render.Schedule, error) {
	schedule, err := entity.SyncSchedule(ctx, t.session, t.state.Cluster)
	if schedule == nil {
		return nil, err
	}
	return &render.Schedule{Schedule: *schedule, HasWorker: t.session.HasPersistentWorker()}, nil
}

// addSync tells the rest of the status even if Temporal will not tell of the Schedule.
func (t *target) addSync(ctx context.Context, status *render.Status) {
	status.Backups = render.NewLastBackup(t.state, time.Now())
	status.LastSync = render.NewLastSync(t.state, time.Now())
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var err error
	status.Schedule, err = t.schedule(ctx)
	if err != nil {
		t.say("The sync's Schedule could not be read: %v", err)
	}
}

// warnOfIdleSchedule follows an apply.
func (t *target) warnOfIdleSchedule(ctx context.Context, request protocol.Request) {
	if t.session.HasPersistentWorker() {
		return
	}
	p, err := t.blobs.Desired(ctx, request.Cluster, request.Desired)
	warn := func(what string, every text.Duration) {
		if every > 0 {
			t.say("The %s every %s will not run: a schedule needs slipway server, or an external Temporal with a worker.", what, every)
		}
	}
	if err == nil {
		warn("sync", p.Sync.Every)
		warn("backup", p.BackupEvery())
	}
}
