package commands

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/store/entity"
)

const (
	waitReasonPollInterval = time.Second
	failurePollInterval    = 3 * time.Second
)

// reportWaitsAndFailures is like reportFailures, and also says what the workflow is waiting for whenever that changes.
func (c Client) reportWaitsAndFailures(ctx context.Context, workflowID string) (stop func()) {
	lastReason := ""
	stopWaits := pollInBackground(ctx, waitReasonPollInterval, func(ctx context.Context) {
		reason, err := entity.WaitReason(ctx, c.Temporal, workflowID)
		if err == nil && reason != "" && reason != lastReason {
			c.Say("waiting for %s", reason)
			lastReason = reason
		}
	})
	stopFailures := c.reportFailures(ctx, workflowID)
	return func() {
		stopWaits()
		stopFailures()
	}
}

// reportFailures says what Temporal keeps retrying in the workflows, each failure once, until stop is called.
func (c Client) reportFailures(ctx context.Context, workflowIDs ...string) (stop func()) {
	reported := map[string]bool{}
	return pollInBackground(ctx, failurePollInterval, func(ctx context.Context) {
		// If Temporal itself fails, the wait for the workflow's result reports that.
		failures, _ := entity.PendingFailures(ctx, c.Temporal, workflowIDs...)
		for _, failure := range failures {
			message := failure.Subject() + " keeps failing: " + failure.LastMessage
			if !reported[message] {
				c.Say("%s", message)
				reported[message] = true
			}
		}
	})
}

// pollInBackground calls poll after each interval. stop returns once the last call has ended.
func pollInBackground(ctx context.Context, interval time.Duration, poll func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	polling.Go(func() {
		// The poll can end only with ctx, so its error says nothing.
		_ = wait.PollUntilContextCancel(ctx, interval, false, func(ctx context.Context) (bool, error) {
			poll(ctx)
			return false, nil
		})
	})
	return func() {
		cancel()
		polling.Wait()
	}
}
