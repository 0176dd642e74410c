package commands

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/publisher"
)

// publicationFailure is the type of the failure that carries a report with errors.
const publicationFailure failure.Kind = "PublicationFailed"

const maxFailureMessage = 2000

// PublishWorkflow reconciles the load balancers and DNS records once, and fails if the report has errors.
// It is safe beside a run, since the publisher respects the run's drain marks.
func PublishWorkflow(ctx workflow.Context, request protocol.PublishRequest) (publish.Report, error) {
	hasBothModes := request.DryRun && len(request.Forget) > 0
	if request.Cluster == "" || hasBothModes {
		return publish.Report{}, failure.Permanent.Errorf(
			`the input needs a cluster, and takes either dry_run or forget: {"cluster": "shop"}`)
	}

	report, err := publisher.Refresh(ctx, request, publisher.RequestWithRetry)
	if err != nil {
		return report, err
	}
	if err := report.Err(); err != nil {
		return report, failure.Detailed(publicationFailure, text.Line(err.Error(), maxFailureMessage), report)
	}
	return report, nil
}
