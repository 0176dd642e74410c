package runs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func TestIsSameWork(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*protocol.Request)
		isSame bool
	}{
		"another requester":   {func(r *protocol.Request) { r.RequestedBy = "bob" }, true},
		"other credentials":   {func(r *protocol.Request) { r.Credentials = "new" }, true},
		"--no-refresh":        {func(r *protocol.Request) { r.NoRefresh = true }, true},
		"a moved line":        {func(r *protocol.Request) { r.Places = map[string]string{"old": "c.yaml:3"} }, true},
		"servers in reverse":  {func(r *protocol.Request) { r.Servers = []string{"b", "a"} }, true},
		"fewer servers":       {func(r *protocol.Request) { r.Servers = []string{"a"} }, false},
		"--exclude":           {func(r *protocol.Request) { r.Exclude = []string{"a"} }, false},
		"--replace":           {func(r *protocol.Request) { r.Replace = []string{"a"} }, false},
		"--force":             {func(r *protocol.Request) { r.Force = true }, false},
		"another spec":        {func(r *protocol.Request) { r.Desired = "new" }, false},
		"another operation":   {func(r *protocol.Request) { r.Operation = cluster.Destroy }, false},
		"a ledger correction": {func(r *protocol.Request) { r.Correction.Task = "app" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			first := newRequest(cluster.Apply)
			first.Servers = []string{"a", "b"}
			second := first
			test.change(&second)
			assert.Equal(t, test.isSame, IsSameWork(first, second))
		})
	}
}

// countingLaunch returns a launch, and how often it has been prepared.
func countingLaunch(operation cluster.Operation) (Launch, *int) {
	count := new(int)
	prepare := func(*protocol.Request) error {
		*count++
		return nil
	}
	return Launch{Request: newRequest(operation), Prepare: prepare}, count
}

func TestALaunchAttachesToTheSameWorkWithoutAsking(t *testing.T) {
	temporal := newFakeTemporal()
	temporal.addRun(newRequest(cluster.Destroy))
	launcher := Launcher{Cluster: load(t, temporal, &fakeWorkers{}), Operator: &fakeOperator{}}
	launch, prepared := countingLaunch(cluster.Destroy)

	workflowID, err := launcher.StartOrAttach(t.Context(), launch)
	require.NoError(t, err)
	assert.Equal(t, firstRunID, workflowID)
	assert.Zero(t, *prepared)
	assert.Empty(t, temporal.calls)
}

func TestALaunchAttachesToTheRunThatTookItsNumber(t *testing.T) {
	temporal := newFakeTemporal()
	launcher := Launcher{Cluster: load(t, temporal, &fakeWorkers{}), Operator: &fakeOperator{}}
	temporal.addRun(newRequest(cluster.Destroy))
	launch, _ := countingLaunch(cluster.Destroy)

	workflowID, err := launcher.StartOrAttach(t.Context(), launch)
	require.NoError(t, err)
	assert.Equal(t, firstRunID, workflowID)
	assert.Empty(t, temporal.calls)
}

func TestALaunchSkipsTheNumberOfARunThatWasNeverAdmittedAndAsksOnce(t *testing.T) {
	temporal := newFakeTemporal()
	temporal.addRun(newRequest(cluster.Destroy))
	temporal.closed[firstRunID] = true
	launcher := Launcher{Cluster: load(t, temporal, &fakeWorkers{}), Operator: &fakeOperator{}}
	launch, prepared := countingLaunch(cluster.Destroy)

	workflowID, err := launcher.StartOrAttach(t.Context(), launch)
	require.NoError(t, err)
	assert.Equal(t, "run/shop/2", workflowID)
	assert.Equal(t, []string{"start run/shop/2"}, temporal.calls)
	assert.Equal(t, 1, *prepared)
}

func TestARunThatCannotBeTrustedIsNotAttachedTo(t *testing.T) {
	for name, change := range map[string]func(*ActiveRun, *Launch){
		"it is cancelled":      func(run *ActiveRun, _ *Launch) { run.Control.Cancelled = true },
		"its query fails":      func(run *ActiveRun, _ *Launch) { run.QueryFails = true },
		"a secret has changed": func(run *ActiveRun, launch *Launch) { launch.StaleSecretsNonce = run.Nonce },
	} {
		t.Run(name, func(t *testing.T) {
			temporal := newFakeTemporal()
			temporal.addRun(newRequest(cluster.Destroy))
			active := load(t, temporal, &fakeWorkers{}).Active
			launch := pendingLaunch{Launch: Launch{Request: newRequest(cluster.Destroy)}}
			require.True(t, launch.canAttachTo(active))

			change(active, &launch.Launch)
			assert.False(t, launch.canAttachTo(active))
		})
	}
}

func TestWhoMaySupersedeARun(t *testing.T) {
	const underWay, abandoned = "slipway server", ""
	yes := fakeOperator{assumesYes: true}
	for name, test := range map[string]struct {
		runWorker string
		operator  fakeOperator
		policy    ConflictPolicy
		isDryRun  bool
		review    error
		err       string
	}{
		"--yes, an abandoned run":      {runWorker: abandoned, operator: yes},
		"--yes, a run under way":       {runWorker: underWay, operator: yes, err: "--yes does not cancel it"},
		"--supersede, a run under way": {runWorker: underWay, policy: ConflictPolicy{Supersede: true}},
		"--wait, a run under way":      {runWorker: underWay, policy: ConflictPolicy{Wait: true}, err: "started first"},
		"a person is asked":            {runWorker: underWay, operator: fakeOperator{isInteractive: true}, err: "declined"},
		"nobody can be asked":          {runWorker: abandoned, err: "declined"},
		"a dry run":                    {policy: ConflictPolicy{Supersede: true}, isDryRun: true, err: "cancels nothing"},
		"a plan that is declined":      {policy: ConflictPolicy{Supersede: true}, review: errDeclined, err: "declined"},
	} {
		t.Run(name, func(t *testing.T) {
			temporal := newFakeTemporal()
			temporal.addRun(newRequest(cluster.Destroy))
			launcher := Launcher{
				Cluster:    load(t, temporal, &fakeWorkers{runWorker: test.runWorker}),
				Operator:   &test.operator,
				OnConflict: test.policy,
			}
			launch := Launch{Request: newRequest(cluster.Converge), Review: func() error { return test.review }}
			launch.Request.DryRun = test.isDryRun

			err := launcher.confirmSupersede(t.Context(), &pendingLaunch{Launch: launch})
			if test.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.err)
			}
		})
	}
}

func TestYesDoesNotSupersedeARunThatWasResumedDuringTheReview(t *testing.T) {
	temporal := newFakeTemporal()
	temporal.addRun(newRequest(cluster.Destroy))
	workers := &fakeWorkers{}
	launcher := Launcher{Cluster: load(t, temporal, workers), Operator: &fakeOperator{assumesYes: true}}
	resumeRun := func() error {
		workers.runWorker = "another command"
		return nil
	}

	_, err := launcher.StartOrAttach(t.Context(), Launch{Request: newRequest(cluster.Converge), Review: resumeRun})
	assert.ErrorContains(t, err, "another command is carrying it out")
	assert.NotContains(t, temporal.calls, "signal cancel "+firstRunID)
}

func TestWaitStartsOverIfAnotherRunStartsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		temporal := newFakeTemporal()
		temporal.addRun(newRequest(cluster.Destroy))
		operator := &fakeOperator{}
		launcher := Launcher{
			Cluster:    load(t, temporal, &fakeWorkers{runWorker: "slipway server"}),
			Operator:   operator,
			OnConflict: ConflictPolicy{Wait: true},
		}
		// The launcher's snapshot still has the run, so it finds the run's end only by its second poll.
		temporal.closed[firstRunID] = true
		start := time.Now()

		attempts := 0
		err := launcher.WaitThen(t.Context(), func() error {
			attempts++
			if attempts == 1 {
				return errOvertaken
			}
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, 2, attempts)
		assert.Equal(t, idlePollInterval, time.Since(start))
		assert.Len(t, operator.said, 1)
	})
}

func TestARunWhoseQueryFailsIsStillActive(t *testing.T) {
	temporal := newFakeTemporal()
	temporal.answers[firstRunID] = serviceerror.NewQueryFailed("panic")

	active := load(t, temporal, &fakeWorkers{}).Active
	require.NotNil(t, active)
	assert.True(t, active.QueryFails)
	assert.Equal(t, 1, active.Number)
}
