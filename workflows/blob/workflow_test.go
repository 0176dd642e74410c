package blob_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

const week = 7 * 24 * time.Hour

func TestHowLongABlobStays(t *testing.T) {
	tests := map[string]struct {
		// checksInUse and failedChecks count the first checks that have that result.
		checksInUse  int
		failedChecks int
		renewAt      time.Duration
		cancelAt     time.Duration
		want         time.Duration
	}{
		"one lease if it is not used":       {want: week},
		"a whole lease after a renewal":     {renewAt: week / 2, want: week/2 + week},
		"for as long as it is in use":       {checksInUse: 2, renewAt: week / 2, want: week/2 + 3*week},
		"another lease if the check fails":  {failedChecks: 1, want: 2 * week},
		"its lease even if it is cancelled": {cancelAt: time.Hour, want: week},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			start := env.Now()
			checks := 0
			wftest.Stub(env, protocol.IsBlobInUse, func(protocol.BlobRef) (bool, error) {
				checks++
				if checks <= test.failedChecks {
					return false, failure.Permanent.Errorf("the state cannot be read")
				}
				return checks <= test.checksInUse, nil
			})
			if test.renewAt > 0 {
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(protocol.KeepBlobSignal, nil) }, test.renewAt)
			}
			if test.cancelAt > 0 {
				env.RegisterDelayedCallback(env.CancelWorkflow, test.cancelAt)
			}
			env.ExecuteWorkflow(protocol.BlobWorkflow, protocol.BlobChunk{})

			require.NoError(t, env.GetWorkflowError())
			assert.Equal(t, test.want, env.Now().Sub(start).Round(time.Hour))
		})
	}
}

func TestABlobThatIsStoredAgainDuringTheCheckStays(t *testing.T) {
	env := wftest.NewEnvironment()
	checks := 0
	wftest.Stub(env, protocol.IsBlobInUse, func(protocol.BlobRef) (bool, error) {
		checks++
		if checks == 1 {
			env.SignalWorkflow(protocol.KeepBlobSignal, nil)
		}
		return false, nil
	})
	env.ExecuteWorkflow(protocol.BlobWorkflow, protocol.BlobChunk{})

	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, 2, checks)
}

func TestABlobWithALongHistoryContinuesAsNewWithItsData(t *testing.T) {
	env := wftest.NewEnvironment()
	env.SetCurrentHistoryLength(201)
	chunk := protocol.BlobChunk{ChunkCount: 1, Data: []byte("data")}
	env.ExecuteWorkflow(protocol.BlobWorkflow, chunk)

	assert.Equal(t, chunk, wftest.ContinuedAsNew[protocol.BlobChunk](t, env))
}
