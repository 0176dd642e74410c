package ssh

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// explainLostOutput says how to get an output back from a producer whose install this state has not seen.
func (a *activities) explainLostOutput(ctx context.Context, cluster, server string, producer ledger.Entry, name string) error {
	canUpdate := false
	if producer.Origin.Desired != "" {
		task, err := a.task(ctx, protocol.TaskRef{Cluster: cluster, Origin: producer.Origin})
		if err != nil {
			return err
		}
		canUpdate = slices.ContainsFunc(task.Parts, func(part desired.Part) bool { return slices.Contains(part.Ops, op.Update) })
	}
	// An update that has run since and left no such output would not leave it next time either.
	updated := producer.Last.Operation == op.Update && producer.Last.State == ledger.Completed
	cure := fmt.Sprintf("have its update.sh write the output, or run slipway task reinstall %s --server %s", producer.Task, server)
	if canUpdate && !updated {
		cure = fmt.Sprintf("run slipway task update %s --server %s", producer.Task, server)
	}
	return failure.Permanent.Errorf("this state lacks the output %s of %s on %s, whose install it has not seen; %s, then slipway apply",
		name, producer.Task, server, cure)
}
