package publisher

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Refresh is a pass over what was last applied.
func Refresh(ctx workflow.Context, request protocol.PublishRequest, ask func(workflow.Context, string, protocol.PublisherRequest) (protocol.PublisherResponse, error)) (publish.Report, error) {
	if request.DryRun {
		return wf.Execute(ctx, wf.Options("compare balancers and DNS with the healthy instances"), protocol.DryRunPublication, request)
	}
	errand := protocol.PublisherRequest{Op: protocol.PublisherRefresh, Owner: ownership.Owner{Cluster: request.Cluster}, Names: request.Forget, SkipSSH: request.SkipSSH}
	if len(request.Forget) > 0 {
		errand.Op = protocol.PublisherForget
	}
	done, err := ask(ctx, "publish the services", errand)
	return done.Report, err
}

// Request goes by the queue for changes, so that a command that only looks starts no errand.
func Request(ctx workflow.Context, summary string, errand protocol.PublisherRequest) (protocol.PublisherResponse, error) {
	return wf.Execute(ctx, wf.Options(summary), protocol.CallPublisher, errand)
}

// RequestWithRetry is for a pass that a command would fail by. It sits out a short outage, which the publisher does not, as others wait for it.
func RequestWithRetry(ctx workflow.Context, summary string, errand protocol.PublisherRequest) (done protocol.PublisherResponse, err error) {
	const mostPasses = 4
	for pass := 1; ; pass++ {
		earlier := done.Report
		done, err = Request(ctx, summary, errand)
		done.Report = earlier.Merge(done.Report)
		if err != nil || !done.Outage || len(done.Report.Errors) == 0 || pass == mostPasses {
			return done, err
		}
		if err := workflow.NewTimerWithOptions(ctx, time.Second, workflow.TimerOptions{Summary: "wait out an outage"}).Get(ctx, nil); err != nil {
			return done, err
		}
	}
}
