package ssh

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// chainsPerCore keeps attempts quick on a busy worker: with all servers at once, none would be.
const chainsPerCore = 16

// Seats bound how many chains of quick attempts a worker runs at once.
type Seats struct{ free *semaphore.Weighted }

// NewSeats returns as many as suit this machine.
func NewSeats() Seats {
	return Seats{semaphore.NewWeighted(int64(chainsPerCore * runtime.GOMAXPROCS(0)))}
}

// take waits in line for a seat. Leaving it twice does no harm.
func (s Seats) take(ctx context.Context) (leave func(), err error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.free.Release(1) }), nil
}

// AwaitFree returns once the chains that are waiting now have their seats, and one is left over.
func (s Seats) AwaitFree(ctx context.Context) error {
	leave, err := s.take(ctx)
	if err == nil {
		leave()
	}
	return err
}
