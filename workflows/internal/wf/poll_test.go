package wf_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/workflows/internal/wf"
)

func TestPollUntilReady(t *testing.T) {
	tests := map[string]struct {
		timeout   time.Duration
		wantTime  time.Duration
		wantError string
	}{
		"it ends once nothing is left to wait for": {timeout: 20 * time.Minute, wantTime: 10 * time.Minute},
		"it does not wait without a timeout":       {},
		"it gives up after the timeout": {
			timeout:   5 * time.Minute,
			wantTime:  5 * time.Minute,
			wantError: "gave up after 5m of waiting for the node",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var waitingFor string
			checks := 0

			took, err := inWorkflow(t, func(ctx workflow.Context, elapsed func() time.Duration) error {
				return wf.PollUntilReady(ctx, &waitingFor, func() (wf.PollResult, error) {
					checks++
					if elapsed() >= 10*time.Minute {
						assert.Equal(t, "the node", waitingFor)
						return wf.PollResult{}, nil
					}
					return wf.PollResult{WaitingFor: "the node", Timeout: test.timeout}, nil
				})
			})

			assert.Equal(t, test.wantTime, took.Truncate(time.Minute))
			assert.Less(t, checks, 60, "a wait must not fill the history")
			assert.Empty(t, waitingFor)
			if test.wantError == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantError)
			}
		})
	}
}
