package machine

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// IsResizePlanned reports whether the plan gives the machine another server type.
func (m *Machine) IsResizePlanned() bool {
	return m.changes.ResizeTo != ""
}

// NeedsResize reports whether the observed machine has yet to get the planned type. It is false for a machine that
// someone else has switched off, which Reconcile reports as an error.
func (m *Machine) NeedsResize() bool {
	if !m.IsResizePlanned() || m.observed.Server.Type == m.changes.ResizeTo {
		return false
	}
	return m.observed.State == protocol.ProviderRunning || m.shouldPowerOn()
}

// Resize shuts the observed machine down and changes its type. After a success, Reconcile starts it again. After a
// failure, Resize does so itself, and after a cancel, RestoreAfterInterruption does.
func (m *Machine) Resize(ctx workflow.Context) error {
	formerType := m.observed.Server.Type

	err := m.shutDownAndChangeType(ctx)
	if err == nil {
		m.env.LogEvent(ctx, fmt.Sprintf("resized from %s to %s", formerType, m.changes.ResizeTo))
		return m.observeAfterChange(ctx, nil)
	}

	isRestoredLater := m.hasRecordedPowerState() && ctx.Err() != nil
	if m.env.IsSuperseded() || isRestoredLater {
		return err
	}

	startErr := m.powerOn(wf.Uncancellable(ctx))
	if startErr != nil {
		m.env.Warn(m.status.HetznerName + " may be off, and the next apply starts it: " + failure.Message(startErr))
	}
	return err
}

func (m *Machine) shutDownAndChangeType(ctx workflow.Context) error {
	// Where an interrupted shutdown cannot be undone, a cancel waits for its end.
	shutdownCtx := ctx
	if !m.hasRecordedPowerState() {
		shutdownCtx = wf.Uncancellable(ctx)
	}
	if err := m.shutDown(shutdownCtx, shutdownTimeout); err != nil {
		return err
	}

	*m.env.WaitingFor = "the resize to " + m.changes.ResizeTo
	options := wf.WaitForCancelOptions("resize " + m.status.HetznerName)
	request := protocol.ResizeServerRequest{HetznerServerRef: m.ref(), Type: m.changes.ResizeTo}
	_, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.ResizeServer, request)
	return err
}
