package ssh

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
)

func TestNoSeatIsFreeWhileAChainWaitsForOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seats := BatchLimiter{semaphore.NewWeighted(1)}
		awaitFree := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return seats.WaitForCapacity(ctx)
		}
		require.NoError(t, awaitFree())
		leave, err := seats.take(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, awaitFree(), context.DeadlineExceeded)

		seated := make(chan func())
		go func() {
			leave, _ := seats.take(t.Context())
			seated <- leave
		}()
		synctest.Wait()
		leave()
		leave()
		require.ErrorIs(t, awaitFree(), context.DeadlineExceeded)
		(<-seated)()
		require.NoError(t, awaitFree())
	})
}
