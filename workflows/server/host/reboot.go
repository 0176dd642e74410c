package host

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// RecordBootID stores the host's present boot ID, by whose change Reboot knows that the reboot has happened.
func (h *Host) RecordBootID(ctx workflow.Context) error {
	if h.progress.BootIDBefore != "" {
		return nil
	}

	bootID, err := h.rebootIfBootIDIs(ctx, "")
	if err != nil {
		return err
	}
	h.progress.BootIDBefore = bootID
	return nil
}

// NeedsReboot reports whether the job has yet to see the host come back from its reboot.
func (h *Host) NeedsReboot() bool {
	return h.progress.BootIDAfter == ""
}

// BootIDAfterReboot returns the boot ID that the host got from this job's reboot. It is empty if there was none.
func (h *Host) BootIDAfterReboot() string {
	return h.progress.BootIDAfter
}

// Reboot reboots the host, and waits until it answers with a new boot ID and has its private address.
// RecordBootID must come first.
func (h *Host) Reboot(ctx workflow.Context) error {
	err := wf.PollUntilReady(ctx, h.env.WaitingFor, func() (wf.PollResult, error) {
		bootID, err := h.rebootIfBootIDIs(ctx, h.progress.BootIDBefore)
		if err != nil {
			return wf.PollResult{}, err
		}
		if bootID == h.progress.BootIDBefore {
			return wf.PollResult{WaitingFor: "the reboot", Timeout: h.connectTimeout()}, nil
		}
		h.progress.BootIDAfter = bootID
		return wf.PollResult{}, nil
	})
	if err != nil {
		return err
	}
	h.env.LogEvent(ctx, "rebooted")
	return nil
}

// rebootIfBootIDIs returns the host's boot ID, and starts a reboot if that is the given one. An empty ID never matches.
func (h *Host) rebootIfBootIDIs(ctx workflow.Context, bootID string) (string, error) {
	options := wf.Options("ask " + h.env.Server + " for its boot ID")
	request := protocol.RebootRequest{Target: h.target(), BootID: bootID, RequiredIP: h.requiredIP()}

	var current string
	err := h.AddressRetryPolicy().Retry(ctx, func() error {
		var err error
		current, err = wf.Execute(ctx, options, protocol.RebootHost, request)

		// A host refuses logins while it goes down or comes up, so during a reboot a refusal is worth a retry.
		if bootID != "" && failure.KindOf(err) == failure.Permanent {
			return failure.Unreachable.Errorf("%s", failure.Message(err))
		}
		return err
	})
	return current, err
}
