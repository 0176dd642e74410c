package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/publisher"
)

// PublishWorkflow makes one pass. It takes no cluster, so it works beside a run, whose drain marks the publisher honours.
func PublishWorkflow(ctx workflow.Context, request protocol.PublishRequest) (publish.Report, error) {
	if request.Cluster == "" || request.DryRun && len(request.Forget) > 0 {
		return publish.Report{}, failure.Permanent.Errorf(`the input needs a cluster, and takes either dry_run or forget: {"cluster": "shop"}`)
	}
	report, err := publisher.Refresh(ctx, request, publisher.RequestWithRetry)
	if err == nil && len(report.Errors) > 0 {
		err = failure.Detailed("PublicationFailed", text.Line(report.Err().Error(), 2000), report)
	}
	return report, err
}
