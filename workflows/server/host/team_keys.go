package host

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// SyncTeamKeys makes Slipway's block in the login user's authorized_keys hold the keys that the spec lists, or
// removes the block if it lists none. Only an apply does so.
func (h *Host) SyncTeamKeys(ctx workflow.Context) error {
	keySet := h.env.Host.SSH.AuthorizedKeys
	needsSync := keySet != "" || h.status.HasTeamKeys
	if !h.env.IsApply() || !needsSync {
		return nil
	}

	request := protocol.TeamKeysRequest{
		Target:  h.target(),
		Cluster: h.env.Cluster,
		Desired: h.env.Run.Desired,
		KeySet:  keySet,
	}
	options := wf.Options("sync authorized_keys on " + h.env.Server)

	// The flag is set first, because the block may be written even if the activity fails.
	h.status.HasTeamKeys = true
	changed, err := wf.ExecuteWithRetry(ctx, h.RetryPolicy(), options, protocol.SyncTeamKeys, request)
	if err != nil {
		return err
	}
	if changed {
		h.env.LogEvent(ctx, "updated authorized_keys of "+request.Target.User)
	}
	h.status.HasTeamKeys = keySet != ""
	return nil
}
