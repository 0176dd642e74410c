package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// ReadWorkerKey returns the public key to which secrets must be sealed for the workers to open them.
const ReadWorkerKey MainActivity[None, seal.Recipient] = "ReadWorkerKey"

// Credentials are the sealed secrets that a desired state needs. They are stored as a blob.
type Credentials struct {
	Hetzner hetzneraccess.Access `json:"cloud,omitzero"`
	// Keys and Secrets are indexed by the names that the desired state has for them.
	Keys    map[string]sshtarget.LoginKey `json:"keys,omitempty"`
	Secrets map[string]seal.Sealed        `json:"secrets,omitempty"`
	// SSHConfigs has what the operator's SSH configuration says about the logins, unless that is the default. It is not
	// in the desired state, which is the same on every machine. ServerLoginID and BastionLoginID return its keys.
	SSHConfigs map[string]sshtarget.Config `json:"ssh_configs,omitempty"`
	// Manifests names the blob with the sealed manifests and Helm releases.
	Manifests digest.Digest `json:"delivery,omitempty"`
}
