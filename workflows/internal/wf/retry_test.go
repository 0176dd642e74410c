package wf_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// inWorkflow calls wait in a workflow, and returns how much of the workflow's time it took, and its error.
// wait is given a function that returns the time so far.
func inWorkflow(t *testing.T, wait func(workflow.Context, func() time.Duration) error) (time.Duration, error) {
	var took time.Duration
	var waitErr error

	env := wftest.NewEnvironment()
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		began := workflow.Now(ctx)
		elapsed := func() time.Duration { return workflow.Now(ctx).Sub(began) }
		waitErr = wait(ctx, elapsed)
		took = elapsed()
		return nil
	})
	require.NoError(t, env.GetWorkflowError())
	return took, waitErr
}

func TestRetryPolicy(t *testing.T) {
	const timeout = 5 * time.Minute
	tests := map[string]struct {
		// err is what every attempt returns in the first hour. Later attempts succeed.
		err       error
		booting   bool
		wantTime  time.Duration
		wantError string
	}{
		"a permanent failure is final":       {err: failure.Permanent.Errorf("no"), wantError: "no"},
		"an error without a kind is final":   {err: errors.New("odd"), wantError: "odd"},
		"a wrong host key is normally final": {err: failure.WrongHostKey.Errorf("changed"), wantError: "changed"},
		"an outage lasts until the timeout": {
			err:       failure.Unreachable.Errorf("down"),
			wantTime:  timeout,
			wantError: "gave up waiting for the host after 5m: down",
		},
		"a wrong host key is an outage during a boot": {
			err:       failure.WrongHostKey.Errorf("changed"),
			booting:   true,
			wantTime:  timeout,
			wantError: "gave up waiting for the host after 5m: changed",
		},
		"not being ready has a timeout of its own": {
			err:       failure.NotReady.Errorf("booting"),
			wantTime:  wf.ReadyTimeout,
			wantError: "gave up waiting for the host after 30m: booting",
		},
		"a transient failure soon becomes permanent": {
			err:       failure.Transient.Errorf("in use"),
			wantTime:  2 * time.Minute,
			wantError: "in use; that was still so after 1m30s, so run this again later",
		},
		"a rate limit counts against no timeout": {
			err:      failure.Detailed(failure.RateLimited, "slow down", failure.Hint{RetryAfter: 20 * time.Minute}),
			wantTime: time.Hour,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var waitingFor string
			policy := wf.RetryPolicy{Subject: "the host", Timeout: timeout, Booting: test.booting, WaitingFor: &waitingFor}

			took, err := inWorkflow(t, func(ctx workflow.Context, elapsed func() time.Duration) error {
				return policy.Retry(ctx, func() error {
					if elapsed() < time.Hour {
						return test.err
					}
					return nil
				})
			})

			assert.Equal(t, test.wantTime, took.Round(time.Minute))
			assert.Empty(t, waitingFor)
			if test.wantError == "" {
				assert.NoError(t, err)
			} else {
				assert.Equal(t, test.wantError, failure.Message(err))
			}
		})
	}
}

func TestTimeWithoutAWorkerHardlyCountsAgainstARetryTimeout(t *testing.T) {
	policy := wf.RetryPolicy{Timeout: time.Minute, WaitingFor: new(string)}

	_, err := inWorkflow(t, func(ctx workflow.Context, elapsed func() time.Duration) error {
		return policy.Retry(ctx, func() error {
			if elapsed() > 0 {
				return nil
			}
			assert.NoError(t, workflow.Sleep(ctx, 4*time.Hour))
			return failure.Unreachable.Errorf("down")
		})
	})

	assert.NoError(t, err)
}
