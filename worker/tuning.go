package worker

import (
	"context"
	"time"

	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/ssh"
)

// An activity mostly waits for a script, and every server of the largest cluster may have several.
const mostActivities = 50_000

func tuning() sdk.Options {
	return sdk.Options{
		MaxConcurrentActivityExecutionSize: mostActivities,
		MaxConcurrentActivityTaskPollers:   8,
		MaxConcurrentWorkflowTaskPollers:   8,
		MaxHeartbeatThrottleInterval:       6 * time.Second,
		WorkerStopTimeout:                  3 * time.Second,
		// The default of one second is too short on a machine that is also busy with other things.
		DeadlockDetectionTimeout: 8 * time.Second,
	}
}

// changesTuning takes no work while every seat is taken. In Temporal's queue, work waits at no cost, and another
// worker may take it. Here it would heartbeat, and hundreds of those leave the database time for nothing else.
func changesTuning(seats ssh.BatchLimiter) (sdk.Options, error) {
	options := tuning()
	fixed, err := sdk.NewFixedSizeTuner(sdk.FixedSizeTunerOptions{NumActivitySlots: mostActivities})
	options.DisableWorkflowWorker, options.MaxConcurrentActivityExecutionSize, options.Tuner = true, 0, seatedTuner{fixed, seats}
	return options, err
}

// scalePollers is for a worker that serves many queues, most of them idle: Temporal limits the polls of a namespace.
func scalePollers(options *sdk.Options) {
	options.ActivityTaskPollerBehavior = sdk.NewPollerBehaviorAutoscaling(sdk.PollerBehaviorAutoscalingOptions{
		InitialNumberOfPollers: 2, MaximumNumberOfPollers: options.MaxConcurrentActivityTaskPollers,
	})
	options.MaxConcurrentActivityTaskPollers = 0
}

type seatedTuner struct {
	sdk.WorkerTuner
	seats ssh.BatchLimiter
}

func (t seatedTuner) GetActivityTaskSlotSupplier() sdk.SlotSupplier {
	return seatedSlots{t.WorkerTuner.GetActivityTaskSlotSupplier(), t.seats}
}

type seatedSlots struct {
	sdk.SlotSupplier
	seats ssh.BatchLimiter
}

func (s seatedSlots) ReserveSlot(ctx context.Context, info sdk.SlotReservationInfo) (*sdk.SlotPermit, error) {
	if err := s.seats.WaitForCapacity(ctx); err != nil {
		return nil, err
	}
	return s.SlotSupplier.ReserveSlot(ctx, info)
}
