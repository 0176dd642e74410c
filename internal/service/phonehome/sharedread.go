package phonehome

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const readTimeout = 20 * time.Second

// sharedRead lets callers who come together share one query. Temporal turns away all but a few at once for a busy workflow.
type sharedRead[T any] struct {
	flights singleflight.Group
	begun   atomic.Uint64
}

type reading[T any] struct {
	number uint64
	value  T
}

// get never returns what was read before it was called, so a token holds from the moment that it is made, until it is revoked.
func (s *sharedRead[T]) get(ctx context.Context, key string, read func(context.Context) (T, error)) (T, error) {
	for stale := s.begun.Load(); ; {
		result, err, _ := s.flights.Do(key, func() (any, error) {
			number := s.begun.Add(1)
			// The caller who began it may hang up.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
			defer cancel()
			value, err := read(ctx)
			return reading[T]{number, value}, err
		})
		got := result.(reading[T])
		if got.number > stale {
			return got.value, err
		}
	}
}
