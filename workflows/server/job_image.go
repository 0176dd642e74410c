package server

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// snapshotTimeout allows for large disks, which Hetzner says can take an hour.
const snapshotTimeout = 3 * time.Hour

// build makes an image on a temporary server, and deletes that server however it went, also after a cancel.
func (j *job) build(ctx workflow.Context) error {
	m := &j.server.Machine
	if !j.BuildStarted {
		j.forgetMachine()
		m.ProviderID, j.BuildStarted = j.Changes.ReplaceID, true
		if m.ProviderID != 0 {
			m.CloudName = desired.HetznerName(j.server.Cluster, j.server.Name)
		}
	}
	if j.Error == "" && j.ImageID == 0 {
		if err := j.bake(ctx); err != nil {
			j.Error = text.Line(failure.Message(err), 1000)
		}
	}
	if j.dismissed {
		return nil
	}
	if m.CloudName != "" {
		if err := j.deleteMachine(wf.Uncancellable(ctx)); err != nil {
			return failure.Permanent.Errorf("%s may still exist, and the plan of the next image build, apply or destroy has its deletion: %s", m.CloudName, failure.Message(err))
		}
	}
	// The ledger stays, for the end of a failed task's log.
	j.server.Machine, j.server.Removed = protocol.Machine{ProviderState: protocol.ProviderAbsent}, true
	return nil
}

func (j *job) bake(ctx workflow.Context) (err error) {
	if err := j.apply(ctx); err != nil || j.Totals().FailedServers > 0 {
		return err
	}
	if !j.Generalized {
		if _, err := wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("remove the host keys and machine ID"), protocol.GeneralizeImage, j.server.Target()); err != nil {
			return err
		}
		j.Generalized = true
	}
	if err := j.shutDown(ctx, shutdownTimeout); err != nil {
		return err
	}
	order := protocol.SnapshotServerRequest{HetznerServerRef: j.cloudServer(), Image: j.Image}
	for _, entry := range j.server.Entries {
		if entry.State == ledger.Completed {
			order.BakedTasks = append(order.BakedTasks, changeset.BakedTask{Task: entry.Task, Content: entry.Content, Inputs: entry.Inputs})
		}
	}
	wait := j.cloudPatience()
	wait.ReadyTimeout, j.WaitingFor = snapshotTimeout, "the snapshot"
	j.ImageID, err = wf.ExecuteWithRetry(ctx, wait, wf.WaitForCancelOptions("snapshot "+order.Name), protocol.SnapshotServer, order)
	if err == nil {
		j.server.LogServerEvent(fmt.Sprintf("built image %s with ID %d", j.Image, j.ImageID), j.cause(ctx))
	}
	return err
}
