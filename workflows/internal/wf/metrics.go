package wf

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// Metrics returns the workflow's metrics, with labels given as names and values by turns.
func Metrics(ctx workflow.Context, cluster string, labels ...string) protocol.Metrics {
	tags := map[string]string{"cluster": cluster}
	for ; len(labels) >= 2; labels = labels[2:] {
		tags[labels[0]] = labels[1]
	}
	return workflow.GetMetricsHandler(ctx).WithTags(tags)
}
