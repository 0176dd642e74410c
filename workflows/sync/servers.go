package sync

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// serversPerBatch is how many servers one activity probes.
const serversPerBatch = 200

// serverCheck logs in to the servers, and probes their tasks.
type serverCheck struct {
	*syncer
	// hetzner has observed the servers' states at Hetzner by the time that probe runs.
	hetzner *hetznerCheck
}

func (c *serverCheck) probe(ctx workflow.Context) error {
	count := c.scope.ServerCount
	for from := 0; from < count; from += serversPerBatch {
		batch := protocol.SyncBatch{
			Basis:          c.scope.Basis,
			Options:        c.request.Options,
			From:           from,
			To:             min(from+serversPerBatch, count),
			ProviderStates: c.hetzner.observed.Servers,
		}
		options := wf.Options(fmt.Sprintf("probe servers %d to %d of %d", from+1, batch.To, count))
		options.StartToCloseTimeout = protocol.SyncTimeout

		result, err := wf.Execute(ctx, options, protocol.SyncServers, batch)
		if err != nil {
			return err
		}
		c.report.Merge(result.Report)
		c.addCleared(result.Cleared)
	}
	return nil
}
