package hetznerapi

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// reserveInterval is the pause between requests once only the reserve is left. Hetzner refills the limit at one request
// a second, so at this pace the reserve recovers.
const reserveInterval = 2 * time.Second

// rateLimiter tracks a project's rate limit by the headers of the responses. Others use the same limit, so a token
// bucket that only counted this worker's requests would not do.
type rateLimiter struct {
	// queue lets requests through in the order of their arrival, and queued counts those that are waiting.
	queue  *semaphore.Weighted
	queued atomic.Int32

	mutex sync.Mutex
	// limit is zero until the first response.
	limit float64
	// remaining is what the API reported at reportedAt.
	remaining  float64
	reportedAt time.Time
	lastSentAt time.Time
	inFlight   int
}

func newRateLimiter() *rateLimiter { return &rateLimiter{queue: semaphore.NewWeighted(1)} }

// RateLimit returns what is known of the project's rate limit.
func (c Client) RateLimit() inventory.RateLimit { return c.limiter.current() }

// acquire waits until a request may be sent. After a nil error the caller must call release.
func (l *rateLimiter) acquire(ctx context.Context) error {
	l.queued.Add(1)
	defer l.queued.Add(-1)
	if err := l.queue.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.queue.Release(1)

	// A response that arrives during the pause can change the estimate, so it is made again afterwards.
	for {
		pause := l.tryAcquire(time.Now())
		if pause == 0 {
			return nil
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// tryAcquire either counts a request as sent and returns zero, or returns how long to wait before trying again.
func (l *rateLimiter) tryAcquire(now time.Time) time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	reserve := float64(inventory.RateLimitReserve(int(l.limit)))
	shortfall := reserve + 1 - l.available(now)
	if l.limit > 0 && shortfall > 0 {
		untilRefilled := time.Duration(shortfall * float64(time.Second))
		untilNextInterval := l.lastSentAt.Add(reserveInterval).Sub(now)
		pause := min(untilRefilled, untilNextInterval)
		if pause > 0 {
			return pause
		}
	}

	l.lastSentAt = now
	l.inFlight++
	return 0
}

// release ends a request. header is that of the response, or nil if there was none.
func (l *rateLimiter) release(header http.Header, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	l.inFlight--
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr == nil && remainingErr == nil {
		l.limit = float64(limit)
		l.remaining = float64(remaining)
		l.reportedAt = now
	}
}

func (l *rateLimiter) current() inventory.RateLimit {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return inventory.RateLimit{Limit: int(l.limit), Remaining: int(l.available(time.Now()))}
}

// available estimates how many requests are left. The caller must hold the mutex.
func (l *rateLimiter) available(now time.Time) float64 {
	refilled := now.Sub(l.reportedAt).Seconds()
	return min(l.limit, l.remaining+refilled) - float64(l.inFlight)
}
