package machine

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	shutdownTimeout = 5 * time.Minute
	// shutdownTimeoutBeforeDelete is shorter, since the deletion goes ahead either way.
	shutdownTimeoutBeforeDelete = time.Minute

	maxStarts = 3
	// startPause is multiplied by the number of starts that have failed.
	startPause = 2 * time.Second
)

// ensureRunning starts the observed machine if Slipway left it off, and fails if it does not run then.
func (m *Machine) ensureRunning(ctx workflow.Context) error {
	isOff := m.observed.State == protocol.ProviderOff && m.observed.ActionError == ""
	if isOff && m.shouldPowerOn() {
		if err := m.powerOn(ctx); err != nil {
			return err
		}
	}

	if m.observed.ActionError != "" {
		return failure.Permanent.Errorf("Hetzner could not bring up %s: %s; apply again to retry",
			m.status.HetznerName, m.observed.ActionError)
	}
	if m.observed.State != protocol.ProviderRunning {
		return failure.Permanent.Errorf("%s is %s at Hetzner; start it and apply again, or use --exclude %s",
			m.status.HetznerName, m.observed.State, m.env.Server)
	}
	m.status.StoppedBySlipway = false
	return nil
}

// powerOn starts the machine and observes it. Hetzner's start sometimes fails and works the next time. If the last try
// fails too, the observation says why.
func (m *Machine) powerOn(ctx workflow.Context) error {
	options := wf.Options("start server " + m.status.HetznerName)
	for try := 1; ; try++ {
		started, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.StartServer, m.ref())
		if err != nil {
			return err
		}
		if err := m.observeAfterChange(ctx, started.ActionIDs); err != nil {
			return err
		}

		if m.observed.State == protocol.ProviderRunning {
			m.tolerateFailedActions(ctx)
			return nil
		}
		if m.observed.State != protocol.ProviderOff || try == maxStarts || !wf.HasChange(ctx, "retry-start") {
			return nil
		}

		m.tolerateFailedActions(ctx)
		if err := wf.Sleep(ctx, time.Duration(try)*startPause, "wait to start the server again"); err != nil {
			return err
		}
	}
}

// shutDown asks the operating system to shut down, and never cuts the power. It fails as NotReady if the machine
// still runs after the timeout.
func (m *Machine) shutDown(ctx workflow.Context, timeout time.Duration) error {
	timeout = min(timeout, m.api.retry.Timeout)

	// Slipway must not later start a machine that someone else had switched off.
	if !m.wasOffBeforeRun() {
		m.status.StoppedBySlipway = true
	}

	// Each call waits a while for the machine to go off, so the loop needs no timer.
	options := wf.WaitForCancelOptions("shut down " + m.status.HetznerName)
	began := workflow.Now(ctx)
	for workflow.Now(ctx).Sub(began) < timeout {
		*m.env.WaitingFor = "the server to shut down"
		isOff, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.StopServer, m.ref())
		if err != nil {
			return err
		}
		if isOff {
			m.status.ProviderState = protocol.ProviderOff
			return nil
		}
	}
	return failure.NotReady.Errorf("%s has not shut down within %s; should it still do so, the next apply starts it",
		m.status.HetznerName, text.Duration(timeout))
}

func (m *Machine) wasOffBeforeRun() bool {
	return m.changes.StatusBefore == string(protocol.ProviderOff)
}
