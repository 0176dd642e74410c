// Package fence stops the writes of a worker that no longer owns its work.
//
// A worker that was suspended, or cut off from Temporal, may go on with an activity that has since been cancelled or
// given to another worker. The activity's context therefore carries a check ([WithCheck]), and every client that can
// change something calls [Check] just before it does.
//
// A gap remains between the check and the write: a worker that is suspended exactly there still makes that one write.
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

// Check returns an error if no write may be made. Outside an activity the context has no check, so it returns nil.
func Check(ctx context.Context) error {
	check, fenced := ctx.Value(checkKey{}).(func(context.Context) error)
	if !fenced {
		return nil
	}
	return check(ctx)
}

// CheckRequest is Check for an HTTP request. A request that only reads always passes.
func CheckRequest(ctx context.Context, request *http.Request) error {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return nil
	}
	return Check(ctx)
}

// Transport returns a RoundTripper that checks every request that writes. It takes the activity's context, because
// some libraries send their requests without it.
func Transport(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	check := func(request *http.Request) error { return CheckRequest(ctx, request) }
	return transport{next: next, check: check}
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
