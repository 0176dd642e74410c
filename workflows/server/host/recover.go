package host

import (
	"cmp"
	"path"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// ReadMarkers reads what the host records about its tasks, for a recovery. If the server has been renamed and its
// folder has no claim, it tries the folder of the former name.
func (h *Host) ReadMarkers(ctx workflow.Context) (ledger.HostMarkers, error) {
	if err := h.AwaitGateways(ctx); err != nil {
		return ledger.HostMarkers{}, err
	}

	markers, err := h.readMarkersIn(ctx, cmp.Or(h.status.Dir, h.wantedDir))
	formerName := h.env.Host.RenamedFrom
	if err != nil || markers.Claimed || formerName == "" {
		return markers, err
	}

	formerDir := path.Join(path.Dir(h.wantedDir), formerName)
	markers, err = h.readMarkersIn(ctx, formerDir)
	if markers.Claimed {
		// The next connection moves the files from here to the wanted folder.
		h.status.Dir = formerDir
	}
	return markers, err
}

func (h *Host) readMarkersIn(ctx workflow.Context, dir string) (ledger.HostMarkers, error) {
	query := protocol.MarkerQuery{Target: h.target(), HashKey: h.env.Run.HashKey}
	query.Dir = dir
	options := wf.Options("read the markers on " + h.env.Server)
	return wf.ExecuteWithRetry(ctx, h.RetryPolicy(), options, protocol.ReadMarkers, query)
}

// AssumeTeamKeys records that a recovered host has the authorized keys that the spec lists, so that they are removed
// if they leave the spec before the next apply.
func (h *Host) AssumeTeamKeys() {
	if h.env.Host.SSH.AuthorizedKeys != "" {
		h.status.HasTeamKeys = true
	}
}
