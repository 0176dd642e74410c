package sync

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// nodeCheck compares the labels of the Kubernetes nodes with the desired state.
type nodeCheck struct {
	*syncer
	repairs *repairGuard
}

func (c *nodeCheck) reconcile(ctx workflow.Context) error {
	if !c.scope.HasNodeLabels {
		c.addCleared(drift.Cleared(c.scope.OpenDrift, cluster.NodeLabelDrift, nil))
		return nil
	}
	if c.hasActiveRun() {
		return nil
	}

	labels, err := c.compareAndRepair(ctx)
	if err != nil {
		labels.Unknown = failure.Message(err)
	}
	if !labels.NoKubeconfig {
		c.report.Merge(drift.NodeReport(labels.LabelDrift))
		c.addCleared(drift.ClearedNodes(c.scope.OpenDrift, labels.LabelDrift))
	}
	return ctx.Err()
}

// compareAndRepair returns the differences from before the repair, also if the repair fails.
func (c *nodeCheck) compareAndRepair(ctx workflow.Context) (protocol.NodeLabelsResult, error) {
	request := protocol.NodeLabelsRequest{KubeRef: c.scope.Applied}
	compared, err := wf.Execute(ctx, wf.Options("compare the nodes' labels"), protocol.CompareNodeLabels, request)
	if err != nil || compared.Count == 0 {
		return compared, err
	}
	if !c.repairs.allows(ctx, desired.RepairNodeLabels) {
		return compared, nil
	}

	request.Repair = true
	repaired, err := wf.Execute(ctx, repairOptions("set the nodes' labels"), protocol.RepairNodeLabels, request)
	compared.Repaired = repaired.Repaired
	compared.Unknown = repaired.Unknown
	return compared, err
}
