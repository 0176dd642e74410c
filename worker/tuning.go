package worker

import (
	"context"
	"time"

	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/ssh"
)

const (
	// maxActivities is this high because an activity mostly waits for a script, and every server of the largest
	// cluster may run several.
	maxActivities = 50_000
	maxPollers    = 8
)

func baseOptions() sdk.Options {
	return sdk.Options{
		MaxConcurrentActivityExecutionSize: maxActivities,
		MaxConcurrentActivityTaskPollers:   maxPollers,
		MaxConcurrentWorkflowTaskPollers:   maxPollers,
		MaxHeartbeatThrottleInterval:       6 * time.Second,
		WorkerStopTimeout:                  3 * time.Second,
		// The default of one second is too short on a machine that is also busy with other things.
		DeadlockDetectionTimeout: 8 * time.Second,
	}
}

// scheduleOptions are for the schedule queue, which has little traffic.
func scheduleOptions() sdk.Options {
	options := baseOptions()
	options.MaxConcurrentWorkflowTaskPollers = 2
	options.MaxConcurrentActivityTaskPollers = 2
	return options
}

// autoscalingOptions are for a process that serves many queues, of which most are idle. A fixed number of pollers for
// each would reach Temporal's limit on the polls of a namespace.
func autoscalingOptions() sdk.Options {
	options := baseOptions()
	options.MaxConcurrentActivityTaskPollers = 0 // The SDK refuses this option beside a poller behavior.
	options.ActivityTaskPollerBehavior = sdk.NewPollerBehaviorAutoscaling(sdk.PollerBehaviorAutoscalingOptions{
		InitialNumberOfPollers: 2,
		MaximumNumberOfPollers: maxPollers,
	})
	return options
}

// limitedTuner stops a worker from polling for activities while the limiter of task batches is full.
//
// An activity that waits in Temporal's queue costs nothing, and another worker may take it. One that waited inside this
// worker would heartbeat, and hundreds of heartbeats leave the database no time for anything else.
type limitedTuner struct {
	sdk.WorkerTuner
	limiter ssh.BatchLimiter
}

func newLimitedTuner(limiter ssh.BatchLimiter) (limitedTuner, error) {
	fixed, err := sdk.NewFixedSizeTuner(sdk.FixedSizeTunerOptions{NumActivitySlots: maxActivities})
	return limitedTuner{WorkerTuner: fixed, limiter: limiter}, err
}

func (t limitedTuner) GetActivityTaskSlotSupplier() sdk.SlotSupplier {
	return limitedSlotSupplier{SlotSupplier: t.WorkerTuner.GetActivityTaskSlotSupplier(), limiter: t.limiter}
}

type limitedSlotSupplier struct {
	sdk.SlotSupplier
	limiter ssh.BatchLimiter
}

func (s limitedSlotSupplier) ReserveSlot(ctx context.Context, info sdk.SlotReservationInfo) (*sdk.SlotPermit, error) {
	if err := s.limiter.WaitForCapacity(ctx); err != nil {
		return nil, err
	}
	return s.SlotSupplier.ReserveSlot(ctx, info)
}
