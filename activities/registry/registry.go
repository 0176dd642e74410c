// Package registry adds activities to workers, each only to a worker of the task queue that its definition names.
// Every activity package has a Register function that calls Add for each of its activities.
package registry

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/heartbeat"
	"github.com/slipway/slipway/internal/protocol"
)

// Queue is the worker of one task queue.
type Queue struct {
	// Name is one of the queues in package protocol. A cluster's own queues count as protocol.ChangesQueue.
	Name   string
	Worker worker.ActivityRegistry
}

// Add registers an activity if its definition names this queue, and otherwise does nothing.
// The activity heartbeats while it runs, and its writes are fenced.
func Add[In, Out any](queue Queue, definition protocol.Activity[In, Out], run func(context.Context, In) (Out, error)) {
	if definition.Queue() != queue.Name {
		return
	}
	queue.Worker.RegisterActivityWithOptions(heartbeat.Wrap(run), activity.RegisterOptions{Name: definition.Name()})
}
