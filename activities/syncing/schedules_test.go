package syncing

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
)

// fakeSchedules holds Schedules by ID. If err is set, every call fails with it.
type fakeSchedules struct {
	client.ScheduleClient
	byID map[string]*client.Schedule
	err  error
}

type clientWithSchedules struct {
	client.Client
	schedules *fakeSchedules
}

func (c clientWithSchedules) ScheduleClient() client.ScheduleClient { return c.schedules }

func (s *fakeSchedules) Create(ctx context.Context, options client.ScheduleOptions) (client.ScheduleHandle, error) {
	if s.err != nil {
		return nil, s.err
	}
	if s.byID[options.ID] != nil {
		return nil, temporal.ErrScheduleAlreadyRunning
	}
	s.byID[options.ID] = &client.Schedule{Spec: &options.Spec, Action: options.Action, State: &client.ScheduleState{}}
	return s.GetHandle(ctx, options.ID), nil
}

func (s *fakeSchedules) GetHandle(_ context.Context, id string) client.ScheduleHandle {
	return fakeScheduleHandle{schedules: s, id: id}
}

type fakeScheduleHandle struct {
	client.ScheduleHandle
	schedules *fakeSchedules
	id        string
}

func (h fakeScheduleHandle) Update(_ context.Context, options client.ScheduleUpdateOptions) error {
	description := client.ScheduleDescription{Schedule: *h.schedules.byID[h.id]}
	update, err := options.DoUpdate(client.ScheduleUpdateInput{Description: description})
	h.schedules.byID[h.id] = update.Schedule
	return err
}

func (h fakeScheduleHandle) Delete(context.Context) error {
	if h.schedules.err != nil {
		return h.schedules.err
	}
	if h.schedules.byID[h.id] == nil {
		return serviceerror.NewNotFound("no such schedule")
	}
	delete(h.schedules.byID, h.id)
	return nil
}

// reconcileEvery reconciles the Schedules for a spec that has this sync.every.
func reconcileEvery(t *testing.T, schedules *fakeSchedules, every time.Duration) error {
	env := activitytest.New(t)
	want := env.StoreDesired(desired.Cluster{Sync: desired.Sync{Every: text.Duration(every)}})
	s := scheduler{client: clientWithSchedules{schedules: schedules}, blobs: env.Blobs}
	_, err := s.reconcile(t.Context(), protocol.BlobRef{Cluster: "shop", Digest: want})
	return err
}

func TestTheLifeOfASchedule(t *testing.T) {
	schedules := &fakeSchedules{byID: map[string]*client.Schedule{}}
	id := protocol.SyncID("shop")

	require.NoError(t, reconcileEvery(t, schedules, time.Minute))
	require.Len(t, schedules.byID, 1)
	action, _ := schedules.byID[id].Action.(*client.ScheduleWorkflowAction)
	assert.Equal(t, protocol.ScheduleQueue, action.TaskQueue)
	assert.Equal(t, []any{protocol.SyncRequest{Cluster: "shop", Scheduled: true}}, action.Args)

	schedules.byID[id].State.Paused = true
	require.NoError(t, reconcileEvery(t, schedules, time.Hour))
	assert.Equal(t, time.Hour, schedules.byID[id].Spec.Intervals[0].Every)
	assert.True(t, schedules.byID[id].State.Paused)

	require.NoError(t, reconcileEvery(t, schedules, 0))
	assert.Empty(t, schedules.byID)
}

func TestATemporalThatRefusesSchedulesFailsOnlyASpecThatWantsOne(t *testing.T) {
	schedules := &fakeSchedules{err: serviceerror.NewPermissionDenied("no schedules", "")}
	require.NoError(t, reconcileEvery(t, schedules, 0))

	err := reconcileEvery(t, schedules, time.Minute)
	require.ErrorContains(t, err, "sync.every")
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
}
