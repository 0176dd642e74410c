package phonehome

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCallersShareAReadThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared sharedRead[int64]
		var stored, reads atomic.Int64
		var callers sync.WaitGroup
		expect := func(ctx context.Context, want int64) {
			callers.Go(func() {
				got, err := shared.get(ctx, "shop", func(ctx context.Context) (int64, error) {
					reads.Add(1)
					value := stored.Load()
					time.Sleep(time.Second)
					return value, ctx.Err()
				})
				assert.NoError(t, err)
				assert.Equal(t, want, got)
			})
		}
		hungUp, cancel := context.WithCancel(t.Context())
		cancel()
		expect(hungUp, 0)
		synctest.Wait()
		stored.Store(1)
		for range 100 {
			expect(t.Context(), 1)
		}
		callers.Wait()
		assert.EqualValues(t, 2, reads.Load())
	})
}
