package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
	"github.com/slipway/slipway/internal/text"
)

// publishWorkflow makes one pass. It takes no cluster, so it works beside a run, whose drain marks the publisher honours.
func publishWorkflow(ctx workflow.Context, request protocol.PublishRequest) (publish.Report, error) {
	if request.Cluster == "" || request.DryRun && len(request.Forget) > 0 {
		return publish.Report{}, protocol.Refused.Errorf(`the input needs a cluster, and takes either dry_run or forget: {"cluster": "shop"}`)
	}
	report, err := republish(ctx, request, pressPublisher)
	if err == nil && len(report.Errors) > 0 {
		err = protocol.Detailed("PublicationFailed", text.Line(report.Err().Error(), 2000), report)
	}
	return report, err
}

// republish is a pass over what was last applied.
func republish(ctx workflow.Context, request protocol.PublishRequest, ask func(workflow.Context, string, protocol.Errand) (protocol.ErrandDone, error)) (publish.Report, error) {
	if request.DryRun {
		return call(ctx, bookkeeping("compare balancers and DNS with the healthy instances"), protocol.TryPublication, request)
	}
	errand := protocol.Errand{Chore: protocol.RefreshChore, Owner: ownership.Owner{Cluster: request.Cluster}, Names: request.Forget, SkipSSH: request.SkipSSH}
	if len(request.Forget) > 0 {
		errand.Chore = protocol.ForgetChore
	}
	done, err := ask(ctx, "publish the services", errand)
	return done.Report, err
}

// askPublisher goes by the queue for changes, so that a command that only looks starts no errand.
func askPublisher(ctx workflow.Context, summary string, errand protocol.Errand) (protocol.ErrandDone, error) {
	return call(ctx, change(summary), protocol.AskPublisher, errand)
}

// pressPublisher is for a pass that a command would fail by. It sits out a short outage, which the publisher does not, as others wait for it.
func pressPublisher(ctx workflow.Context, summary string, errand protocol.Errand) (done protocol.ErrandDone, err error) {
	const mostPasses = 4
	for pass := 1; ; pass++ {
		earlier := done.Report
		done, err = askPublisher(ctx, summary, errand)
		if done.Report = earlier.Then(done.Report); err != nil || !done.Outage || len(done.Report.Errors) == 0 || pass == mostPasses {
			return done, err
		}
		if err := workflow.NewTimerWithOptions(ctx, time.Second, workflow.TimerOptions{Summary: "wait out an outage"}).Get(ctx, nil); err != nil {
			return done, err
		}
	}
}
