package kubeclient

import (
	"context"
	"io"
	"net/http"

	"github.com/slipway/slipway/internal/base/fence"
)

// noRetryTransport fences every write, and hides the cause of a broken connection from client-go. If client-go
// recognized the cause, it would retry for ten seconds before the caller learned of the failure.
type noRetryTransport struct {
	next http.RoundTripper
}

func (t noRetryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := fence.CheckRequest(ctx, request); err != nil {
		return nil, transportError{cause: err}
	}

	response, err := t.next.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	if ctx.Err() != nil {
		return nil, transportError{cause: ctx.Err()}
	}
	return nil, transportError{cause: err}
}

// WrappedRoundTripper lets Client.Close find the connections.
func (t noRetryTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// transportError is the error of a request that got no response. It has no Unwrap method, so that its cause is hidden.
type transportError struct {
	cause error
}

func (transportError) Error() string { return "no answer" }

// WithContext returns a transport whose requests are cancelled when ctx ends. It is for libraries, such as Helm, that
// send their requests without a context.
func WithContext(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return contextTransport{ctx: ctx, next: next}
}

type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}

	requestCtx, cancel := context.WithCancel(request.Context())
	stopWatching := context.AfterFunc(t.ctx, cancel)
	release := func() {
		stopWatching()
		cancel()
	}

	response, err := t.next.RoundTrip(request.WithContext(requestCtx))
	if err != nil {
		release()
		return nil, err
	}
	// The request's context must live until the body has been read.
	response.Body = releasingBody{ReadCloser: response.Body, release: release}
	return response, nil
}

// releasingBody calls release when it is closed.
type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
