package ssh

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// chainsPerCore keeps attempts quick on a busy worker: with all servers at once, none would be.
const chainsPerCore = 16

// BatchLimiter bound how many chains of quick attempts a worker runs at once.
type BatchLimiter struct{ free *semaphore.Weighted }

// NewBatchLimiter returns as many as suit this machine.
func NewBatchLimiter() BatchLimiter {
	return BatchLimiter{semaphore.NewWeighted(int64(chainsPerCore * runtime.GOMAXPROCS(0)))}
}

// take waits in line for a seat. Leaving it twice does no harm.
func (s BatchLimiter) take(ctx context.Context) (leave func(), err error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.free.Release(1) }), nil
}

// WaitForCapacity returns once the chains that are waiting now have their seats, and one is left over.
func (s BatchLimiter) WaitForCapacity(ctx context.Context) error {
	leave, err := s.take(ctx)
	if err == nil {
		leave()
	}
	return err
}
