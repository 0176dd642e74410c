package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
)

// workerPatience is how long a command waits for any worker to answer.
const workerPatience = 8 * time.Second

// NoWorkerError is the error for a Temporal on which nothing answers for Slipway.
func (s *Session) NoWorkerError() error {
	if s.IsEmbedded() {
		return fmt.Errorf("the embedded server does not answer; see %s", s.dir.LogPath())
	}
	return fmt.Errorf("no worker is polling namespace %s at %s; start one with slipway worker", s.Namespace(), s.Address())
}

// DescribeWorker says who carries out runs.
func (s *Session) DescribeWorker() string {
	switch {
	case !s.IsEmbedded():
		return "one is polling"
	case s.HasPersistentWorker():
		return "slipway server"
	}
	return "each command is its own; --detach needs slipway server"
}

// CheckWorker fails within seconds where a query would otherwise hang.
// Temporal remembers a poller for minutes after its end, so only an answer proves one.
func (s *Session) CheckWorker(ctx context.Context) error {
	if s.IsEmbedded() {
		return nil
	}
	_, err := s.Recipient(ctx)
	return err
}

// Recipient returns what to seal secrets to, so that the workers can open them.
func (s *Session) Recipient(ctx context.Context) (seal.Recipient, error) {
	if s.IsEmbedded() {
		key, err := s.workerKey(ctx)
		if err != nil {
			return "", err
		}
		return key.Recipient(), nil
	}
	const mostTries = 3
	for try := 1; s.recipient == ""; try++ {
		before, err := s.awaitPollers(ctx)
		if err != nil {
			return "", err
		}
		options := client.StartWorkflowOptions{ID: "key/" + uuid.NewString(), TaskQueue: protocol.MainQueue, WorkflowExecutionTimeout: workerPatience}
		run, err := s.ExecuteWorkflow(ctx, options, protocol.WorkerKeyWorkflow)
		if err != nil {
			return "", err
		}
		if run.Get(ctx, &s.recipient) == nil {
			break
		}
		// If the pollers have changed, the question was lost with a Temporal or a worker that restarted.
		after, err := s.lastPolls(ctx)
		if err != nil {
			return "", err
		}
		if slices.Equal(before, after) || try == mostTries {
			return "", s.NoWorkerError()
		}
	}
	return s.recipient, nil
}

// awaitPollers allows for a worker, or a Temporal, that has only just started. Time in which Temporal does not answer is not counted.
func (s *Session) awaitPollers(ctx context.Context) ([]int64, error) {
	const pause = 200 * time.Millisecond
	for range workerPatience / pause {
		polls, err := s.lastPolls(ctx)
		if err != nil || len(polls) > 0 {
			return polls, err
		}
		time.Sleep(pause)
	}
	return nil, s.NoWorkerError()
}

// lastPolls returns when each worker last asked for work, in order.
func (s *Session) lastPolls(ctx context.Context) ([]int64, error) {
	queue, err := s.DescribeTaskQueue(ctx, protocol.MainQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return nil, fmt.Errorf("asking Temporal at %s: %w", s.Address(), err)
	}
	var polls []int64
	for _, poller := range queue.GetPollers() {
		polls = append(polls, poller.GetLastAccessTime().AsTime().UnixNano())
	}
	slices.Sort(polls)
	return polls, nil
}
