package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

const (
	// heartbeatTimeout is how long a dead worker goes unnoticed.
	heartbeatTimeout = 12 * time.Second
	// readyTimeout bounds a wait for something that answers but is not finished, such as a boot.
	readyTimeout = 30 * time.Minute
	// briefTimeout is the patience for a host or an API while someone waits for a prompt answer.
	briefTimeout = 20 * time.Second
)

// options leave to Temporal the retries after a dead worker or a cut connection.
// Every activity can be repeated, and classified failures come back at once.
func options(queue, summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		TaskQueue:           queue,
		Summary:             summary,
		StartToCloseTimeout: 10 * time.Minute,
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumInterval: 5 * time.Second},
	}
}

func bookkeeping(summary string) workflow.ActivityOptions { return options(protocol.Queue, summary) }

func change(summary string) workflow.ActivityOptions { return options(protocol.ChangesQueue, summary) }

// purchase is a change that is seen through even when cancelled, so that what it made is known.
func purchase(summary string) workflow.ActivityOptions {
	o := change(summary)
	o.WaitForCancellation = true
	return o
}

func call[In, Out any](ctx workflow.Context, o workflow.ActivityOptions, name protocol.Activity[In, Out], input In) (Out, error) {
	var result Out
	if err := ctx.Err(); err != nil {
		return result, err
	}
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, o), string(name), input).Get(ctx, &result)
	return result, err
}

// patience is how long to keep trying something that fails for now.
type patience struct {
	// subject ends the sentence "waiting for ...".
	subject string
	limit   time.Duration
	// ready replaces readyTimeout.
	ready time.Duration
	// booting excuses a wrong host key: a recycled address may still answer as its last holder.
	booting bool
	// waiting receives what is being waited for.
	waiting *string
}

// persist is call, repeated while the other side is unreachable, not ready or rate limited.
func persist[In, Out any](ctx workflow.Context, p patience, o workflow.ActivityOptions, name protocol.Activity[In, Out], input In) (Out, error) {
	var result Out
	err := p.repeat(ctx, func() (err error) {
		result, err = call(ctx, o, name, input)
		return err
	})
	return result, err
}

// repeat counts only the time spent trying. The clock also runs while no worker does, and
// an afternoon with the laptop shut says nothing about a host.
func (p patience) repeat(ctx workflow.Context, try func() error) error {
	const longestTry = 35 * time.Second
	defer func() { *p.waiting = "" }()
	var unreachable, unready time.Duration
	// A long wait takes longer steps, or it would fill the history and start afresh after each hand-over.
	const firstDelay, mostOutages = 500 * time.Millisecond, 50
	outages, longestDelay := 0, max(10*time.Second, p.limit/60)
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		began := workflow.Now(ctx)
		err := try()
		took, pause := min(workflow.Now(ctx).Sub(began), longestTry), delay
		switch kind := protocol.KindOf(err); {
		case kind == protocol.RateLimited:
			pause = max(delay, protocol.DetailOf[protocol.Hint](err).RetryAfter)
		case kind == protocol.NotReady:
			if unreachable, unready = 0, unready+took+pause; unready > cmp.Or(p.ready, readyTimeout) {
				return p.giveUp(cmp.Or(p.ready, readyTimeout), err)
			}
		case kind == protocol.Unreachable, kind == protocol.WrongHostKey && p.booting:
			// A try that got through before it was cut off starts a new outage.
			if protocol.DetailOf[protocol.Hint](err).SeenOnHost && outages < mostOutages {
				outages, unreachable, took, delay = outages+1, 0, 0, firstDelay
			}
			if unreachable += took; unreachable >= p.limit {
				return p.giveUp(p.limit, err)
			}
			pause = min(delay, p.limit-unreachable)
			unreachable += pause
		default:
			return err
		}
		*p.waiting = text.Line(p.subject+": "+protocol.Message(err), ledger.MaxReason)
		timer := workflow.TimerOptions{Summary: "wait for " + text.Line(p.subject, 150)}
		if err := workflow.NewTimerWithOptions(ctx, pause, timer).Get(ctx, nil); err != nil {
			return err
		}
	}
}

func (p patience) giveUp(after time.Duration, last error) error {
	return protocol.Unreachable.Errorf("gave up waiting for %s after %s: %s", p.subject, text.Duration(after), protocol.Message(last))
}
