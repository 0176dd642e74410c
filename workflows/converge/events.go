package converge

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// announceHeal and announcePublication are rare, so they need not know beforehand whether anyone listens.
func (c *convergence) announceHeal(ctx workflow.Context, remedy converge.HealProposal, result converge.HealResult) {
	wf.Metrics(ctx, c.ref.Cluster, "action", string(remedy.Action), "outcome", string(result.Outcome)).Counter(protocol.HealsMetric).Inc(1)
	events.Emit(ctx, protocol.EventBatch{Cluster: c.ref.Cluster, Desired: c.ref.Desired, Credentials: c.ref.Credentials, Events: []protocol.Event{{
		Kind: "heal", State: string(result.Outcome), Run: c.Run, Operation: string(remedy.Action), Target: remedy.Target.String(), Detail: cmp.Or(result.Detail, remedy.Reason),
	}}})
}
