package session

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/slipway/slipway/internal/base/seal"
)

// slowTemporal lists one worker, and lets the first request for that worker's key time out.
type slowTemporal struct {
	client.Client
	backlog     int64
	pollsAgain  bool
	keyRequests int
}

func (s *slowTemporal) DescribeTaskQueue(
	context.Context, string, enums.TaskQueueType,
) (*workflowservice.DescribeTaskQueueResponse, error) {
	lastPoll := time.Unix(0, 0)
	if s.pollsAgain && s.keyRequests > 0 {
		lastPoll = lastPoll.Add(time.Second)
	}
	poller := &taskqueue.PollerInfo{LastAccessTime: timestamppb.New(lastPoll)}
	return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueue.PollerInfo{poller}}, nil
}

func (s *slowTemporal) WorkflowService() workflowservice.WorkflowServiceClient {
	return backlogService{backlog: s.backlog}
}

func (s *slowTemporal) ExecuteWorkflow(
	context.Context, client.StartWorkflowOptions, any, ...any,
) (client.WorkflowRun, error) {
	s.keyRequests++
	return keyRequest{timesOut: s.keyRequests == 1}, nil
}

type backlogService struct {
	workflowservice.WorkflowServiceClient
	backlog int64
}

func (s backlogService) DescribeTaskQueue(
	context.Context, *workflowservice.DescribeTaskQueueRequest, ...grpc.CallOption,
) (*workflowservice.DescribeTaskQueueResponse, error) {
	stats := &taskqueue.TaskQueueStats{ApproximateBacklogCount: s.backlog}
	return &workflowservice.DescribeTaskQueueResponse{Stats: stats}, nil
}

type keyRequest struct {
	client.WorkflowRun
	timesOut bool
}

func (r keyRequest) Get(_ context.Context, result any) error {
	if r.timesOut {
		return errors.New("the workflow has timed out")
	}
	*result.(*seal.Recipient) = "age1worker"
	return nil
}

func TestARequestThatTimesOutIsRepeatedUnlessTheWorkersAreDead(t *testing.T) {
	tests := map[string]struct {
		temporal slowTemporal
		areDead  bool
	}{
		"Temporal has not handed it out yet":  {temporal: slowTemporal{}},
		"the worker is busy with other tasks": {temporal: slowTemporal{backlog: 5, pollsAgain: true}},
		"it waits, and nobody polls":          {temporal: slowTemporal{backlog: 1}, areDead: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var config Config
			config.Settings.Temporal.Address = "127.0.0.1:7233"
			s := newSession(config)
			s.Client = &test.temporal

			recipient, err := s.Recipient(t.Context())
			if test.areDead {
				require.ErrorContains(t, err, "no worker is polling")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, seal.Recipient("age1worker"), recipient)
		})
	}
}
