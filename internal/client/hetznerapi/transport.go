package hetznerapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/protocol/metricname"
)

// transport applies the rate limit, the fence and the timeout to each request, in that order.
type transport struct {
	limiter *rateLimiter
	// timeout does not include the wait for the rate limit.
	timeout time.Duration
	metrics client.MetricsHandler
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.limiter.acquire(request.Context()); err != nil {
		return nil, err
	}
	// The fence is checked after the wait for the rate limit, which may have been long.
	if err := fence.CheckRequest(request.Context(), request); err != nil {
		t.limiter.release(nil, time.Now())
		return nil, err
	}

	ctx, cancel := context.WithTimeout(request.Context(), t.timeout)
	defer cancel()
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		t.limiter.release(nil, time.Now())
		return nil, err
	}
	defer response.Body.Close()
	t.limiter.release(response.Header, time.Now())
	t.recordMetrics()

	// The body is read here, since the timeout's context ends when this function returns.
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	// The library would take a proxy's page for a list that has no next page.
	isSuccess := response.StatusCode < http.StatusMultipleChoices
	isJSON := strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	if isSuccess && len(body) > 0 && !isJSON {
		return nil, errors.New("the answer is not JSON; check HCLOUD_ENDPOINT and any proxy")
	}

	buffered := *response
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

func (t transport) recordMetrics() {
	rateLimit := t.limiter.current()
	t.metrics.Counter(metricname.HetznerRequests).Inc(1)
	t.metrics.Gauge(metricname.HetznerBudget).Update(float64(rateLimit.Remaining))
	t.metrics.Gauge(metricname.HetznerBudgetLimit).Update(float64(rateLimit.Limit))
}
