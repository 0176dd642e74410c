package planner

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// gapPatience is how long a plan waits for a balancer or a zone. A plan with a gap may approve less than its run finds to do,
// but a provider that is down must not stop work on the servers.
const gapPatience = 5 * time.Second

// Planner makes the same checks for a plan that is only shown as for one that is run.
type Planner struct {
	// Interactive asks for every detail, and for a prompt answer.
	Interactive bool
	WaitingFor  *string
}

func (e Planner) Plan(ctx workflow.Context, request protocol.Request) (scope protocol.Scope, outline protocol.PlanSummary, err error) {
	scope, err = wf.Execute(ctx, wf.Options("check the request against the cluster's state"), protocol.ScopeRun, request)
	if err != nil {
		return scope, outline, err
	}
	query := protocol.ChangeSetRequest{Request: request, Selected: scope.Selected, Hetzner: scope.Cloud, CompareInputs: e.Interactive || request.Exact}
	wait := wf.RetryPolicy{Subject: "Hetzner's API", Timeout: scope.Cloud.RetryTimeout(), WaitingFor: e.WaitingFor}
	var checkWorker protocol.Activity[protocol.CheckWorkerRequest, map[string]hostkey.Key] = protocol.CheckRunWorker
	if e.Interactive {
		wait.Timeout = min(wait.Timeout, wf.BriefTimeout)
		checkWorker = protocol.CheckWorker
	}
	if request.Operation.WorksFromDesired() {
		check := protocol.CheckWorkerRequest{Cluster: request.Cluster, Desired: request.Desired, Credentials: request.Credentials, Selected: scope.Selected}
		query.LoginKeys, err = wf.Execute(ctx, wf.Options("check the worker's keys and files"), checkWorker, check)
		if err != nil {
			return scope, outline, err
		}
	}
	if request.Operation.HasChangeSet() || request.Operation == cluster.List {
		if query.CompareInputs {
			query.RetryTimeout = gapPatience
		}
		outline, err = wf.ExecuteWithRetry(ctx, wait, wf.Options("work out what would change"), protocol.ComputeChangeSet, query)
	}
	return scope, outline, err
}
