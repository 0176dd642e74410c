package payload

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxProcesses = 4
	idleTimeout  = 30 * time.Second
	// shortTimeLimit is for those who waited behind an endless template of the same task. Most likely theirs is too,
	// and a thousand servers must not take the full time each. An ordinary template needs a thousandth of it.
	shortTimeLimit = 250 * time.Millisecond
)

//nolint:gochecknoglobals // The limit on processes, and so on memory, is one for the whole program.
var processes = pool{slots: semaphore.NewWeighted(maxProcesses), queues: map[string]*queue{}}

// pool keeps children between requests, since starting one takes as long as hundreds of templates do.
type pool struct {
	slots *semaphore.Weighted
	// mutex guards the rest.
	mutex  sync.Mutex
	idle   []*process
	queues map[string]*queue
}

// queue lets one server at a time render a task's folder, so that a bad template leaves the other processes free.
type queue struct {
	members int
	turn    *semaphore.Weighted
	// timedOut belongs to whoever has the turn.
	timedOut bool
}

func (p *pool) render(ctx context.Context, r request) (reply, error) {
	q, leave := p.join(r.Facts.Cluster + "/" + r.Facts.Task + "/" + r.Folder)
	defer leave()
	if err := q.turn.Acquire(ctx, 1); err != nil {
		return reply{}, err
	}
	defer q.turn.Release(1)
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return reply{}, err
	}
	defer p.slots.Release(1)
	if q.timedOut {
		r.TimeLimit = shortTimeLimit
	}
	answer, err := p.askTwice(ctx, r)
	if answer.TimedOut && q.timedOut {
		answer.Runaway.Message += " (it had less time, since it has just been stopped for another server)"
	}
	if answer.TimedOut {
		q.timedOut = true
	}
	return answer, err
}

func (p *pool) join(name string) (q *queue, leave func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.queues[name] == nil {
		p.queues[name] = &queue{turn: semaphore.NewWeighted(1)}
	}
	q = p.queues[name]
	q.members++
	return q, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		q.members--
		if q.members == 0 {
			delete(p.queues, name)
		}
	}
}

// askTwice repeats a request after a crash, with a trace. That tells a template's fault from a child that
// someone has killed, and finds the action: the runtime dies on the spot when it is denied memory.
func (p *pool) askTwice(ctx context.Context, r request) (reply, error) {
	answer, err := p.ask(ctx, p.takeIdle(), r)
	_, crashed := errors.AsType[*crashError](err)
	if !crashed {
		return answer, err
	}
	r.Trace = true
	answer, err = p.ask(ctx, nil, r)
	if crash, crashed := errors.AsType[*crashError](err); crashed && crash.at != nil {
		return reply{Runaway: &FileError{Position: *crash.at, Message: tooMuchMemory}}, nil
	}
	return answer, err
}

// ask starts a process if it is given none.
func (p *pool) ask(ctx context.Context, child *process, r request) (answer reply, err error) {
	if child == nil {
		child, err = startProcess()
		if err != nil {
			return reply{}, err
		}
	}
	answer, err = child.ask(ctx, r)
	if err != nil || answer.Runaway != nil {
		child.Stop()
	} else {
		p.putIdle(child)
	}
	return answer, err
}

func (p *pool) takeIdle() *process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	child := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	child.idle.Stop()
	return child
}

func (p *pool) putIdle(child *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, child)
	child.idle = time.AfterFunc(idleTimeout, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		i := slices.Index(p.idle, child)
		if i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			child.Stop()
		}
	})
}
