package phonehome

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const readTimeout = 20 * time.Second

// sharedRead lets concurrent callers share one read. Temporal rejects all but a few concurrent queries of a busy
// workflow, and a rack of machines may call at the same moment.
type sharedRead[T any] struct {
	inFlight singleflight.Group
	// started counts the reads that have started, and so numbers them.
	started atomic.Uint64
}

type numberedRead[T any] struct {
	number uint64
	value  T
}

// get returns the result of a read that started after get was called. A token is therefore accepted from the moment
// that it is created, and rejected from the moment that it is revoked.
func (s *sharedRead[T]) get(ctx context.Context, key string, read func(context.Context) (T, error)) (T, error) {
	lastStale := s.started.Load()
	for {
		shared, err, _ := s.inFlight.Do(key, func() (any, error) {
			number := s.started.Add(1)
			// The other callers still need the result if the one that started the read disconnects.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
			defer cancel()
			value, err := read(ctx)
			return numberedRead[T]{number: number, value: value}, err
		})
		result := shared.(numberedRead[T])
		if result.number > lastStale {
			return result.value, err
		}
	}
}
