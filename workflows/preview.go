package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// gapPatience is how long a plan waits for a balancer or a zone. A plan with a gap may approve less than its run finds to do,
// but a provider that is down must not stop work on the servers.
const gapPatience = 5 * time.Second

// previewWorkflow stores what a request would do. It takes no cluster, changes no state, and
// uses the queue that changes nothing.
func previewWorkflow(ctx workflow.Context, request protocol.Request) (protocol.Outline, error) {
	look := examiner{waiting: new(string), forPeople: true}
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (string, error) { return *look.waiting, nil }); err != nil {
		return protocol.Outline{}, err
	}
	_, outline, err := look.examine(ctx, request)
	return outline, err
}

// examiner makes the same checks for a plan that is only shown as for one that is run.
type examiner struct {
	// forPeople asks for every detail, and for a prompt answer.
	forPeople bool
	waiting   *string
}

func (e examiner) examine(ctx workflow.Context, request protocol.Request) (scope protocol.Scope, outline protocol.Outline, err error) {
	if scope, err = call(ctx, bookkeeping("check the request against the cluster's state"), protocol.ScopeRun, request); err != nil {
		return scope, outline, err
	}
	query := protocol.PreviewQuery{Request: request, Selected: scope.Selected, Cloud: scope.Cloud, Inputs: e.forPeople || request.Exact}
	wait, queue := patience{subject: "Hetzner's API", limit: scope.Cloud.Patience(), waiting: e.waiting}, change
	if e.forPeople {
		wait.limit, queue = min(wait.limit, briefTimeout), bookkeeping
	}
	if request.Operation.Planned() {
		check := protocol.WorkerCheck{Cluster: request.Cluster, Plan: request.Plan, Credentials: request.Credentials, Selected: scope.Selected}
		if query.Keys, err = call(ctx, queue("check the worker's keys and files"), protocol.CheckWorker, check); err != nil {
			return scope, outline, err
		}
	}
	if request.Operation.Previewed() || request.Operation == cluster.List {
		if query.Inputs {
			query.Patience = gapPatience
		}
		outline, err = persist(ctx, wait, bookkeeping("work out what would change"), protocol.PreviewRun, query)
	}
	return scope, outline, err
}
