package hetznerapi

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// limiterWith returns a limiter that has just learned how much of a limit of 3,600 is left.
func limiterWith(t *testing.T, remaining string, now time.Time) *rateLimiter {
	t.Helper()
	limiter := newRateLimiter()
	require.Zero(t, limiter.tryAcquire(now), "nothing is known before the first response")
	limiter.release(http.Header{"Ratelimit-Limit": {"3600"}, "Ratelimit-Remaining": {remaining}}, now)
	return limiter
}

// sendAll returns how many requests the limiter lets through at one instant.
func sendAll(limiter *rateLimiter, now time.Time) int {
	sent := 0
	for sent < 3600 && limiter.tryAcquire(now) == 0 {
		sent++
	}
	return sent
}

func TestRateLimiterLeavesAReserve(t *testing.T) {
	now := time.Unix(1000, 0)
	limiter := limiterWith(t, "400", now)

	assert.Equal(t, 40, sendAll(limiter, now), "requests in flight count, and 360 stay")
	assert.Equal(t, 1, sendAll(limiter, now.Add(time.Second)), "what has been refilled can be used")
}

func TestRateLimiterUsesTheReserveAtHalfTheRefillRate(t *testing.T) {
	now := time.Unix(1000, 0)
	limiter := limiterWith(t, "100", now)

	sent := 0
	for range 60 {
		now = now.Add(time.Second)
		sent += sendAll(limiter, now)
	}

	assert.Equal(t, 30, sent)
}

func TestPollingSlowsDownWithTheNumberOfActions(t *testing.T) {
	assert.Equal(t, 100*time.Millisecond, pauseAfterPolling(1))
	assert.Equal(t, PollInterval, pauseAfterPolling(20))
	assert.Equal(t, 5*PollInterval, pauseAfterPolling(100))
}
