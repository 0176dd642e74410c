package runs

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// The functions below are the ways in which a run can react to an update.

func answers(err error) func(*fakeTemporal) {
	return func(f *fakeTemporal) { f.onUpdate = func(context.Context) error { return err } }
}

func hasOlderWorker(f *fakeTemporal) { answers(errors.New("unknown update pause. KnownUpdates=[]"))(f) }

func keepsFailing(f *fakeTemporal) {
	notReady := serviceerror.NewWorkflowNotReady("its workflow task is failing")
	f.answers[firstRunID] = notReady
	answers(notReady)(f)
}

func losesItsWorker(f *fakeTemporal) {
	f.answers[firstRunID] = serviceerror.NewDeadlineExceeded("timed out")
	f.onUpdate = func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
}

func newController(t *testing.T, temporal *fakeTemporal) Controller {
	t.Helper()
	return Controller{Cluster: load(t, temporal, &fakeWorkers{}), Operator: &fakeOperator{}}
}

func TestPauseSucceedsOnlyIfTheRunConfirmsIt(t *testing.T) {
	signalled := []string{"signal pause " + firstRunID}
	for name, test := range map[string]struct {
		run   func(*fakeTemporal)
		err   string
		calls []string
	}{
		"the run answers":          {run: answers(nil), calls: []string{"update pause"}},
		"the run refuses":          {run: answers(failure.Permanent.Errorf("it is cancelled")), err: "it is cancelled"},
		"the run has closed":       {run: answers(serviceerror.NewNotFound("")), err: "run 1 has ended"},
		"the worker is older":      {run: hasOlderWorker, err: "a script may still start", calls: signalled},
		"the run keeps failing":    {run: keepsFailing, err: "its workflow task is failing", calls: signalled},
		"the last worker has died": {run: losesItsWorker, err: "no worker is polling", calls: signalled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				temporal := newFakeTemporal()
				temporal.addRun(newRequest(cluster.Destroy))
				controller := newController(t, temporal)
				test.run(temporal)

				err := controller.Pause(t.Context())
				if test.err == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, test.err)
				}
				assert.Equal(t, test.calls, temporal.calls)
			})
		})
	}
}

func TestCancelGoesToTheServersOnlyIfTheRunCannotPassItOn(t *testing.T) {
	toRun := []string{"signal cancel " + firstRunID, "cancel " + firstRunID}
	toServer := "signal " + protocol.RunUpdateSignal + " " + serverID
	for name, test := range map[string]struct {
		run  func(*fakeTemporal)
		then []string
	}{
		"the run answers":       {run: answers(nil), then: []string{"update cancel"}},
		"the run has ended":     {run: answers(failure.RunEnded.Errorf("too late")), then: []string{}},
		"the worker is older":   {run: hasOlderWorker, then: []string{toServer}},
		"the run keeps failing": {run: keepsFailing, then: []string{toServer}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				temporal := newFakeTemporal()
				temporal.addRun(newRequest(cluster.Destroy))
				controller := newController(t, temporal)
				test.run(temporal)

				require.NoError(t, controller.requestCancel(t.Context()))
				assert.Equal(t, toRun, temporal.calls[:2])
				assert.Equal(t, test.then, temporal.calls[2:])
			})
		})
	}
}

func TestResumeIsSentOnlyIfSomethingIsPaused(t *testing.T) {
	for name, test := range map[string]struct {
		control   protocol.Control
		task      dag.Status
		wasPaused bool
	}{
		"nothing is paused":          {task: dag.Completed},
		"the run is paused":          {control: protocol.Control{Paused: true}, task: dag.Completed, wasPaused: true},
		"a task has paused":          {task: dag.Paused, wasPaused: true},
		"the run has been cancelled": {control: protocol.Control{Cancelled: true}, task: dag.Paused},
	} {
		t.Run(name, func(t *testing.T) {
			temporal := newFakeTemporal()
			temporal.addRun(newRequest(cluster.Destroy)).Control = test.control
			job := &protocol.Job{}
			job.Statuses = []dag.Status{test.task}
			temporal.answers[serverID] = protocol.ServerState{Name: "web", Job: job}

			wasPaused, err := newController(t, temporal).Resume(t.Context())
			require.NoError(t, err)
			assert.Equal(t, test.wasPaused, wasPaused)
			assert.Equal(t, test.wasPaused, len(temporal.calls) > 0)
		})
	}
}

func TestResumeNeedsNoConfirmationFromAnOlderWorker(t *testing.T) {
	temporal := newFakeTemporal()
	temporal.addRun(newRequest(cluster.Destroy)).Control.Paused = true
	hasOlderWorker(temporal)

	_, err := newController(t, temporal).Resume(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"signal resume " + firstRunID}, temporal.calls)
}

func TestAnApprovalThatAnOlderWorkerDropsIsAnError(t *testing.T) {
	temporal := newFakeTemporal()
	progress := temporal.addRun(newRequest(cluster.Destroy))
	progress.PlanSummary.ChangeSet = "shown"
	hasOlderWorker(temporal)
	controller := newController(t, temporal)

	assert.ErrorContains(t, controller.Approve(t.Context(), "shown"), "no longer waiting")
	progress.ApprovedBy = "bob"
	assert.NoError(t, controller.Approve(t.Context(), "shown"))
	assert.ErrorContains(t, controller.Approve(t.Context(), "another"), "no longer waiting")
}

func TestOnlyWhatKeepsFailingAfterACancelIsPersistent(t *testing.T) {
	tracker := failureTracker{}
	isPersistent := func(failure entity.Failure) bool {
		_, found := tracker.findPersistent([]entity.Failure{failure})
		return found
	}
	activity := func(failures int) entity.Failure {
		return entity.Failure{WorkflowID: firstRunID, Activity: "TellServers", ActivityID: "7", Count: failures}
	}

	assert.False(t, isPersistent(activity(100)), "the cancel may yet end it")
	assert.False(t, isPersistent(activity(100+maxFailuresAfterCancel-1)))
	assert.True(t, isPersistent(activity(100+maxFailuresAfterCancel)))
	assert.True(t, isPersistent(entity.Failure{WorkflowID: serverID, Count: 2}), "a workflow task")
}
