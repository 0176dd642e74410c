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
	// shortTimeLimit is for the requests that have waited behind a template of the same folder that timed out. They will
	// most likely time out too, and a thousand servers must not each take the full time. An ordinary template needs a
	// thousandth of this.
	shortTimeLimit = 250 * time.Millisecond
)

//nolint:gochecknoglobals // The limit on processes, and so on memory, applies to the whole program.
var sharedPool = pool{slots: semaphore.NewWeighted(maxProcesses), queues: map[queueKey]*queue{}}

// pool keeps children between requests, because starting one takes as long as rendering hundreds of templates.
type pool struct {
	slots *semaphore.Weighted

	// mutex guards idle, queues and each queue's count.
	mutex  sync.Mutex
	idle   []*process
	queues map[queueKey]*queue
}

type queueKey struct{ cluster, task, folder string }

// queue lets one server at a time render a task's folder, so that a bad template leaves the other children free.
type queue struct {
	// requests counts those that are running or waiting. The queue is removed when there are none.
	requests int
	// lock guards hasTimedOut, and is held for the whole of a request.
	lock        *semaphore.Weighted
	hasTimedOut bool
}

// render has a child render the request's templates with the data.
func (p *pool) render(ctx context.Context, req request, data TemplateData) (response, error) {
	req, err := req.withData(data)
	if err != nil {
		return response{}, err
	}

	key := queueKey{cluster: data.Cluster, task: data.Task, folder: req.Folder}
	q := p.enqueue(key)
	defer p.dequeue(key)
	if err := q.lock.Acquire(ctx, 1); err != nil {
		return response{}, err
	}
	defer q.lock.Release(1)
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return response{}, err
	}
	defer p.slots.Release(1)

	if q.hasTimedOut {
		req.TimeLimit = shortTimeLimit
	}
	resp, err := p.callWithRetry(ctx, req)
	if resp.TimedOut {
		if q.hasTimedOut {
			resp.LimitExceeded.Message += " (it had less time, since it has just been stopped for another server)"
		}
		q.hasTimedOut = true
	}
	return resp, err
}

func (p *pool) enqueue(key queueKey) *queue {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.queues[key] == nil {
		p.queues[key] = &queue{lock: semaphore.NewWeighted(1)}
	}
	p.queues[key].requests++
	return p.queues[key]
}

func (p *pool) dequeue(key queueKey) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.queues[key].requests--
	if p.queues[key].requests == 0 {
		delete(p.queues, key)
	}
}

// callWithRetry repeats a request after a crash, in a new child and with a trace. A second crash shows that the
// template is the cause, and not someone who has killed the child. The trace shows which action it is, because the Go
// runtime exits on the spot when it is denied memory.
func (p *pool) callWithRetry(ctx context.Context, req request) (response, error) {
	resp, err := p.call(ctx, p.takeIdle(), req)
	_, crashed := errors.AsType[*crashError](err)
	if !crashed {
		return resp, err
	}

	req.Trace = true
	resp, err = p.call(ctx, nil, req)
	crash, crashed := errors.AsType[*crashError](err)
	if crashed && crash.position != nil {
		return response{LimitExceeded: &FileError{Position: *crash.position, Message: outOfMemoryMessage}}, nil
	}
	return resp, err
}

// call starts a child if it is given none. Afterwards the child is either idle or stopped.
func (p *pool) call(ctx context.Context, child *process, req request) (response, error) {
	if child == nil {
		started, err := startProcess()
		if err != nil {
			return response{}, err
		}
		child = started
	}

	resp, err := child.call(ctx, req)
	if err != nil || resp.LimitExceeded != nil {
		child.Stop()
	} else {
		p.putIdle(child)
	}
	return resp, err
}

// takeIdle returns the child that was used last, or nil if none is idle.
func (p *pool) takeIdle() *process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return nil
	}

	last := len(p.idle) - 1
	child := p.idle[last]
	p.idle = p.idle[:last]
	child.idleTimer.Stop()
	return child
}

func (p *pool) putIdle(child *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, child)
	child.idleTimer = time.AfterFunc(idleTimeout, func() { p.stopIfIdle(child) })
}

func (p *pool) stopIfIdle(child *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i := slices.Index(p.idle, child)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		child.Stop()
	}
}
