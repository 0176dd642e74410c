package credentials

import (
	"errors"
	"fmt"
)

// ErrNotVisible means that credentials which may belong to another project do not see the resource.
var ErrNotVisible = errors.New("the newest credentials do not see it")

type deniedError struct{ error }

// Denied returns the error for a key or a token that is missing, or that the provider does not accept.
// It makes Resolver.Do try other credentials.
func Denied(format string, args ...any) error { return deniedError{fmt.Errorf(format, args...)} }

func isDenied(err error) bool {
	_, denied := errors.AsType[deniedError](err)
	return denied
}

type unsupportedError struct{ error }

// Unsupported returns the error for something that the spec asks for and the provider cannot do, with any credentials
// and at any time. A plan that meets it is refused.
func Unsupported(format string, args ...any) error {
	return unsupportedError{fmt.Errorf(format, args...)}
}

func isUnsupported(err error) bool {
	_, unsupported := errors.AsType[unsupportedError](err)
	return unsupported
}
