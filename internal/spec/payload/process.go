package payload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/base/document"
)

// process is the parent's handle on a child.
type process struct {
	*confine.Process
	// idleTimer stops the child once it has been unused for a while.
	idleTimer *time.Timer
}

// crashError says that a child has exited without a response.
type crashError struct {
	// position is that of the action that was running. It is nil unless the request had Trace.
	position *document.Position
	cause    error
}

func (e *crashError) Error() string {
	return fmt.Sprintf("the process that renders templates ended without an answer: %v", e.cause)
}

func startProcess() (*process, error) {
	started, err := confine.Start(childName)
	if err != nil {
		return nil, err
	}
	return &process{Process: started}, nil
}

// call returns the last response to a request. If ctx ends, it kills the child. After any error the child is unusable.
func (p *process) call(ctx context.Context, req request) (response, error) {
	stopWatching := context.AfterFunc(ctx, p.Kill)
	resp, err := p.roundTrip(req)
	wasKilled := !stopWatching()
	if wasKilled {
		return response{}, ctx.Err()
	}
	return resp, err
}

func (p *process) roundTrip(req request) (response, error) {
	if err := p.Requests.Encode(req); err != nil {
		return response{}, &crashError{cause: err}
	}

	var position *document.Position
	for {
		var resp response
		err := p.Replies.Decode(&resp)
		switch {
		case errors.Is(err, io.EOF):
			return response{}, &crashError{position: position, cause: err}
		case err != nil:
			// The child has exited in the middle of a message, and so not inside an action.
			return response{}, &crashError{cause: err}
		case resp.Position == nil:
			return resp, nil
		}
		position = resp.Position
	}
}
