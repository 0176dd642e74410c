package wf

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// Metrics returns the workflow's metrics, labelled with the cluster. Further labels are pairs of a name and a value.
func Metrics(ctx workflow.Context, cluster string, labels ...string) protocol.Metrics {
	tags := map[string]string{"cluster": cluster}
	for i := 0; i+1 < len(labels); i += 2 {
		tags[labels[i]] = labels[i+1]
	}
	return workflow.GetMetricsHandler(ctx).WithTags(tags)
}
