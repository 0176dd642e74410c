package hetznerapi

import (
	"context"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// maxActionWait is how long an activity waits for an action. After that the workflow waits, where users can see it.
const maxActionWait = 3 * time.Minute

// AwaitActions waits for all of the actions to end, and ignores those that are nil. It returns Actions.Err.
func (c Client) AwaitActions(ctx context.Context, actions ...*hcloud.Action) error {
	latest, err := c.watchActions(ctx, maxActionWait, actions)
	if err != nil {
		return err
	}
	return latest.Err()
}

// WatchActionIDs follows actions that an earlier activity has started, until they have ended or the time is up, and
// returns their last states. It reads them at least once.
func (c Client) WatchActionIDs(ctx context.Context, limit time.Duration, ids []int64) (Actions, error) {
	actions := make([]*hcloud.Action, len(ids))
	for i, id := range ids {
		actions[i] = &hcloud.Action{ID: id, Command: fmt.Sprintf("action %d", id), Status: hcloud.ActionStatusRunning}
	}
	return c.watchActions(ctx, limit, actions)
}

func (c Client) watchActions(ctx context.Context, limit time.Duration, actions []*hcloud.Action) (Actions, error) {
	watched := c.poller.watch(actions)
	defer c.poller.unwatch(watched)

	latest := c.poller.latest(watched)
	if latest.HaveEnded() {
		return latest, nil
	}

	operation := "waiting for " + latest.RunningCommand()
	err := Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		err := c.poller.poll(ctx, c.Client)
		latest = c.poller.latest(watched)
		return latest.HaveEnded(), err
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return latest, Classify(operation, err)
}
