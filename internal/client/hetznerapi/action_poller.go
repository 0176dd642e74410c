package hetznerapi

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"
)

// PollInterval is the pause for each request that a poll takes. It keeps polling below the one request a second at
// which the rate limit refills.
const PollInterval = 1200 * time.Millisecond

const (
	actionsPerRequest = 25
	// pausePerAction gives a shorter pause than PollInterval while there are few actions, which cost little to poll.
	pausePerAction = 100 * time.Millisecond
)

// actionPoller reads the actions that all activities of one project wait for, in shared requests.
type actionPoller struct {
	// polling is held for a whole poll, and protects the next three fields.
	polling       *semaphore.Weighted
	lastStartedAt time.Time
	lastErr       error
	nextAllowedAt time.Time

	mutex   sync.Mutex
	watched map[*watchedAction]bool
}

// watchedAction is the latest known state of an action, for one caller.
type watchedAction struct {
	latest *hcloud.Action
}

func newActionPoller() *actionPoller {
	return &actionPoller{polling: semaphore.NewWeighted(1), watched: map[*watchedAction]bool{}}
}

// watch includes actions in every poll until unwatch is called.
func (p *actionPoller) watch(actions []*hcloud.Action) []*watchedAction {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	var added []*watchedAction
	for _, action := range actions {
		if action != nil {
			w := &watchedAction{latest: action}
			p.watched[w] = true
			added = append(added, w)
		}
	}
	return added
}

func (p *actionPoller) unwatch(watched []*watchedAction) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, w := range watched {
		delete(p.watched, w)
	}
}

func (p *actionPoller) latest(watched []*watchedAction) Actions {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	actions := make(Actions, len(watched))
	for i, w := range watched {
		actions[i] = w.latest
	}
	return actions
}

// poll updates all watched actions. If another caller's poll starts while this one is queued, it shares that result.
func (p *actionPoller) poll(ctx context.Context, api *hcloud.Client) error {
	calledAt := time.Now()
	if err := p.polling.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.polling.Release(1)
	if p.lastStartedAt.After(calledAt) {
		return p.lastErr
	}
	if err := Sleep(ctx, time.Until(p.nextAllowedAt)); err != nil {
		return err
	}

	startedAt := time.Now()
	ids := p.runningIDs()
	err := p.fetch(ctx, api, ids)

	// The cancellation of one caller must not become the error of the others.
	if ctx.Err() == nil {
		p.lastStartedAt = startedAt
		p.lastErr = err
		p.nextAllowedAt = startedAt.Add(pauseAfterPolling(len(ids)))
	}
	return err
}

func pauseAfterPolling(actionCount int) time.Duration {
	requests := 1 + actionCount/actionsPerRequest
	return min(time.Duration(requests)*PollInterval, time.Duration(actionCount)*pausePerAction)
}

func (p *actionPoller) runningIDs() []int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	var ids []int64
	for w := range p.watched {
		if w.latest.Status == hcloud.ActionStatusRunning {
			ids = append(ids, w.latest.ID)
		}
	}
	return ids
}

func (p *actionPoller) fetch(ctx context.Context, api *hcloud.Client, ids []int64) error {
	for chunk := range slices.Chunk(ids, actionsPerRequest) {
		actions, _, err := api.Action.List(ctx, hcloud.ActionListOpts{ID: chunk})
		if err != nil {
			return err
		}
		p.update(chunk, actions)
	}
	return nil
}

// update counts an action that Hetzner has left out as failed, since it would never be seen to end.
func (p *actionPoller) update(requested []int64, actions []*hcloud.Action) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	for w := range p.watched {
		index := slices.IndexFunc(actions, func(action *hcloud.Action) bool { return action.ID == w.latest.ID })
		if index >= 0 {
			w.latest = actions[index]
		} else if slices.Contains(requested, w.latest.ID) {
			w.latest = &hcloud.Action{
				ID:           w.latest.ID,
				Command:      w.latest.Command,
				Status:       hcloud.ActionStatusError,
				ErrorCode:    string(hcloud.ErrorCodeNotFound),
				ErrorMessage: "Hetzner no longer knows the action",
			}
		}
	}
}
