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

// RetryPolicy is how long to keep trying something that fails for now.
type RetryPolicy struct {
	// Subject ends the sentence "waiting for ...".
	Subject string
	Timeout time.Duration
	// ReadyTimeout replaces readyTimeout.
	ReadyTimeout time.Duration
	// Booting excuses a wrong host key: a recycled address may still answer as its last holder.
	Booting bool
	// WaitingFor receives what is being waited for.
	WaitingFor *string
}

// ExecuteWithRetry is call, repeated while the other side is unreachable, not ready or rate limited.
func ExecuteWithRetry[In, Out any](ctx workflow.Context, p RetryPolicy, o workflow.ActivityOptions, name protocol.Activity[In, Out], input In) (Out, error) {
	var result Out
	err := p.Retry(ctx, func() (err error) {
		result, err = Execute(ctx, o, name, input)
		return err
	})
	return result, err
}

// Retry counts only the time spent trying. The clock also runs while no worker does, and
// an afternoon with the laptop shut says nothing about a host.
func (p RetryPolicy) Retry(ctx workflow.Context, try func() error) error {
	const longestTry = 35 * time.Second
	defer func() { *p.WaitingFor = "" }()
	var unreachable, unready time.Duration
	// A long wait takes longer steps, or it would fill the history and start afresh after each hand-over.
	const firstDelay, mostOutages = 500 * time.Millisecond, 50
	outages, longestDelay := 0, max(10*time.Second, p.Timeout/60)
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		began := workflow.Now(ctx)
		err := try()
		took, pause := min(workflow.Now(ctx).Sub(began), longestTry), delay
		kind := failure.KindOf(err)
		switch {
		case kind == failure.RateLimited:
			pause = max(delay, failure.DetailOf[failure.Hint](err).RetryAfter)
		case kind == failure.NotReady:
			unreachable, unready = 0, unready+took+pause
			if unready > cmp.Or(p.ReadyTimeout, ReadyTimeout) {
				return p.giveUp(cmp.Or(p.ReadyTimeout, ReadyTimeout), err)
			}
		case kind == failure.Unreachable, kind == failure.WrongHostKey && p.Booting:
			// A try that got through before it was cut off starts a new outage.
			if failure.DetailOf[failure.Hint](err).SeenOnHost && outages < mostOutages {
				outages, unreachable, took, delay = outages+1, 0, 0, firstDelay
			}
			unreachable += took
			if unreachable >= p.Timeout {
				return p.giveUp(p.Timeout, err)
			}
			pause = min(delay, p.Timeout-unreachable)
			unreachable += pause
		default:
			return err
		}
		*p.WaitingFor = text.Line(p.Subject+": "+failure.Message(err), ledger.MaxReason)
		timer := workflow.TimerOptions{Summary: "wait for " + text.Line(p.Subject, 150)}
		if err := workflow.NewTimerWithOptions(ctx, pause, timer).Get(ctx, nil); err != nil {
			return err
		}
	}
}

func (p RetryPolicy) giveUp(after time.Duration, last error) error {
	return failure.Unreachable.Errorf("gave up waiting for %s after %s: %s", p.Subject, text.Duration(after), failure.Message(last))
}
