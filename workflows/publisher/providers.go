package publisher

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// The retries for one resource are short, since other services and other requests are waiting, and the next pass tries
// again. Only the rate limit is waited out for as long as it takes.
const (
	providerTimeout     = 3 * time.Second
	maxProviderAttempts = 8
	// transientTimeout leaves room for all of the attempts, since Hetzner can take half a minute to catch up.
	transientTimeout = time.Minute
)

// activityProviders implements publish.Providers for one request. It runs each call as an activity.
type activityProviders struct {
	ctx workflow.Context
	// runWorkflowID names the run that sent the request, if one did.
	runWorkflowID string

	// outage is true once a provider has stayed unreachable. The rest of the request then waits for none.
	outage bool
	// runCancelled is true once an activity has refused to write because the run was cancelled.
	runCancelled bool
}

func (p *activityProviders) Now() time.Time { return workflow.Now(p.ctx) }

func (p *activityProviders) ReconcileBalancer(request publish.BalancerRequest) publish.Outcome {
	request.RunWorkflowID = p.runWorkflowID
	return reconcileWithRetry(p, "load balancer "+request.Title(), protocol.ReconcileBalancer, request)
}

func (p *activityProviders) ReconcileRecord(request publish.RecordRequest) publish.Outcome {
	request.RunWorkflowID = p.runWorkflowID
	return reconcileWithRetry(p, "DNS record "+request.Record.FullName(), protocol.ReconcileRecord, request)
}

// reconcileWithRetry returns the combined outcome of all attempts, since one that failed may have written something.
func reconcileWithRetry[Request any](
	p *activityProviders, subject string, activity protocol.Activity[Request, publish.Outcome], request Request,
) publish.Outcome {
	policy := wf.RetryPolicy{
		Subject:          subject,
		Timeout:          providerTimeout,
		TransientTimeout: transientTimeout,
		WaitingFor:       new(string),
	}
	if p.outage {
		policy.Timeout = 0
	}

	var combined publish.Outcome
	attempts := 0
	err := policy.Retry(p.ctx, func() error {
		outcome, err := wf.Execute(p.ctx, wf.Options("reconcile "+subject), activity, request)
		if err != nil {
			outcome = failure.DetailOf[publish.Outcome](err)
			outcome.Error = failure.Message(err)
		}
		combined = combined.Merge(outcome)

		if failure.KindOf(err) != failure.RateLimited {
			attempts++
		}
		if attempts >= maxProviderAttempts {
			return nil // This ends the retries. The outcome has the error.
		}
		return err
	})

	kind := failure.KindOf(err)
	p.outage = p.outage || kind == failure.Unreachable
	p.runCancelled = p.runCancelled || kind == failure.Superseded
	return combined
}
