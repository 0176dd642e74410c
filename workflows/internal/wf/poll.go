package wf

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	firstPollInterval = 250 * time.Millisecond
	// maxCountedCheck is the most that one check adds to the time waited. A check that took longer had no worker for
	// part of that time, and Slipway's own downtime says nothing about what is being waited for.
	maxCountedCheck = time.Minute
)

// PollResult is the outcome of one check in PollUntilReady. The zero value means that the wait is over.
type PollResult struct {
	// WaitingFor completes the sentence "waiting for ...". It is empty once there is nothing left to wait for.
	WaitingFor string
	// Timeout is how long the whole wait may take. With zero, the wait ends at once and without an error.
	Timeout time.Duration
}

// PollUntilReady repeats check, at growing intervals, until it fails or reports nothing left to wait for.
// It returns a permanent failure once the result's timeout has passed. Meanwhile it keeps the reason for the wait in
// *waitingFor, from where the status query shows it.
func PollUntilReady(ctx workflow.Context, waitingFor *string, check func() (PollResult, error)) error {
	defer func() { *waitingFor = "" }()

	var waited time.Duration
	interval := firstPollInterval
	for {
		began := workflow.Now(ctx)
		result, err := check()
		if err != nil {
			return err
		}
		if result.WaitingFor == "" || result.Timeout == 0 {
			return nil
		}

		waited += min(workflow.Now(ctx).Sub(began), maxCountedCheck)
		if waited >= result.Timeout {
			timeout := text.Duration(result.Timeout)
			return failure.Permanent.Errorf("gave up after %s of waiting for %s", timeout, result.WaitingFor)
		}

		*waitingFor = text.Line(result.WaitingFor, ledger.MaxReason)
		if err := Sleep(ctx, interval, text.Line("wait for "+result.WaitingFor, maxTimerSummary)); err != nil {
			return err
		}
		waited += interval

		// A long timeout allows long intervals, so that no wait adds more than some fifty checks to the history.
		maxInterval := max(3*time.Second, result.Timeout/40)
		interval = min(2*interval, maxInterval)
	}
}
