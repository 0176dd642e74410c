package server

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	shutdownTimeout = 5 * time.Minute
	// deleteShutdownTimeout is shorter, since the deletion goes ahead either way.
	deleteShutdownTimeout = time.Minute
)

// resize never leaves a server off that it found running, however the change goes.
func (j *job) resize(ctx workflow.Context, seen protocol.ServerObservation) (protocol.ServerObservation, error) {
	m, from := &j.server.Machine, seen.Server.Type
	if seen.State != protocol.ProviderRunning && !m.ShouldPowerOn() {
		return seen, nil
	}
	j.tellAddress()
	if err := j.takeTurn(ctx); err != nil {
		return seen, err
	}
	if err := j.vacate(ctx, false); err != nil {
		return seen, err
	}
	// Orders without Power are from a release in which a cancel saw the shutdown through.
	stopping, undoable := ctx, j.Changes.StatusBefore != ""
	if !undoable {
		stopping = wf.Uncancellable(ctx)
	}
	err := j.shutDown(stopping, shutdownTimeout)
	if err == nil {
		j.WaitingFor = "the resize to " + j.Changes.ResizeTo
		_, err = wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions("resize "+m.CloudName), protocol.ResizeServer, protocol.ResizeServerRequest{HetznerServerRef: j.cloudServer(), Type: j.Changes.ResizeTo})
	}
	switch {
	case err == nil:
		j.server.LogServerEvent(fmt.Sprintf("resized from %s to %s", from, j.Changes.ResizeTo), j.cause(ctx))
		return j.observeChange(ctx, nil)
	case j.dismissed, undoable && ctx.Err() != nil:
	default:
		_, startErr := j.powerOn(wf.Uncancellable(ctx))
		if startErr != nil {
			j.warn(m.CloudName + " may be off, and the next apply starts it: " + failure.Message(startErr))
		}
	}
	return seen, err
}

// shutDown asks the guest, and never pulls the plug. It fails as NotReady if the guest has been asked, and still runs.
func (j *job) shutDown(ctx workflow.Context, limit time.Duration) error {
	m, limit := &j.server.Machine, min(limit, j.Hetzner.RetryTimeout())
	// A machine that someone else has switched off is not Slipway's to start.
	m.StoppedBySlipway = m.StoppedBySlipway || j.Changes.StatusBefore != string(protocol.ProviderOff)
	for began := workflow.Now(ctx); workflow.Now(ctx).Sub(began) < limit; {
		j.WaitingFor = "the server to shut down"
		off, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions("shut down "+m.CloudName), protocol.StopServer, j.cloudServer())
		if off {
			m.ProviderState = protocol.ProviderOff
		}
		if off || err != nil {
			return err
		}
	}
	return failure.NotReady.Errorf("%s has not shut down within %s; should it still do so, the next apply starts it", m.CloudName, text.Duration(limit))
}

func (j *job) powerOn(ctx workflow.Context) (protocol.ServerObservation, error) {
	started, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.Options("start server "+j.server.CloudName), protocol.StartServer, j.cloudServer())
	if err != nil {
		return protocol.ServerObservation{}, err
	}
	return j.observeChange(ctx, started.ActionIDs)
}
