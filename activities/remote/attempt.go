package remote

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// overdue is how long past its timeout an attempt may stay without an exit marker before its host counts as hung.
const overdue = 2 * time.Minute

func (a *activities) runScript(ctx context.Context, attempt protocol.Attempt) (ledger.Outcome, error) {
	seen := pulse.Mark(ctx)
	// Had the host lost its record, starting again would run the script a second time.
	if seen.Load() && attempt.Mode == protocol.StartAttempt {
		attempt.Mode = protocol.FollowAttempt
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, limit, err := a.prepare(ctx, attempt)
	if err != nil {
		return ledger.Outcome{}, err
	}
	hung := time.AfterFunc(limit+overdue, cancel)
	outcome, err := a.pool.attend(ctx, attempt, archive, seen)
	switch stillInTime := hung.Stop(); {
	case err != nil && !stillInTime:
		return outcome, protocol.Refused.Errorf("the host has not ended the script, although its time is up; look at the host, then apply again")
	case protocol.KindOf(err) == protocol.Unreachable:
		return outcome, protocol.Detailed(protocol.Unreachable, protocol.Message(err), protocol.Hint{SeenOnHost: seen.Load()})
	case err != nil || outcome.Succeeded():
		return outcome, err
	case outcome.Kind == ledger.NotStarted && seen.Load():
		outcome.Kind = ledger.Vanished
	}
	return outcome, protocol.Detailed(protocol.ScriptFailed, outcome.Explain(), outcome)
}

// prepare returns the work folder for an attempt that may have to be started, and how long it may take.
func (a *activities) prepare(ctx context.Context, attempt protocol.Attempt) ([]byte, time.Duration, error) {
	if attempt.Mode == protocol.StopAttempt {
		return nil, 0, nil
	}
	p, err := a.blobs.Plan(ctx, attempt.Cluster, attempt.Plan)
	if err != nil {
		return nil, 0, err
	}
	server := p.Servers[attempt.Index]
	i := slices.IndexFunc(server.Tasks, func(task int) bool { return p.Tasks[task].Name == attempt.Task })
	if i < 0 {
		// An earlier run left the attempt open, and its task has since left the spec.
		return nil, plan.DefaultTimeout, nil
	}
	task := p.Tasks[server.Tasks[i]]
	if attempt.Mode == protocol.FollowAttempt {
		return nil, time.Duration(task.Timeout), nil
	}
	files, err := a.blobs.Get(ctx, attempt.Cluster, task.Files)
	if err != nil {
		return nil, 0, err
	}
	archive, err := workFolder(attempt, server.Host, task, files)
	return archive, time.Duration(task.Timeout), protocol.Refused.Wrap(err)
}

// attend waits for an attempt's end in one session, and raises seen once the host has it running.
func (p *pool) attend(ctx context.Context, attempt protocol.Attempt, archive []byte, seen *atomic.Bool) (ledger.Outcome, error) {
	c, err := p.invoke(ctx, attempt.Target, invocation{script: "attempt.sh", args: []string{attempt.Target.Dir, attempt.ID, string(attempt.Mode)}, stdin: archive})
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer c.close()
	words, err := c.answer()
	if err == nil && words[0] == "started" {
		seen.Store(true)
		if words, err = c.answer(); protocol.KindOf(err) == protocol.Unreachable {
			// Unclassified, so that Temporal tries again at once.
			return ledger.Outcome{}, errors.New("the connection was lost while the script ran; attaching again")
		}
	}
	if err != nil {
		return ledger.Outcome{}, err
	}
	return readOutcome(c, words)
}

func readOutcome(c *conversation, words []string) (outcome ledger.Outcome, err error) {
	if len(words) > 1 {
		outcome.Kind = ledger.OutcomeKind(words[1])
	}
	if outcome.Kind == ledger.Exited {
		outcome.ExitCode, err = strconv.Atoi(words[len(words)-1])
	}
	if words[0] != "outcome" || outcome.Kind == "" || err != nil {
		return ledger.Outcome{}, protocol.Refused.Errorf("the attempt's exit marker is damaged: %q", words)
	}
	if !outcome.Succeeded() {
		tail, _ := c.rest(8 << 10)
		if outcome.Kind == ledger.Unstartable {
			tail = []byte(c.errors.String())
		}
		outcome.LogTail = text.Tail(string(tail), ledger.MaxTailLines, ledger.MaxTailBytes)
	}
	return outcome, nil
}
