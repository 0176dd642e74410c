package wf

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	firstRetryDelay = 500 * time.Millisecond
	// maxCountedAttempt is the most that one attempt adds to the time waited. The clock also runs while no worker does,
	// and an afternoon with the laptop shut says nothing about a host.
	maxCountedAttempt = 35 * time.Second
	// maxOutages is how often a connection that got through and then broke may restart the timeout.
	maxOutages = 50
	// defaultTransientTimeout is short, because it delays the report of a refusal that turns out to be final.
	defaultTransientTimeout = 90 * time.Second
)

// RetryPolicy says how long a workflow retries an operation whose failure may pass.
//
// It retries four kinds of failure. Unreachable counts against Timeout, NotReady against ReadyTimeout, Transient
// against TransientTimeout, and RateLimited against none. Any other error ends the retries.
type RetryPolicy struct {
	// Subject completes the sentence "waiting for ...".
	Subject string
	// Timeout limits one outage. With zero, the first Unreachable failure is final.
	Timeout time.Duration
	// ReadyTimeout limits the time that the other side may be not ready. The default is the constant ReadyTimeout.
	ReadyTimeout time.Duration
	// ReadyAdvice, if it is set, says what to do once ReadyTimeout has passed. The failure is then Permanent.
	ReadyAdvice string
	// TransientTimeout limits the time that a refusal is given to pass. The default is 90 seconds, or Timeout if that is
	// shorter.
	TransientTimeout time.Duration
	// Booting treats a wrong host key as an outage. While a new server boots, its recycled address may still be answered
	// by the machine that had it before.
	Booting bool
	// WaitingFor receives the subject and the last failure during the retries, and is cleared afterwards.
	// It must not be nil.
	WaitingFor *string
}

// ExecuteWithRetry is Execute, repeated as the policy says.
func ExecuteWithRetry[In, Out any](
	ctx workflow.Context,
	policy RetryPolicy,
	options workflow.ActivityOptions,
	activity protocol.Activity[In, Out],
	input In,
) (Out, error) {
	var result Out
	err := policy.Retry(ctx, func() error {
		var err error
		result, err = Execute(ctx, options, activity, input)
		return err
	})
	return result, err
}

// Retry calls attempt until it succeeds, fails in a way that is not retried, or a timeout has passed.
// After a timeout it returns a failure of the kind Unreachable. That is Permanent instead for a Transient failure, and
// where ReadyAdvice applies.
func (p RetryPolicy) Retry(ctx workflow.Context, attempt func() error) error {
	defer func() { *p.WaitingFor = "" }()

	backoff := retryBackoff{policy: p, delay: firstRetryDelay}
	for {
		began := workflow.Now(ctx)
		attemptErr := attempt()
		if attemptErr == nil {
			return nil
		}

		took := min(workflow.Now(ctx).Sub(began), maxCountedAttempt)
		pause, err := backoff.pauseAfter(attemptErr, took)
		if err != nil {
			return err
		}

		*p.WaitingFor = text.Line(p.Subject+": "+failure.Message(attemptErr), ledger.MaxReason)
		if err := Sleep(ctx, pause, "wait for "+text.Line(p.Subject, maxTimerSummary)); err != nil {
			return err
		}
		backoff.grow()
	}
}

// retryBackoff keeps the account of one call of Retry.
type retryBackoff struct {
	policy RetryPolicy
	delay  time.Duration
	// unreachableFor is the length of the current outage. The next two are the total times spent on failures of a kind.
	unreachableFor time.Duration
	notReadyFor    time.Duration
	transientFor   time.Duration
	outages        int
}

// pauseAfter accounts for a failed attempt. It returns the pause before the next one, or the error to end with.
func (b *retryBackoff) pauseAfter(err error, took time.Duration) (time.Duration, error) {
	kind := failure.KindOf(err)
	switch {
	case kind == failure.RateLimited:
		return max(b.delay, failure.DetailOf[failure.Hint](err).RetryAfter), nil
	case kind == failure.NotReady:
		return b.pauseAfterNotReady(err, took)
	case kind == failure.Transient:
		return b.pauseAfterTransient(err, took)
	case kind == failure.Unreachable, kind == failure.WrongHostKey && b.policy.Booting:
		return b.pauseAfterUnreachable(err, took)
	default:
		return 0, err
	}
}

func (b *retryBackoff) pauseAfterNotReady(err error, took time.Duration) (time.Duration, error) {
	// The other side has answered, so any outage is over.
	b.unreachableFor = 0
	b.notReadyFor += took + b.delay

	timeout := cmp.Or(b.policy.ReadyTimeout, ReadyTimeout)
	switch {
	case b.notReadyFor <= timeout:
		return b.delay, nil
	case b.policy.ReadyAdvice != "":
		return 0, failure.Permanent.Errorf("after %s, %s; %s",
			text.Duration(timeout), failure.Message(err), b.policy.ReadyAdvice)
	default:
		return 0, b.timeoutError(timeout, err)
	}
}

func (b *retryBackoff) pauseAfterTransient(err error, took time.Duration) (time.Duration, error) {
	b.unreachableFor = 0
	b.transientFor += took

	timeout := cmp.Or(b.policy.TransientTimeout, min(defaultTransientTimeout, b.policy.Timeout))
	if b.transientFor >= timeout {
		return 0, failure.Permanent.Errorf("%s; that was still so after %s, so run this again later",
			failure.Message(err), text.Duration(timeout))
	}
	b.transientFor += b.delay
	return b.delay, nil
}

func (b *retryBackoff) pauseAfterUnreachable(err error, took time.Duration) (time.Duration, error) {
	// An attempt that got through before it was cut off starts a new outage.
	if failure.DetailOf[failure.Hint](err).SeenOnHost && b.outages < maxOutages {
		b.outages++
		b.unreachableFor = 0
		b.delay = firstRetryDelay
	} else {
		b.unreachableFor += took
	}

	remaining := b.policy.Timeout - b.unreachableFor
	if remaining <= 0 {
		return 0, b.timeoutError(b.policy.Timeout, err)
	}

	pause := min(b.delay, remaining)
	b.unreachableFor += pause
	return pause, nil
}

// grow doubles the delay. A long timeout allows a long delay. Otherwise the retries would fill the history, and the
// timeout would start over each time that the workflow continues as new.
func (b *retryBackoff) grow() {
	maxDelay := max(10*time.Second, b.policy.Timeout/60)
	b.delay = min(2*b.delay, maxDelay)
}

func (b *retryBackoff) timeoutError(timeout time.Duration, last error) error {
	return failure.Unreachable.Errorf("gave up waiting for %s after %s: %s",
		b.policy.Subject, text.Duration(timeout), failure.Message(last))
}
