// Package failure classifies the errors of activities, so that a workflow can decide what to do about them.
// The kinds and the details are a stored format.
package failure

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
)

// Kind classifies an activity's failure, so that the workflow can decide what to do about it.
type Kind string

// The kinds of failures. Temporal retries none of them by itself.
const (
	// Permanent will not get better by trying again.
	Permanent Kind = "Refused"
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
	// Superseded means that a run has changed the cluster since a sync observed it.
	Superseded Kind = "Superseded"
	// RunEnded means that a command came after its run had ended.
	RunEnded Kind = "RunEnded"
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
	var appErr *temporal.ApplicationError
	if errors.As(err, &appErr) && appErr.HasDetails() {
		_ = appErr.Details(&detail) // A detail of another type leaves the zero value.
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
	var appErr *temporal.ApplicationError
	if errors.As(err, &appErr) && appErr.NonRetryable() {
		return Kind(appErr.Type())
	}
	return ""
}

// Message returns what went wrong, without Temporal's wrapping.
func Message(err error) string {
	var appErr *temporal.ApplicationError
	if errors.As(err, &appErr) {
		return appErr.Message()
	}
	if temporal.IsCanceledError(err) {
		return "cancelled"
	}
	return err.Error()
}
