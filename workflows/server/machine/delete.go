package machine

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Delete deletes the machine. One that has volumes is shut down first, so that it writes them out, since they
// outlive it.
func (m *Machine) Delete(ctx workflow.Context) error {
	hasVolumes := len(m.status.Volumes) > 0 || m.changes.HasForeignVolumes
	if hasVolumes && m.HasID() {
		err := m.shutDown(ctx, shutdownTimeoutBeforeDelete)
		if failure.KindOf(err) == failure.NotReady {
			m.env.Warn("it did not shut down, so its volumes may need a file system check")
		} else if err != nil {
			return err
		}
	}

	options := wf.WaitForCancelOptions("delete server " + m.status.HetznerName)
	if _, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.DeleteServer, m.ref()); err != nil {
		m.status.ProviderState = protocol.ProviderUnknown
		return err
	}
	m.env.LogEvent(ctx, "deleted "+m.status.HetznerName)
	return nil
}
