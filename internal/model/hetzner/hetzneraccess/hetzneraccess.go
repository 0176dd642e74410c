// Package hetzneraccess says how to reach a Hetzner project, and on behalf of which cluster.
package hetzneraccess

import (
	"cmp"
	"time"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/ownership"
)

const defaultRetryTimeout = 5 * time.Minute

// Access is the address of Hetzner's API, and the token of one project.
type Access struct {
	Endpoint string        `json:"endpoint,omitempty"`
	Token    seal.Sealed   `json:"token,omitempty"`
	Timeout  text.Duration `json:"timeout,omitempty"`
}

// RetryTimeout returns how long to keep trying while the API does not answer. The default is five minutes.
func (a Access) RetryTimeout() time.Duration {
	return cmp.Or(time.Duration(a.Timeout), defaultRetryTimeout)
}

// Account is the access to a project, and the cluster that owns resources there.
type Account struct {
	Access Access          `json:"cloud"`
	Owner  ownership.Owner `json:"owner"`
}
