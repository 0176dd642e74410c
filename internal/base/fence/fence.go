// Package fence stops the writes of a worker that no longer owns its work.
//
// Every client that can change something calls Check just before it does. What remains is the time between the
// answer and the arrival of that one write: a worker that is suspended exactly there still makes it.
package fence

import (
	"context"
	"net/http"
)

type checkKey struct{}

// WithCheck returns a context in which every write has to pass the check.
func WithCheck(ctx context.Context, check func(context.Context) error) context.Context {
	return context.WithValue(ctx, checkKey{}, check)
}

// Check returns why no write may be made. Outside an activity there is no ownership to lose, so it returns nil.
func Check(ctx context.Context) error {
	check, fenced := ctx.Value(checkKey{}).(func(context.Context) error)
	if !fenced {
		return nil
	}
	return check(ctx)
}

// CheckRequest is Check for an HTTP request. One that only reads always passes.
func CheckRequest(ctx context.Context, request *http.Request) error {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return nil
	}
	return Check(ctx)
}

// Transport checks every request that writes. It takes the context of the activity, because some libraries
// send their requests without one.
func Transport(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return transport{next: next, check: func(request *http.Request) error { return CheckRequest(ctx, request) }}
}

type transport struct {
	next  http.RoundTripper
	check func(*http.Request) error
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.check(request); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}
