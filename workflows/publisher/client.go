package publisher

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// The functions in this file run in other workflows than the Publisher.

// maxRequestAttempts is how often RequestWithRetry sends a request.
const maxRequestAttempts = 4

// Request sends a request to the cluster's publisher, and waits for the response. summary is for Temporal Web.
// The activity runs on the queue for changes, so that a read-only command starts no request.
func Request(
	ctx workflow.Context, summary string, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	return wf.Execute(ctx, wf.Options(summary), protocol.CallPublisher, request)
}

// RequestWithRetry is Request for a caller that fails if the report has errors. It repeats the request during a short
// outage of a provider. The publisher does not wait that long itself, since it would hold up all other requests.
// The report has the changes of all attempts.
func RequestWithRetry(
	ctx workflow.Context, summary string, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	var report publish.Report
	for attempt := 1; ; attempt++ {
		response, err := Request(ctx, summary, request)
		report = report.Merge(response.Report)
		response.Report = report

		failedByOutage := err == nil && response.Outage && len(report.Errors) > 0
		if !failedByOutage || attempt == maxRequestAttempts {
			return response, err
		}
		if err := wf.Sleep(ctx, time.Second, "wait out an outage"); err != nil {
			return response, err
		}
	}
}

// Sender is Request or RequestWithRetry.
type Sender func(workflow.Context, string, protocol.PublisherRequest) (protocol.PublisherResponse, error)

// Refresh reconciles what was last published, or forgets the resources that the request names.
// A dry run does not go through the publisher, and so does not use send.
func Refresh(ctx workflow.Context, request protocol.PublishRequest, send Sender) (publish.Report, error) {
	if request.DryRun {
		options := wf.Options("compare balancers and DNS with the healthy instances")
		return wf.Execute(ctx, options, protocol.DryRunPublication, request)
	}

	op := protocol.PublisherRefresh
	if len(request.Forget) > 0 {
		op = protocol.PublisherForget
	}
	response, err := send(ctx, "publish the services", protocol.PublisherRequest{
		Op:      op,
		Owner:   ownership.Owner{Cluster: request.Cluster},
		Names:   request.Forget,
		SkipSSH: request.SkipSSH,
	})
	return response.Report, err
}
