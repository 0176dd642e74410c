package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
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

		// If nobody has polled since, the listed pollers are dead. Otherwise the request was lost in a restart of
		// Temporal or of a worker, and is worth repeating.
		pollsAfter, err := s.lastPollTimes(ctx)
		if err != nil {
			return "", err
		}
		if slices.Equal(pollsBefore, pollsAfter) {
			break
		}
	}
	return "", s.Workers.NoWorkerError()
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
		return nil, s.Workers.NoWorkerError()
	}
	return pollTimes, err
}

// lastPollTimes returns when each worker last polled the main queue, as sorted Unix nanoseconds.
func (s *Session) lastPollTimes(ctx context.Context) ([]int64, error) {
	queue, err := s.DescribeTaskQueue(ctx, protocol.MainQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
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
