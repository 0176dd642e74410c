package hetznerapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
)

// crawl is the pace within the reserve. It is half the rate at which Hetzner refills, so the reserve comes back.
const crawl = 2 * time.Second

// budget follows a project's rate limit by the headers of its replies.
type budget struct {
	turn   Turn
	queued atomic.Int32

	mutex sync.Mutex
	// limit is zero until the first reply. remaining was right at seen.
	limit, remaining float64
	seen, lastSent   time.Time
	inFlight         int
}

func newBudget() *budget { return &budget{turn: NewTurn()} }

func (b *budget) left(now time.Time) float64 {
	return min(b.limit, b.remaining+now.Sub(b.seen).Seconds()) - float64(b.inFlight)
}

// spend counts a request as sent, or else says how long to wait before asking again.
func (b *budget) spend(now time.Time) time.Duration {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	short := float64(inventory.RateLimitReserve(int(b.limit))) + 1 - b.left(now)
	if b.limit > 0 && short > 0 {
		wait := min(time.Duration(short*float64(time.Second)), b.lastSent.Add(crawl).Sub(now))
		if wait > 0 {
			return wait
		}
	}
	b.lastSent = now
	b.inFlight++
	return 0
}

func (b *budget) await(ctx context.Context) error {
	b.queued.Add(1)
	defer b.queued.Add(-1)
	if err := b.turn.Take(ctx); err != nil {
		return err
	}
	defer b.turn.Give()
	for wait := b.spend(time.Now()); wait > 0; wait = b.spend(time.Now()) {
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}

// settle ends a request, with the headers of its reply if it had one.
func (b *budget) settle(header http.Header, now time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.inFlight--
	limit, limitErr := strconv.Atoi(header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if limitErr == nil && remainingErr == nil {
		b.limit, b.remaining, b.seen = float64(limit), float64(remaining), now
	}
}

// RateLimit returns what is known of the project's rate limit.
func (c Client) RateLimit() inventory.RateLimit { return c.budget.now() }

func (b *budget) now() inventory.RateLimit {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return inventory.RateLimit{Limit: int(b.limit), Remaining: int(b.left(time.Now()))}
}

// transport starts a request's clock only once the budget has let it through.
type transport struct {
	budget  *budget
	timeout time.Duration
	metrics client.MetricsHandler
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.budget.await(request.Context()); err != nil {
		return nil, err
	}
	// The check comes after the wait for the budget, which may have been long.
	if err := fence.CheckRequest(request.Context(), request); err != nil {
		t.budget.settle(nil, time.Now())
		return nil, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), t.timeout)
	defer cancel()
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		t.budget.settle(nil, time.Now())
		return nil, err
	}
	t.budget.settle(response.Header, time.Now())
	t.count()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	// The client would take a proxy's page for a list with no next page.
	if len(body) > 0 && response.StatusCode < http.StatusMultipleChoices && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return nil, errors.New("the answer is not JSON; check HCLOUD_ENDPOINT and any proxy")
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

func (t transport) count() {
	known := t.budget.now()
	t.metrics.Counter(protocol.HetznerRequestsMetric).Inc(1)
	t.metrics.Gauge(protocol.HetznerBudgetMetric).Update(float64(known.Remaining))
	t.metrics.Gauge(protocol.HetznerBudgetLimitMetric).Update(float64(known.Limit))
}
