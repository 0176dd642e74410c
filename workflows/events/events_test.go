package events_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

func TestEverySinkGetsTheBatchWhateverTheOthersDo(t *testing.T) {
	outage := errors.New("connection refused")

	tests := map[string]struct {
		// errors are those of the first attempts at the sink "flaky".
		errors        []error
		wantDelivered []string
		wantFailure   bool
	}{
		"all are up":           {wantDelivered: []string{"flaky", "steady"}},
		"one is down at first": {errors: []error{outage, outage}, wantDelivered: []string{"flaky", "steady"}},
		"one fails for good": {
			errors:        []error{failure.Permanent.Errorf("its secret is lost")},
			wantDelivered: []string{"steady"},
			wantFailure:   true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			wftest.Stub(env, protocol.ListSinks, func(protocol.EventBatch) ([]string, error) {
				return []string{"flaky", "steady"}, nil
			})

			var mutex sync.Mutex
			var delivered []string
			pending := test.errors
			wftest.Stub(env, protocol.SendEvents, func(request protocol.SendEventsRequest) (protocol.None, error) {
				mutex.Lock()
				defer mutex.Unlock()
				if request.Sink == "flaky" && len(pending) > 0 {
					err := pending[0]
					pending = pending[1:]
					return protocol.None{}, err
				}
				delivered = append(delivered, request.Sink)
				return protocol.None{}, nil
			})
			env.ExecuteWorkflow(protocol.EventsWorkflow, protocol.EventBatch{Events: []protocol.Event{{ID: "1"}}})

			assert.ElementsMatch(t, test.wantDelivered, delivered)
			assert.Equal(t, test.wantFailure, env.GetWorkflowError() != nil)
		})
	}
}

// emit calls Emit in a workflow that has been cancelled, and returns the inputs of the workflows that it has started.
func emit(t *testing.T, now time.Time, batch protocol.EventBatch) []protocol.EventBatch {
	env := wftest.NewEnvironment()
	env.SetStartTime(now)
	wftest.Stub(env, protocol.ListSinks, func(protocol.EventBatch) ([]string, error) { return nil, nil })

	var started []protocol.EventBatch
	env.SetOnChildWorkflowStartedListener(func(_ *workflow.Info, _ workflow.Context, input converter.EncodedValues) {
		var received protocol.EventBatch
		require.NoError(t, input.Get(&received))
		started = append(started, received)
	})
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		ctx, cancel := workflow.WithCancel(ctx)
		cancel()
		events.Emit(ctx, batch)
		return nil
	})

	require.NoError(t, env.GetWorkflowError())
	return started
}

func TestEmitFillsInOnlyWhatIsMissing(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	earlier := now.Add(-time.Hour)
	started := emit(t, now, protocol.EventBatch{
		Cluster: "shop",
		Events: []protocol.Event{
			{Kind: "run"},
			{Kind: "run"},
			{Kind: "task", ID: "given", Time: earlier.In(time.FixedZone("east", 3600))},
		},
	})

	require.Len(t, started, 1)
	emitted := started[0].Events
	assert.Equal(t, "shop", emitted[0].Cluster)
	assert.Equal(t, now, emitted[0].Time)
	assert.NotEmpty(t, emitted[0].ID)
	assert.NotEqual(t, emitted[0].ID, emitted[1].ID)
	assert.Equal(t, protocol.Event{ID: "given", Time: earlier, Cluster: "shop", Kind: "task"}, emitted[2])
}

func TestEmitStartsNothingForAnEmptyBatch(t *testing.T) {
	assert.Empty(t, emit(t, time.Unix(1, 0), protocol.EventBatch{Cluster: "shop"}))
}
