package ssh

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/protocol"
)

// PendingConfirmations are the attempts that a worker has attended, and that their hosts will roll back unless they are confirmed.
// A worker that is told to stop confirms them first. A nil Guards keeps track of nothing.
type PendingConfirmations struct {
	mutex    sync.Mutex
	attempts map[guardKey]guardedAttempt
}

type guardKey struct{ cluster, server, attempt string }

type guardedAttempt struct {
	shell  shell
	target protocol.Target
	id     string
	// name is for people.
	name string
	// deadline is when the attempt has ended at the latest.
	deadline time.Time
	// longestOutage is how long the host may give no answer, and yet be confirmed in time.
	longestOutage time.Duration
}

// NewPendingConfirmations returns an empty set.
func NewPendingConfirmations() *PendingConfirmations {
	return &PendingConfirmations{attempts: map[guardKey]guardedAttempt{}}
}

func (g *PendingConfirmations) add(host shell, e *execution, deadline time.Time) {
	if g == nil {
		return
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.dropExpired()
	g.attempts[guardKey{e.Cluster, e.Server, e.ID}] = guardedAttempt{
		shell: host, target: e.Target, id: e.ID, name: e.Task + " on " + e.Server, deadline: deadline,
		longestOutage: time.Duration(e.guard().HealthTimeout + e.guard().ConfirmTimeout),
	}
}

// remove forgets an attempt that has ended, or has been confirmed.
func (g *PendingConfirmations) remove(e *execution) {
	if g == nil {
		return
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.attempts, guardKey{e.Cluster, e.Server, e.ID})
}

// dropExpired needs the mutex to be held.
func (g *PendingConfirmations) dropExpired() {
	maps.DeleteFunc(g.attempts, func(_ guardKey, attempt guardedAttempt) bool {
		return time.Now().After(attempt.deadline)
	})
}

func (g *PendingConfirmations) list() []guardedAttempt {
	if g == nil {
		return nil
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.dropExpired()
	return slices.SortedFunc(maps.Values(g.attempts), func(a, b guardedAttempt) int { return cmp.Compare(a.name, b.name) })
}

// Unconfirmed names the attempts that may yet be rolled back, as "TASK on SERVER".
func (g *PendingConfirmations) Unconfirmed() []string {
	var names []string
	for _, attempt := range g.list() {
		names = append(names, attempt.name)
	}
	return names
}

// ConfirmAll waits until every attempt has been confirmed or has ended, and names those whose hosts stopped answering.
// It starts nothing and needs no Temporal, so it can follow the end of the worker's activities.
func (g *PendingConfirmations) ConfirmAll(ctx context.Context) (unreached []string) {
	attempts := g.list()
	settled := make([]bool, len(attempts))
	var confirming sync.WaitGroup
	for i, attempt := range attempts {
		confirming.Go(func() { settled[i] = attempt.settle(ctx) })
	}
	confirming.Wait()
	for i, attempt := range attempts {
		if !settled[i] {
			unreached = append(unreached, attempt.name)
		}
	}
	return unreached
}

// settle reports whether the attempt needs no more confirmation.
func (g guardedAttempt) settle(ctx context.Context) bool {
	ctx, cancel := context.WithDeadline(ctx, g.deadline)
	defer cancel()
	lastAnswer := time.Now()
	for ctx.Err() == nil && time.Since(lastAnswer) < g.longestOutage {
		answer, err := askGuard(ctx, g.shell, g.target, g.id, "watch")
		switch {
		case err != nil:
			pauseAfterOutage(ctx)
		case answer == "told", answer == "over":
			return true
		default:
			lastAnswer = time.Now()
		}
	}
	return false
}

// askGuard waits a few seconds for an attempt to want its confirmation. If it does, it gets it, and the answer is
// "told". Only a new connection shows that the host can still be reached: an old one outlasts a broken sshd, a lost
// key and most firewall rules.
func askGuard(ctx context.Context, host shell, target protocol.Target, attemptID, wait string) (string, error) {
	ask := func(what string) (string, error) {
		r, err := host.ask(ctx, target, invocation{script: "confirm.sh", inDir: true, args: []string{attemptID, what}})
		return strings.Join(r.words, " "), err
	}
	answer, err := ask(wait)
	if answer != "wanted" {
		return answer, err
	}
	if !target.Local {
		host.pool.Disconnect(target)
	}
	return ask("confirm")
}

func pauseAfterOutage(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
	}
}
