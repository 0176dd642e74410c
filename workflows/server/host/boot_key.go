package host

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// A new Hetzner server boots with a host key that Slipway has generated and sent in its user data. So even the first
// connection is verified. User data does not stay secret, so that first connection has the host generate a key of its
// own.

// BootKey returns the host key for a machine that is about to be created, or nil if none has been generated.
func (h *Host) BootKey() *protocol.BootKey {
	return h.status.BootKey
}

// GenerateBootKey generates and stores the host key for a machine that is about to be created.
func (h *Host) GenerateBootKey(ctx workflow.Context) error {
	key, err := wf.Execute(ctx, wf.Options("generate a temporary host key"), protocol.GenerateBootKey, protocol.None{})
	if err != nil {
		return err
	}
	h.status.BootKey = &key
	return nil
}

// replaceBootKey has a new machine exchange its boot key for a key that has never left it. The new key is pinned
// before the host uses it, so that no crash can leave the host with a key that Slipway does not know.
func (h *Host) replaceBootKey(ctx workflow.Context) error {
	if h.status.BootKey == nil {
		return nil
	}

	target := h.target()
	target.Trust = hostkey.Trust{Source: "given to cloud-init", Keys: []hostkey.Key{h.status.BootKey.Public}}
	if h.status.HostKey == "" {
		*h.env.WaitingFor = "SSH and cloud-init"
		options := wf.Options("wait for cloud-init and generate a host key on " + h.env.Server)
		key, err := wf.ExecuteWithRetry(ctx, h.RetryPolicy(), options, protocol.GenerateHostKey, target)
		if err != nil {
			return err
		}
		h.status.HostKey = key
	}

	// An earlier try may have activated the new key already, so both are trusted.
	target.Trust.Keys = append(target.Trust.Keys, h.status.HostKey)
	options := wf.Options("replace the temporary host key on " + h.env.Server)
	_, err := wf.ExecuteWithRetry(ctx, h.RetryPolicy(), options, protocol.ActivateHostKey, target)
	return err
}
