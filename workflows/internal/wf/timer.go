package wf

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// maxTimerSummary is the length to which a summary is cut if it quotes a name or a reason.
const maxTimerSummary = 150

// NewTimer starts a timer that Temporal Web shows with the summary.
func NewTimer(ctx workflow.Context, duration time.Duration, summary string) workflow.Future {
	return workflow.NewTimerWithOptions(ctx, duration, workflow.TimerOptions{Summary: summary})
}

// Sleep is workflow.Sleep with a summary for Temporal Web. It returns an error only if ctx is cancelled.
func Sleep(ctx workflow.Context, duration time.Duration, summary string) error {
	return NewTimer(ctx, duration, summary).Get(ctx, nil)
}
