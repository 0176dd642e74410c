package phonehome

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// The burst is large because a whole rack may boot behind one address, and each machine makes two requests.
	callerBurst             = 1000
	callerRequestsPerSecond = 20

	totalBurst             = 4 * callerBurst
	totalRequestsPerSecond = 10 * callerRequestsPerSecond

	// wrongTokenCost is the number of further requests that a wrong token counts as.
	wrongTokenCost = 50

	maxTrackedCallers = 10_000
)

// rateLimiter limits the requests of each caller, and those of all callers together.
type rateLimiter struct {
	callers *lru.Cache[netip.Prefix, *rate.Limiter]
	total   *rate.Limiter
}

func newRateLimiter() *rateLimiter {
	callers, _ := lru.New[netip.Prefix, *rate.Limiter](maxTrackedCallers) // It fails only for a size below one.
	return &rateLimiter{
		callers: callers,
		total:   rate.NewLimiter(totalRequestsPerSecond, totalBurst),
	}
}

// allow counts a request, and reports whether it is within the limits. A caller who is over its own limit uses up
// nothing of the total.
func (l *rateLimiter) allow(source netip.Addr) bool {
	if !l.forCaller(source).Allow() {
		return false
	}
	return l.total.Allow()
}

// penalize slows down a caller who has presented a wrong token.
func (l *rateLimiter) penalize(source netip.Addr) {
	l.forCaller(source).ReserveN(time.Now(), wrongTokenCost)
}

// forCaller counts an IPv6 /64 network as one caller, since whoever has one address in it usually has them all.
func (l *rateLimiter) forCaller(source netip.Addr) *rate.Limiter {
	network, _ := source.Prefix(min(source.BitLen(), 64)) // The length is valid for the address.
	created := rate.NewLimiter(callerRequestsPerSecond, callerBurst)
	existing, exists, _ := l.callers.PeekOrAdd(network, created)
	if exists {
		return existing
	}
	return created
}
