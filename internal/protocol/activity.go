package protocol

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
)

// Activity is an activity's name, typed by its input and result. Workflows and activities
// share only these, and the compiler checks that they agree.
type Activity[In, Out any] string

// None is the input or result of an activity that has none.
type None struct{}

// Kind classifies an activity's failure, so that the workflow can decide what to do about it.
type Kind string

// The kinds of failures. Temporal retries none of them by itself.
const (
	// Refused will not get better by trying again.
	Refused Kind = "Refused"
	// Unreachable means that a host or the provider gave no usable answer.
	Unreachable Kind = "Unreachable"
	// NotReady means that the other side is still working on it.
	NotReady    Kind = "NotReady"
	RateLimited Kind = "RateLimited"
	// SoldOut means that Hetzner has no room for this type of server just now.
	SoldOut Kind = "SoldOut"
	// WrongHostKey means that the host presented a key that is not trusted.
	WrongHostKey Kind = "WrongHostKey"
	// ScriptFailed carries a ledger.Outcome. It is an error so that Temporal Web shows it as one.
	ScriptFailed Kind = "ScriptFailed"
)

// Errorf returns a failure of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), string(k), nil)
}

// Wrap returns err as a failure of this kind, unless it is nil or has a kind already.
func (k Kind) Wrap(err error) error {
	if err == nil || KindOf(err) != "" {
		return err
	}
	return k.Errorf("%v", err)
}

// Detailed returns a failure that carries a value to the workflow.
func Detailed[T any](kind Kind, message string, detail T) error {
	return temporal.NewNonRetryableApplicationError(message, string(kind), nil, detail)
}

// DetailOf returns the value that a failure carries, or the zero value.
func DetailOf[T any](err error) (detail T) {
	var failure *temporal.ApplicationError
	if errors.As(err, &failure) && failure.HasDetails() {
		_ = failure.Details(&detail) // A detail of another type leaves the zero value.
	}
	return detail
}

// Hint is the detail of Unreachable and RateLimited failures.
type Hint struct {
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// SeenOnHost is true if the attempt was known to have started before contact was lost.
	SeenOnHost bool `json:"seen_on_host,omitempty"`
}

// KindOf returns a failure's kind, or "" for any other error.
func KindOf(err error) Kind {
	var failure *temporal.ApplicationError
	if errors.As(err, &failure) && failure.NonRetryable() {
		return Kind(failure.Type())
	}
	return ""
}

// Message returns what went wrong, without Temporal's wrapping.
func Message(err error) string {
	var failure *temporal.ApplicationError
	if errors.As(err, &failure) {
		return failure.Message()
	}
	if temporal.IsCanceledError(err) {
		return "cancelled"
	}
	return err.Error()
}
