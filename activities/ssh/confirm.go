package ssh

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// confirmPollInterval is the least time between two polls of a host. confirm.sh itself waits up to five seconds, so
// this only delays the next poll after a quick error.
const confirmPollInterval = 2 * time.Second

// The modes and the status lines of confirm.sh.
const (
	modeAwait   = "await"
	modeWatch   = "watch"
	modeConfirm = "confirm"

	statusRequested = "requested"
	statusConfirmed = "confirmed"
	statusEnded     = "ended"
)

// confirmation is what a guarded attempt waits for after its script: proof that a worker can still log in. Without it,
// the host rolls the change back by itself.
type confirmation struct {
	key    confirmationKey
	shell  shell.Shell
	target sshtarget.Target
	// name is "TASK on SERVER".
	name string
	// deadline is when the attempt has ended at the latest.
	deadline time.Time
	// maxOutage is how long the host may be unreachable and still be confirmed in time.
	maxOutage time.Duration
}

type confirmationKey struct{ cluster, server, attemptID string }

// confirmation returns the attempt's confirmation, and whether its guard waits for one.
func (e *execution) confirmation(deadline time.Time) (confirmation, bool) {
	guard := e.folderAttempt().Guard()
	return confirmation{
		key:       confirmationKey{cluster: e.attempt.Cluster, server: e.attempt.Server, attemptID: e.attempt.ID},
		shell:     e.shell,
		target:    e.attempt.Target,
		name:      e.attempt.Task + " on " + e.attempt.Server,
		deadline:  deadline,
		maxOutage: time.Duration(guard.HealthTimeout + guard.ConfirmTimeout),
	}, guard.ConfirmTimeout != 0
}

// poll waits a few seconds for the attempt to request its confirmation, and sends it if so. It returns the last status.
func (c confirmation) poll(ctx context.Context, mode string) (string, error) {
	status, err := c.call(ctx, mode)
	if status != statusRequested {
		return status, err
	}

	// Only a new connection proves anything. An open one survives a broken sshd, a lost key and most firewall rules.
	if !c.target.Local {
		c.shell.Pool.Disconnect(c.target)
	}
	return c.call(ctx, modeConfirm)
}

func (c confirmation) call(ctx context.Context, mode string) (string, error) {
	response, err := c.shell.Run(ctx, c.target, shell.Call{
		Script:      script("confirm.sh"),
		WithWorkDir: true,
		Args:        []string{c.key.attemptID, mode},
		ReadOnly:    mode == modeAwait,
	})
	return response.Status.Kind(), err
}

// awaitEnd polls until the attempt has been confirmed or has ended. It fails if the host stays unreachable for so long
// that a confirmation would come too late.
func (c confirmation) awaitEnd(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()

	lastResponse := time.Now()
	return wait.PollUntilContextCancel(ctx, confirmPollInterval, true, func(ctx context.Context) (bool, error) {
		if time.Since(lastResponse) >= c.maxOutage {
			return false, errors.New("the host has stopped answering")
		}
		status, err := c.poll(ctx, modeWatch)
		if err == nil {
			lastResponse = time.Now()
		}
		return status == statusConfirmed || status == statusEnded, nil
	})
}

// PendingConfirmations are the attempts of this worker that their hosts will roll back unless they are confirmed.
// A worker that is asked to stop confirms them first. A nil *PendingConfirmations keeps track of nothing.
type PendingConfirmations struct {
	mutex   sync.Mutex
	pending map[confirmationKey]confirmation
}

// NewPendingConfirmations returns an empty set.
func NewPendingConfirmations() *PendingConfirmations {
	return &PendingConfirmations{pending: map[confirmationKey]confirmation{}}
}

// Unconfirmed names the attempts that may still be rolled back, as "TASK on SERVER".
func (p *PendingConfirmations) Unconfirmed() []string {
	var names []string
	for _, pending := range p.list() {
		names = append(names, pending.name)
	}
	return names
}

// ConfirmAll waits until every attempt has been confirmed or has ended, and names those whose hosts have stopped
// answering. It starts no script and does not need Temporal, so it can run after the worker's activities have ended.
func (p *PendingConfirmations) ConfirmAll(ctx context.Context) (unreachable []string) {
	all := p.list()
	errs := make([]error, len(all))
	var group sync.WaitGroup
	for i, pending := range all {
		group.Go(func() { errs[i] = pending.awaitEnd(ctx) })
	}
	group.Wait()

	for i, pending := range all {
		if errs[i] != nil {
			unreachable = append(unreachable, pending.name)
		}
	}
	return unreachable
}

// confirmWhenRequested polls until the attempt has been confirmed, or until ctx ends.
func (p *PendingConfirmations) confirmWhenRequested(ctx context.Context, pending confirmation) {
	err := wait.PollUntilContextCancel(ctx, confirmPollInterval, true, func(ctx context.Context) (bool, error) {
		status, _ := pending.poll(ctx, modeAwait) // The change may have made the host unreachable for a while.
		return status == statusConfirmed, nil
	})
	if err == nil {
		p.remove(pending)
	}
}

func (p *PendingConfirmations) add(pending confirmation) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.dropExpired()
	p.pending[pending.key] = pending
}

func (p *PendingConfirmations) remove(pending confirmation) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.pending, pending.key)
}

// list returns the confirmations, sorted by name.
func (p *PendingConfirmations) list() []confirmation {
	if p == nil {
		return nil
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.dropExpired()
	return slices.SortedFunc(maps.Values(p.pending), func(a, b confirmation) int { return cmp.Compare(a.name, b.name) })
}

// dropExpired must be called with the mutex held.
func (p *PendingConfirmations) dropExpired() {
	now := time.Now()
	maps.DeleteFunc(p.pending, func(_ confirmationKey, pending confirmation) bool { return now.After(pending.deadline) })
}
