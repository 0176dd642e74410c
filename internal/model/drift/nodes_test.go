package drift

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

func TestANodeReportCountsTruncatedChanges(t *testing.T) {
	report := NodeReport(converge.LabelDrift{
		Changes:        []converge.LabelChange{{Node: "a", Key: "k", Value: "v"}},
		Count:          600,
		Repaired:       true,
		AbsentRequired: []string{"cp"},
		AbsentOptional: []string{"b"},
	})

	assert.Equal(t, cluster.SyncTotals{Drift: 601, Repaired: 600}, report.Totals)
	assert.Equal(t, []cluster.Finding{
		{Kind: "node", Subject: "cp", Detail: "it is required, and the cluster lacks it"},
		{Kind: "node", Subject: "a", Detail: "it lacks the label k=v", Repaired: true},
	}, report.Drift)
	assert.Len(t, report.Notes, 1)
}

func TestNodesThatCannotBeReadAreAnError(t *testing.T) {
	assert.Equal(t, []string{"node labels: no API"}, NodeReport(converge.LabelDrift{Unknown: "no API"}).Errors)
}

func TestNodeDriftClearsOnlyAfterACompleteComparison(t *testing.T) {
	open := []cluster.Finding{{Kind: cluster.NodeLabelDrift, Subject: "a"}, {Kind: cluster.NodeLabelDrift, Subject: "b"}}
	changes := []converge.LabelChange{{Node: "a"}}

	assert.Equal(t, open[1:], ClearedNodes(open, converge.LabelDrift{Changes: changes, Count: 1}))
	assert.Empty(t, ClearedNodes(open, converge.LabelDrift{Changes: changes, Count: 2}))
	assert.Empty(t, ClearedNodes(open, converge.LabelDrift{Unknown: "no answer"}))
}
