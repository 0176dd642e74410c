package hetznerapi

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// PollInterval is the pause for each request of a poll. It keeps polling under the one request a second that the rate limit refills.
	PollInterval = 1200 * time.Millisecond
	idsPerPoll   = 25
	// awaitFor is how long an activity waits for an action before it lets the workflow say what for.
	awaitFor = 3 * time.Minute
)

// poller asks for everyone's actions at once.
type poller struct {
	turn Turn
	// These three belong to whoever has the turn.
	began, next time.Time
	err         error

	mutex   sync.Mutex
	watched map[*watch]bool
}

// watch is one caller's view of one action.
type watch struct{ action *hcloud.Action }

func newPoller() *poller { return &poller{turn: NewTurn(), watched: map[*watch]bool{}} }

// AwaitActions waits for actions to end. One that ends in error is Refused; one that takes long, NotReady.
func (c Client) AwaitActions(ctx context.Context, actions ...*hcloud.Action) error {
	watches := c.poller.add(actions)
	defer c.poller.remove(watches)
	deadline := time.Now().Add(awaitFor)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		running, err := c.poller.outcome(watches)
		switch {
		case running == "" || err != nil:
			return err
		case time.Now().After(deadline):
			return failure.NotReady.Errorf("%s is still running", running)
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
		if err := c.poller.poll(ctx, c.Client); err != nil {
			return Classify("waiting for "+running, err)
		}
	}
}

// AwaitActionIDs is Await for actions that an earlier activity has started.
func (c Client) AwaitActionIDs(ctx context.Context, ids []int64) error {
	actions := make([]*hcloud.Action, len(ids))
	for i, id := range ids {
		actions[i] = &hcloud.Action{ID: id, Command: fmt.Sprintf("action %d", id), Status: hcloud.ActionStatusRunning}
	}
	return c.AwaitActions(ctx, actions...)
}

func (p *poller) add(actions []*hcloud.Action) (watches []*watch) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, action := range actions {
		if action != nil {
			w := &watch{action}
			p.watched[w], watches = true, append(watches, w)
		}
	}
	return watches
}

func (p *poller) remove(watches []*watch) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, w := range watches {
		delete(p.watched, w)
	}
}

// outcome returns the command of an action that still runs, or the error of one that has failed.
func (p *poller) outcome(watches []*watch) (running string, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, w := range watches {
		switch w.action.Status {
		case hcloud.ActionStatusError:
			return "", failure.Permanent.Errorf("%s", DescribeFailure(w.action))
		case hcloud.ActionStatusRunning:
			running = w.action.Command
		case hcloud.ActionStatusSuccess:
		}
	}
	return running, nil
}

// DescribeFailure says how an action has failed.
func DescribeFailure(action *hcloud.Action) string {
	return fmt.Sprintf("%s failed: %s (%s)", action.Command, action.ErrorMessage, action.ErrorCode)
}

// poll shares the outcome of one that began while it waited for its turn.
func (p *poller) poll(ctx context.Context, api *hcloud.Client) error {
	asked := time.Now()
	if err := p.turn.Take(ctx); err != nil {
		return err
	}
	defer p.turn.Give()
	if p.began.After(asked) {
		return p.err
	}
	if err := Sleep(ctx, time.Until(p.next)); err != nil {
		return err
	}
	began, ids := time.Now(), p.running()
	var err error
	for chunk := range slices.Chunk(ids, idsPerPoll) {
		var actions []*hcloud.Action
		actions, _, err = api.Action.List(ctx, hcloud.ActionListOpts{ID: chunk})
		if err != nil {
			break
		}
		p.update(actions)
	}
	if ctx.Err() == nil {
		// A few callers keep their own pace. It is the many that must be held back.
		requests := time.Duration(1 + len(ids)/idsPerPoll)
		p.began, p.err, p.next = began, err, began.Add(min(requests*PollInterval, time.Duration(len(ids))*100*time.Millisecond))
	}
	return err
}

func (p *poller) running() (ids []int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for w := range p.watched {
		if w.action.Status == hcloud.ActionStatusRunning {
			ids = append(ids, w.action.ID)
		}
	}
	return ids
}

func (p *poller) update(actions []*hcloud.Action) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for w := range p.watched {
		i := slices.IndexFunc(actions, func(a *hcloud.Action) bool { return a.ID == w.action.ID })
		if i >= 0 {
			w.action = actions[i]
		}
	}
}
