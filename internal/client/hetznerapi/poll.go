package hetznerapi

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// The pause before each poll doubles from the first to the longest.
const (
	firstPollPause   = 50 * time.Millisecond
	longestPollPause = 3 * time.Second
)

// Poll calls isDone at least once, and then ever less often to spare the rate limit, until it returns true or an error.
// It is no error if the limit passes first.
func Poll(ctx context.Context, limit time.Duration, isDone wait.ConditionWithContextFunc) error {
	// The limit is not the context's, which would cut off a request that others may share.
	deadline := time.Now().Add(limit)
	backoff := wait.Backoff{Duration: firstPollPause, Factor: 2, Cap: longestPollPause, Steps: math.MaxInt}

	const immediate, sliding = false, true
	return backoff.DelayFunc().Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		done, err := isDone(ctx)
		return done || time.Now().After(deadline), err
	})
}
