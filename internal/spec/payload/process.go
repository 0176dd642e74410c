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

// process is the parent's end of a child.
type process struct {
	*confine.Process
	// idle ends the process once it has not been used for a while.
	idle *time.Timer
}

// crashError says that a child ended without an answer. at is where it was, if it was tracing.
type crashError struct {
	at    *document.Position
	cause error
}

func (e *crashError) Error() string {
	return fmt.Sprintf("the process that renders templates ended without an answer: %v", e.cause)
}

func startProcess() (*process, error) {
	child, err := confine.Start(childName)
	if err != nil {
		return nil, err
	}
	return &process{Process: child}, nil
}

// ask returns the reply that ends a request. After an error, the process is of no further use.
func (p *process) ask(ctx context.Context, r request) (reply, error) {
	stopWatching := context.AfterFunc(ctx, p.Kill)
	answer, err := p.exchange(r)
	if !stopWatching() {
		return reply{}, ctx.Err()
	}
	return answer, err
}

func (p *process) exchange(r request) (reply, error) {
	if err := p.Requests.Encode(r); err != nil {
		return reply{}, &crashError{cause: err}
	}
	var at *document.Position
	for {
		var answer reply
		if err := p.Replies.Decode(&answer); err != nil {
			if !errors.Is(err, io.EOF) {
				at = nil
			}
			return reply{}, &crashError{at: at, cause: err}
		}
		if answer.At == nil {
			return answer, nil
		}
		at = answer.At
	}
}
