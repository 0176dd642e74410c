package rollout

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// StartOrder is the order in which servers get their assignments. Servers that depend on no other server start first,
// so that their work does not compete for the workers with servers that would only wait for them.
type StartOrder struct {
	// Independent and Dependent hold positions in the list that was given to NewStartOrder.
	Independent []int
	Dependent   []int
	// Delay is the pause between the two groups.
	Delay time.Duration
}

// NewStartOrder orders servers, given the steps of each.
func NewStartOrder(stepsByServer [][]dag.Step) StartOrder {
	var order StartOrder
	for i, steps := range stepsByServer {
		awaitsBarrier := slices.ContainsFunc(steps, func(step dag.Step) bool { return len(step.Awaits) > 0 })
		if awaitsBarrier {
			order.Dependent = append(order.Dependent, i)
		} else {
			order.Independent = append(order.Independent, i)
		}
	}

	if len(order.Independent) > 0 {
		order.Delay = dag.HeadStart(len(order.Dependent))
	}
	return order
}
