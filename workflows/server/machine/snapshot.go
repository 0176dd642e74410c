package machine

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// snapshotTimeout allows for large disks, whose snapshots Hetzner says can take an hour.
const snapshotTimeout = 3 * time.Hour

// HasSnapshot reports whether the job has taken its snapshot.
func (m *Machine) HasSnapshot() bool {
	return m.progress.ImageID != 0
}

// Snapshot shuts the machine down and saves its disk as the named image, which records the tasks installed in it.
func (m *Machine) Snapshot(ctx workflow.Context, image string, installed []changeset.BakedTask) error {
	if err := m.shutDown(ctx, shutdownTimeout); err != nil {
		return err
	}

	request := protocol.SnapshotServerRequest{
		HetznerServerRef: m.ref(),
		Image:            image,
		BakedTasks:       installed,
	}
	options := wf.WaitForCancelOptions("snapshot " + request.Name)
	retry := m.api.retry
	retry.ReadyTimeout = snapshotTimeout

	*m.env.WaitingFor = "the snapshot"
	imageID, err := wf.ExecuteWithRetry(ctx, retry, options, protocol.SnapshotServer, request)
	if err != nil {
		return err
	}
	m.progress.ImageID = imageID
	m.env.LogEvent(ctx, fmt.Sprintf("built image %s with ID %d", image, imageID))
	return nil
}
