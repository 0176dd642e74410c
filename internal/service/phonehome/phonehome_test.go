package phonehome

import (
	"context"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/enrollment"
)

func TestCallersShareAReadThatStartedAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared sharedRead[int64]
		var stored, reads atomic.Int64
		slowRead := func(ctx context.Context) (int64, error) {
			reads.Add(1)
			value := stored.Load()
			time.Sleep(time.Second) // Time is simulated.
			return value, ctx.Err()
		}
		var callers sync.WaitGroup
		expect := func(ctx context.Context, want int64) {
			callers.Go(func() {
				got, err := shared.get(ctx, "shop", slowRead)
				assert.NoError(t, err)
				assert.Equal(t, want, got)
			})
		}

		disconnected, cancel := context.WithCancel(t.Context())
		cancel()
		expect(disconnected, 0)
		synctest.Wait()

		stored.Store(1)
		for range 100 {
			expect(t.Context(), 1)
		}
		callers.Wait()
		assert.EqualValues(t, 2, reads.Load())
	})
}

func TestWrongTokensBlockOnlyTheirOwnNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newRateLimiter()
		for range callerBurst / wrongTokenCost {
			limiter.penalize(netip.MustParseAddr("2001:db8::1"))
		}

		sameNetwork := netip.MustParseAddr("2001:db8::2")
		assert.False(t, limiter.allow(sameNetwork))
		assert.True(t, limiter.allow(netip.MustParseAddr("2001:db8:0:1::1")))

		time.Sleep(time.Second) // Time is simulated.
		assert.True(t, limiter.allow(sameNetwork))
	})
}

func TestAFormIsParsedIntoAClaim(t *testing.T) {
	form := url.Values{
		"machine_id": {"abc"},
		"hostname":   {"web"},
		"addresses":  {"192.0.2.1\n192.0.2.2\n"},
		"labels":     {"\ufeffrack = a\n# a comment\n\nrole=db=primary\nspare\n"},
	}
	claim, err := parseClaim([]byte(form.Encode()))
	require.NoError(t, err)
	assert.Equal(t, enrollment.Claim{
		MachineID: "abc",
		Hostname:  "web",
		Addresses: []string{"192.0.2.1", "192.0.2.2"},
		Labels:    map[string]string{"rack": "a", "role": "db=primary", "spare": ""},
	}, claim)
}
