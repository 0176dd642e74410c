// Package exit defines Slipway's exit statuses, and the errors with which a command chooses one.
// Any other error makes a command exit with Failed.
package exit

import "fmt"

// The exit statuses.
const (
	OK = 0
	// Failed means that the command failed, or was only partly done.
	Failed = 1
	// BadUsage means that the command line or the spec is invalid.
	BadUsage = 2
	// Changes means that a command with --exit-code has found changes or drift.
	Changes = 3
)

// UsageError is a mistake in what was asked for, found before anything was done. It has no Unwrap method, so that its
// cause cannot change the exit status or the message.
type UsageError struct{ cause error }

func (e UsageError) Error() string { return e.cause.Error() }

// Usage returns err as a UsageError.
func Usage(err error) error { return UsageError{cause: err} }

// Usagef returns a UsageError with a formatted message.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// StatusError ends a command that has already printed all there is to say.
type StatusError struct{ Status int }

func (e StatusError) Error() string { return fmt.Sprintf("exit status %d", e.Status) }

// With returns an error that makes the command exit with a status, and print nothing more.
func With(status int) error { return StatusError{Status: status} }
