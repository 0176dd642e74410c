package protocol

import (
	"cmp"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// ReadWorkerKey returns the public key to which secrets must be sealed for the workers to open them.
const ReadWorkerKey MainActivity[None, seal.Recipient] = "ReadWorkerKey"

const defaultHetznerRetryTimeout = 5 * time.Minute

// Credentials are the sealed secrets that a desired state needs. They are stored as a blob.
type Credentials struct {
	Cloud HetznerAccess `json:"cloud,omitzero"`
	// Keys and Secrets are indexed by the names that the desired state has for them.
	Keys    map[string]LoginKey    `json:"keys,omitempty"`
	Secrets map[string]seal.Sealed `json:"secrets,omitempty"`
	// Manifests names the blob with the sealed manifests and Helm releases.
	Manifests digest.Digest `json:"delivery,omitempty"`
}

// HetznerAccess is the way into one Hetzner project.
type HetznerAccess struct {
	Endpoint string        `json:"endpoint,omitempty"`
	Token    seal.Sealed   `json:"token,omitempty"`
	Timeout  text.Duration `json:"timeout,omitempty"`
}

// RetryTimeout returns how long to keep trying while the API does not answer. The default is five minutes.
func (a HetznerAccess) RetryTimeout() time.Duration {
	return cmp.Or(time.Duration(a.Timeout), defaultHetznerRetryTimeout)
}

// LoginKey is an SSH key to log in with.
type LoginKey = sshtarget.LoginKey
