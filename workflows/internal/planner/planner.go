// Package planner computes what a request would do. The Plan workflow, which only shows the result, and the Run
// workflow, which carries it out, both use it, so that they make the same checks. Start with Planner.Plan.
package planner

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// providerRetryTimeout is how long a detailed plan waits for a load balancer or a DNS zone that does not answer.
// A plan that lacks them may approve less than its run finds to do, but a provider that is down must not stop the work
// on the servers.
const providerRetryTimeout = 5 * time.Second

// Planner computes the scope and the change set of a request. It changes nothing.
type Planner struct {
	// Interactive is true if someone is waiting to see the plan. It asks for every detail, and for a prompt answer.
	Interactive bool
	// WaitingFor receives what the planner is waiting for. It must not be nil.
	WaitingFor *string
}

// Plan checks the request against the cluster's state and the worker, and then computes and stores its change set.
// The summary is zero for an operation that has no change set. The scope is returned even if a later step fails.
func (p Planner) Plan(ctx workflow.Context, request protocol.Request) (protocol.Scope, protocol.PlanSummary, error) {
	options := wf.Options("check the request against the cluster's state")
	scope, err := wf.Execute(ctx, options, protocol.ScopeRun, request)
	if err != nil {
		return scope, protocol.PlanSummary{}, err
	}

	var loginKeys map[string]hostkey.Key
	if request.Operation.WorksFromDesired() {
		loginKeys, err = p.checkWorker(ctx, request, scope.Selected)
		if err != nil {
			return scope, protocol.PlanSummary{}, err
		}
	}

	if !request.Operation.HasChangeSet() {
		return scope, protocol.PlanSummary{}, nil
	}
	summary, err := p.computeChangeSet(ctx, request, scope, loginKeys)
	return scope, summary, err
}

// checkWorker checks that a worker has the keys and files that the request needs, and returns the public login keys.
func (p Planner) checkWorker(
	ctx workflow.Context, request protocol.Request, selected dag.Set,
) (map[string]hostkey.Key, error) {
	options := wf.Options("check the worker's keys and files")
	check := protocol.CheckWorkerRequest{
		Cluster:     request.Cluster,
		Desired:     request.Desired,
		Credentials: request.Credentials,
		Selected:    selected,
	}

	// A run checks the worker that will make its changes. A plan that is only shown must do without such a worker.
	if p.Interactive {
		return wf.Execute(ctx, options, protocol.CheckWorker, check)
	}
	return wf.Execute(ctx, options, protocol.CheckRunWorker, check)
}

func (p Planner) computeChangeSet(
	ctx workflow.Context, request protocol.Request, scope protocol.Scope, loginKeys map[string]hostkey.Key,
) (protocol.PlanSummary, error) {
	query := protocol.ChangeSetRequest{
		Request:   request,
		Selected:  scope.Selected,
		Hetzner:   scope.Hetzner,
		LoginKeys: loginKeys,
	}
	// A saved plan is compared with a new one, which must therefore have the same detail.
	if p.Interactive || request.Exact {
		query.CompareInputs = true
		query.RetryTimeout = providerRetryTimeout
	}

	policy := wf.RetryPolicy{
		Subject:    "Hetzner's API",
		Timeout:    scope.Hetzner.RetryTimeout(),
		WaitingFor: p.WaitingFor,
	}
	if p.Interactive {
		policy.Timeout = min(policy.Timeout, wf.BriefTimeout)
	}
	return wf.ExecuteWithRetry(ctx, policy, wf.Options("work out what would change"), protocol.ComputeChangeSet, query)
}
