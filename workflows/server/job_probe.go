package server

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// reprobe decides about an unknown task, once those that it depends on are completed.
// An outage or a lost database is no reason to install something again, so that takes an order by name.
func (j *job) reprobe(ctx workflow.Context, i int) {
	task := j.Steps[i].Task
	query := protocol.ProbeTaskRequest{
		KubeRef: protocol.KubeRef{Cluster: j.server.Cluster, Desired: j.Run.Desired, Credentials: j.Run.Credentials},
		Server:  j.server.Name, Task: task, Nonce: j.Run.Nonce,
	}
	o := wf.Options("probe " + task + " on " + j.server.Name)
	o.StartToCloseTimeout = protocol.SyncTimeout
	answer, err := wf.Execute(ctx, o, protocol.ProbeTask, query)
	if err != nil {
		answer = ledger.ReadinessUnknown.Because(failure.Message(err))
	}
	switch {
	case ctx.Err() != nil:
		j.Statuses[i] = dag.Waiting
	case answer.Readiness == ledger.Ready:
		j.server.RecordProbe(task, answer, false, j.cause(ctx))
		if j.VerifiesTasks {
			// The doubt may have come from a missing marker, and would come again.
			j.writeMarkers(ctx, task)
		}
		j.follow(i, j.judge(j.Steps[i], j.server.Entry(task)))
	case slices.Contains(j.Changes.Rerun, task):
		j.follow(i, ledger.Decision{Status: dag.Waiting, Op: op.Install})
	default:
		reason := text.Line(cmp.Or(answer.Reason, j.server.Entry(task).Reason), ledger.MaxReason/2)
		j.Statuses[i], j.StepStates[i].Reason = dag.Unknown, reason+"; to install it again, use apply --rerun "+task
	}
}
