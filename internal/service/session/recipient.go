package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
)

const (
	// workerTimeout is how long a command waits for a worker to appear, and then for it to answer.
	workerTimeout      = 8 * time.Second
	pollerPollInterval = 200 * time.Millisecond
	maxKeyRequests     = 3
)

// CheckWorker fails within seconds if no worker answers, where a query would hang. Temporal lists a poller for minutes
// after it has died, so only an answer proves that there is one. The embedded server always has a worker.
func (s *Session) CheckWorker(ctx context.Context) error {
	if s.IsEmbedded() {
		return nil
	}
	_, err := s.Recipient(ctx)
	return err
}

// Recipient returns the workers' public key, to which a command encrypts secrets.
func (s *Session) Recipient(ctx context.Context) (seal.Recipient, error) {
	if s.IsEmbedded() {
		key, err := s.workerKey(ctx)
		if err != nil {
			return "", err
		}
		return key.Recipient(), nil
	}

	if s.recipient == "" {
		recipient, err := s.requestRecipient(ctx)
		if err != nil {
			return "", err
		}
		s.recipient = recipient
	}
	return s.recipient, nil
}

// requestRecipient asks a worker of an external Temporal for its public key.
func (s *Session) requestRecipient(ctx context.Context) (seal.Recipient, error) {
	for range maxKeyRequests {
		pollsBefore, err := s.waitForPollers(ctx)
		if err != nil {
			return "", err
		}

		options := client.StartWorkflowOptions{
			ID:                       "key/" + uuid.NewString(),
			TaskQueue:                protocol.MainQueue,
			WorkflowExecutionTimeout: workerTimeout,
		}
		run, err := s.ExecuteWorkflow(ctx, options, protocol.WorkerKeyWorkflow)
		if err != nil {
			return "", err
		}
		var recipient seal.Recipient
		err = run.Get(ctx, &recipient)
		if err == nil {
			return recipient, nil
		}

		// Unless the workers are dead, the request is worth repeating. Temporal may have been too busy to hand it out in
		// time, or it was lost in a restart of Temporal or of a worker.
		areDead, err := s.areWorkersDead(ctx, pollsBefore)
		if err != nil {
			return "", err
		}
		if areDead {
			break
		}
	}
	return "", s.noWorkerError()
}

func (s *Session) noWorkerError() error {
	return fmt.Errorf("no worker is polling namespace %s at %s; start one with slipway worker",
		s.Namespace(), s.Address())
}

// waitForPollers returns lastPollTimes once there is a poller, since a worker or Temporal may only just have started.
// It counts attempts and not time, so that the time in which Temporal does not answer is not held against the workers.
func (s *Session) waitForPollers(ctx context.Context) ([]int64, error) {
	var pollTimes []int64
	var describeErr error
	backoff := wait.Backoff{Duration: pollerPollInterval, Steps: int(workerTimeout / pollerPollInterval)}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (bool, error) {
		pollTimes, describeErr = s.lastPollTimes(ctx)
		return len(pollTimes) > 0, describeErr
	})

	ranOutOfAttempts := err != nil && describeErr == nil && ctx.Err() == nil
	if ranOutOfAttempts {
		return nil, s.noWorkerError()
	}
	return pollTimes, err
}

// areWorkersDead reports whether tasks are waiting in the main queue, and yet no worker has polled since pollsBefore.
// The lack of new polls alone proves nothing, since one poll of an idle worker lasts a minute.
func (s *Session) areWorkersDead(ctx context.Context, pollsBefore []int64) (bool, error) {
	pollsAfter, err := s.lastPollTimes(ctx)
	if err != nil || !slices.Equal(pollsBefore, pollsAfter) {
		return false, err
	}

	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	queue, err := s.WorkflowService().DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
		Namespace:     s.Namespace(),
		TaskQueue:     &taskqueue.TaskQueue{Name: protocol.MainQueue, Kind: enums.TASK_QUEUE_KIND_NORMAL},
		TaskQueueType: enums.TASK_QUEUE_TYPE_WORKFLOW,
		ReportStats:   true,
	})
	if err != nil {
		return false, fmt.Errorf("asking Temporal at %s: %w", s.Address(), err)
	}
	return queue.GetStats().GetApproximateBacklogCount() > 0, nil
}

// lastPollTimes returns when each worker last polled the main queue, as sorted Unix nanoseconds.
func (s *Session) lastPollTimes(ctx context.Context) ([]int64, error) {
	queue, err := s.DescribeTaskQueue(ctx, protocol.MainQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return nil, fmt.Errorf("asking Temporal at %s: %w", s.Address(), err)
	}

	var pollTimes []int64
	for _, poller := range queue.GetPollers() {
		pollTimes = append(pollTimes, poller.GetLastAccessTime().AsTime().UnixNano())
	}
	slices.Sort(pollTimes)
	return pollTimes, nil
}
