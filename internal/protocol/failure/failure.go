// Package failure classifies the errors of activities, so that a workflow can decide what to do about them.
// The kinds and the details are a stored format.
//
// An activity classifies an error once, with Kind.Errorf or Kind.Wrap. Temporal hands a classified error to the
// workflow at once, and retries any other error itself. The workflow reads it with KindOf, DetailOf and Message.
package failure

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
)

// Kind is the class of a failure. It is stored as the type of a non-retryable Temporal application error.
type Kind string

// The kinds of failures.
const (
	// Permanent means that trying again will not help.
	Permanent Kind = "Refused"
	// Unreachable means that a host or an API gave no usable answer. It may carry a Hint.
	Unreachable Kind = "Unreachable"
	// NotReady means that the other side answers, and is still working on it.
	NotReady Kind = "NotReady"
	// Transient means that the other side has refused or failed in a way that usually passes within a minute, but that
	// may also be final.
	Transient Kind = "Transient"
	// RateLimited means that an API has asked for a pause. It may carry a Hint.
	RateLimited Kind = "RateLimited"
	// SoldOut means that Hetzner has no room for this type of server at the moment.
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

// Hint is the detail of Unreachable and RateLimited failures.
type Hint struct {
	// RetryAfter is the pause that the API has asked for.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// SeenOnHost is true if the activity that failed had found the attempt started before the connection was lost.
	SeenOnHost bool `json:"seen_on_host,omitempty"`
}

// Errorf returns a failure of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), string(k), nil)
}

// Wrap returns a failure of this kind with the message of err. It returns err itself if that is nil or has a kind.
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

// KindOf returns the kind of a failure, or "" for nil and for any other error.
func KindOf(err error) Kind {
	appErr, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || !appErr.NonRetryable() {
		return ""
	}
	return Kind(appErr.Type())
}

// DetailOf returns the value that a failure carries, or the zero value.
func DetailOf[T any](err error) T {
	var detail T
	appErr, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok && appErr.HasDetails() {
		_ = appErr.Details(&detail) // A detail of another type leaves the zero value.
	}
	return detail
}

// Message returns what went wrong, without Temporal's wrapping. err must not be nil.
func Message(err error) string {
	appErr, ok := errors.AsType[*temporal.ApplicationError](err)
	if ok {
		return appErr.Message()
	}
	if temporal.IsCanceledError(err) {
		return "cancelled"
	}
	return err.Error()
}
