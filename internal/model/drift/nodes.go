package drift

import (
	"fmt"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// NodeReport reports how the Kubernetes nodes differ from the plan. A node that need not exist is only noted.
func NodeReport(labels converge.LabelDrift) (report cluster.SyncReport) {
	for _, node := range labels.AbsentRequired {
		report.AddFindings(cluster.Finding{Kind: cluster.NodeLabelDrift, Subject: node, Detail: "it is required, and the cluster lacks it"})
	}
	for _, change := range labels.Changes {
		detail := fmt.Sprintf("it lacks the label %s=%s", change.Key, change.Value)
		if change.Previous != nil {
			detail = fmt.Sprintf("its label %s is %q, not %q", change.Key, *change.Previous, change.Value)
		}
		report.AddFindings(cluster.Finding{Kind: cluster.NodeLabelDrift, Subject: change.Node, Detail: detail, Repaired: labels.Repaired})
	}
	report.Totals.Drift += labels.Count - len(labels.Changes)
	if labels.Repaired {
		report.Totals.Repaired = labels.Count
	}
	for _, node := range labels.AbsentOptional {
		report.AddNotes("there is no node " + node + " to have its labels")
	}
	if labels.Unknown != "" {
		report.AddErrors("node labels: " + labels.Unknown)
	}
	return report
}
