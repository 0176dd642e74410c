package ssh

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// batchesPerCore keeps attempts quick on a busy worker. If all servers ran their batches at once, none would be.
const batchesPerCore = 16

// BatchLimiter limits how many batches of quick attempts a worker runs at once. Waiters are served in order.
type BatchLimiter struct{ slots *semaphore.Weighted }

// NewBatchLimiter returns a limiter that suits this machine's number of cores.
func NewBatchLimiter() BatchLimiter {
	return BatchLimiter{slots: semaphore.NewWeighted(int64(batchesPerCore * runtime.GOMAXPROCS(0)))}
}

// acquire waits for a slot. release may be called more than once.
func (l BatchLimiter) acquire(ctx context.Context) (release func(), err error) {
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { l.slots.Release(1) }), nil
}

// WaitForCapacity returns once the batches that are already waiting have their slots, and one more slot is free.
func (l BatchLimiter) WaitForCapacity(ctx context.Context) error {
	release, err := l.acquire(ctx)
	if err != nil {
		return err
	}
	release()
	return nil
}
