// Package webprobe runs the HTTP checks of the ingress and services gates. Start with Run.
//
// No result quotes any part of a response, since a server could echo a secret header.
package webprobe

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	maxParallelChecks = 64
	// maxBodyBytes is how much of a response is searched for the expected text.
	maxBodyBytes = 1 << 20
)

// Run runs the checks in parallel. It returns the problem of each, which is empty if the check has passed.
// The values of secret headers must have been filled in. The tunnel is used only by the checks that ask for it.
func Run(ctx context.Context, checks []desired.HTTPCheck, tunnel Dialer) []string {
	problems := make([]string, len(checks))
	roots := rootCache{}

	var group errgroup.Group
	group.SetLimit(maxParallelChecks)
	for i, check := range checks {
		transport := newTransport(check.Probe, roots.withCA(check.CA), tunnel)
		group.Go(func() error {
			problems[i] = runCheck(ctx, transport, check)
			return nil
		})
	}
	_ = group.Wait() // The group only limits the concurrency, and none of its functions fails.
	return problems
}

// runCheck uses the transport without an http.Client, and so follows no redirect.
func runCheck(ctx context.Context, transport *http.Transport, check desired.HTTPCheck) string {
	timeout := time.Duration(check.RequestTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	explain := func(err error) string {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return Explain(err, timeout)
	}

	request, err := newRequest(ctx, check)
	if err != nil {
		return Explain(err, timeout)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()

	problem := statusOrHeaderProblem(check, response)
	if problem != "" || check.Body == "" {
		return problem
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	switch {
	case bytes.Contains(body, []byte(check.Body)):
		return ""
	case err != nil:
		return "the body broke off: " + explain(err)
	default:
		return fmt.Sprintf("the body lacks %q", check.Body)
	}
}

func newRequest(ctx context.Context, check desired.HTTPCheck) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, check.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "slipway/"+buildinfo.Version())
	for _, header := range check.Headers {
		request.Header.Set(header.Name, header.Value)
	}

	// Package net/http takes the Host header from this field, and ignores the one in the map.
	host := request.Header.Get("Host")
	if host != "" {
		request.Host = host
	}
	return request, nil
}

func statusOrHeaderProblem(check desired.HTTPCheck, response *http.Response) string {
	status := response.StatusCode
	if !slices.Contains(check.Statuses, status) {
		return strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(status)))
	}

	for _, expected := range check.ExpectHeaders {
		values := response.Header.Values(expected.Name)
		if len(values) == 0 {
			return "the answer has no header " + expected.Name
		}
		if !strings.Contains(strings.Join(values, ", "), expected.Value) {
			return fmt.Sprintf("the header %s lacks %q", expected.Name, expected.Value)
		}
	}
	return ""
}
