package hetznerapi

import (
	"context"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// maxActionWait is how long an activity waits for an action. After that the workflow waits, where users can see it.
	maxActionWait = 3 * time.Minute

	// The pause between polls doubles from the first to the longest.
	firstActionPause   = 50 * time.Millisecond
	longestActionPause = 3 * time.Second
)

// AwaitActions waits for actions to end, and ignores those that are nil.
// It returns failure.Permanent if one has failed, and failure.NotReady if one takes long.
func (c Client) AwaitActions(ctx context.Context, actions ...*hcloud.Action) error {
	watched := c.poller.watch(actions)
	defer c.poller.unwatch(watched)

	deadline := time.Now().Add(maxActionWait)
	for pause := firstActionPause; ; pause = min(2*pause, longestActionPause) {
		command, err := runningCommand(c.poller.latest(watched))
		if err != nil || command == "" {
			return err
		}
		if time.Now().After(deadline) {
			return failure.NotReady.Errorf("%s is still running", command)
		}

		if err := Sleep(ctx, pause); err != nil {
			return err
		}
		if err := c.poller.poll(ctx, c.Client); err != nil {
			return Classify("waiting for "+command, err)
		}
	}
}

// AwaitActionIDs is AwaitActions for actions that an earlier activity has started.
func (c Client) AwaitActionIDs(ctx context.Context, ids []int64) error {
	actions := make([]*hcloud.Action, len(ids))
	for i, id := range ids {
		actions[i] = &hcloud.Action{ID: id, Command: fmt.Sprintf("action %d", id), Status: hcloud.ActionStatusRunning}
	}
	return c.AwaitActions(ctx, actions...)
}

// DescribeFailure returns the message for an action that has failed.
func DescribeFailure(action *hcloud.Action) string {
	return fmt.Sprintf("%s failed: %s (%s)", action.Command, action.ErrorMessage, action.ErrorCode)
}

// runningCommand returns the command of an action that is still running, or "" if all have succeeded.
// It returns an error if any has failed.
func runningCommand(actions []*hcloud.Action) (string, error) {
	command := ""
	for _, action := range actions {
		if action.Status == hcloud.ActionStatusError {
			return "", failure.Permanent.Errorf("%s", DescribeFailure(action))
		}
		if action.Status == hcloud.ActionStatusRunning {
			command = action.Command
		}
	}
	return command, nil
}
