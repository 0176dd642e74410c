package hetznerapi

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxActionWait is how long an activity waits for an action. After that the workflow waits, where users can see it.
	maxActionWait = 3 * time.Minute

	// The pause between polls doubles from the first to the longest.
	firstActionPause   = 50 * time.Millisecond
	longestActionPause = 3 * time.Second
)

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
	// The limit is not the context's, which would cut off a poll that others share.
	deadline := time.Now().Add(limit)
	poll := func(ctx context.Context) (bool, error) {
		err := c.poller.poll(ctx, c.Client)
		latest = c.poller.latest(watched)
		return latest.HaveEnded() || time.Now().After(deadline), err
	}

	const immediate, sliding = false, true
	backoff := wait.Backoff{Duration: firstActionPause, Factor: 2, Cap: longestActionPause, Steps: math.MaxInt}
	err := backoff.DelayFunc().Until(ctx, immediate, sliding, poll)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return latest, Classify(operation, err)
}
