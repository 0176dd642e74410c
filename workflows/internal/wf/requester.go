package wf

import (
	"cmp"

	"github.com/slipway/slipway/internal/base/text"
)

const maxRequesterLength = 100

// Requester returns the name to record for whoever sent a request or a command. A client may have given none.
func Requester(name string) string {
	return text.Line(cmp.Or(name, "a Temporal client"), maxRequesterLength)
}
