package drift

import (
	"fmt"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// NodeReport reports how the Kubernetes nodes differ from the desired state. A missing optional node is only a note.
func NodeReport(labels converge.LabelDrift) cluster.SyncReport {
	var report cluster.SyncReport
	report.AddFindings(nodeFindings(labels)...)

	// Changes may be truncated, while Count is not.
	report.Totals.Drift += labels.Count - len(labels.Changes)
	if labels.Repaired {
		report.Totals.Repaired = labels.Count
	}

	for _, node := range labels.AbsentOptional {
		report.AddNotes("there is no node " + node + ", so its labels were not checked")
	}
	if labels.Unknown != "" {
		report.AddErrors("node labels: " + labels.Unknown)
	}
	return report
}

// ClearedNodes returns the open findings about nodes that a comparison has seen to be gone.
// One that failed or was truncated clears nothing.
func ClearedNodes(open []cluster.Finding, labels converge.LabelDrift) []cluster.Finding {
	if labels.Unknown != "" || labels.Count > len(labels.Changes) {
		return nil
	}
	return Cleared(open, cluster.NodeLabelDrift, nodeFindings(labels))
}

func nodeFindings(labels converge.LabelDrift) []cluster.Finding {
	var findings []cluster.Finding
	for _, node := range labels.AbsentRequired {
		findings = append(findings, cluster.Finding{
			Kind:    cluster.NodeLabelDrift,
			Subject: node,
			Detail:  "it is required, and the cluster lacks it",
		})
	}

	for _, change := range labels.Changes {
		detail := fmt.Sprintf("it lacks the label %s=%s", change.Key, change.Value)
		if change.Previous != nil {
			detail = fmt.Sprintf("its label %s is %q, not %q", change.Key, *change.Previous, change.Value)
		}
		findings = append(findings, cluster.Finding{
			Kind:     cluster.NodeLabelDrift,
			Subject:  change.Node,
			Detail:   detail,
			Repaired: labels.Repaired,
		})
	}
	return findings
}
