package fleet_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// claim is a machine that phones home, some time after the workflow has started.
type claim struct {
	name string
	at   time.Duration
}

// runFleet runs a Fleet workflow until it is closed after an hour, and returns the servers of each run that it has
// requested. The first runs fail with runErrors.
func runFleet(t *testing.T, registry enrollment.Registry, claims []claim, runErrors ...error) [][]string {
	env := wftest.NewEnvironment()

	var runs [][]string
	wftest.Stub(env, protocol.RunEnrolled, func(string) (protocol.None, error) {
		if len(runErrors) == 0 {
			return protocol.None{}, nil
		}
		err := runErrors[0]
		runErrors = runErrors[1:]
		return protocol.None{}, err
	})
	env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
		encoded, err := env.QueryWorkflow(protocol.StatusQuery)
		require.NoError(t, err)
		var current enrollment.Registry
		require.NoError(t, encoded.Get(&current))
		runs = append(runs, current.Running)
	})

	for _, c := range claims {
		env.RegisterDelayedCallback(func() {
			env.UpdateWorkflow(protocol.ClaimUpdate, c.name, &testsuite.TestUpdateCallback{}, proposal(c.name))
		}, c.at)
	}
	env.RegisterDelayedCallback(func() {
		amendment := enrollment.Amendment{Close: true}
		env.UpdateWorkflow(protocol.AmendUpdate, "close", &testsuite.TestUpdateCallback{}, amendment)
	}, time.Hour)

	env.ExecuteWorkflow(protocol.FleetWorkflow, registry)
	require.NoError(t, env.GetWorkflowError())
	return runs
}

func proposal(name string) enrollment.Proposal {
	return enrollment.Proposal{Claim: enrollment.Claim{MachineID: name}, Address: name, SpecName: name}
}

func TestRunsForEnrolledMachines(t *testing.T) {
	busy := failure.NotReady.Errorf("another run holds the cluster")

	tests := map[string]struct {
		registry  enrollment.Registry
		claims    []claim
		runErrors []error
		want      [][]string
	}{
		"no machine needs no run": {},
		"machines that boot together share a run": {
			claims: []claim{{"b", time.Minute}, {"a", time.Minute + 500*time.Millisecond}},
			want:   [][]string{{"a", "b"}},
		},
		"a later machine gets a run of its own": {
			claims: []claim{{"a", time.Minute}, {"b", 2 * time.Minute}},
			want:   [][]string{{"a"}, {"b"}},
		},
		"a run waits for the cluster, and takes along who enrolls meanwhile": {
			claims:    []claim{{"a", time.Minute}, {"b", time.Minute + 4*time.Second}},
			runErrors: []error{busy, busy},
			want:      [][]string{{"a"}, {"a"}, {"a", "b"}},
		},
		"a failed run is not repeated": {
			claims:    []claim{{"a", time.Minute}},
			runErrors: []error{failure.Permanent.Errorf("a task failed")},
			want:      [][]string{{"a"}},
		},
		"a run that was requested before continuing as new gets no more servers": {
			registry: enrollment.Registry{Running: []string{"a"}, RunningSince: time.Unix(1, 0), Due: []string{"b"}},
			want:     [][]string{{"a"}, {"b"}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, runFleet(t, test.registry, test.claims, test.runErrors...))
		})
	}
}

func TestTheRegistrySurvivesContinuingAsNew(t *testing.T) {
	env := wftest.NewEnvironment()
	var decision any
	callback := &testsuite.TestUpdateCallback{OnComplete: func(response any, _ error) { decision = response }}
	env.RegisterDelayedCallback(func() {
		env.UpdateWorkflow(protocol.ClaimUpdate, "a", callback, proposal("a"))
	}, time.Minute)
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow("wake up", nil)
	}, time.Minute+time.Millisecond)
	env.ExecuteWorkflow(protocol.FleetWorkflow, enrollment.Registry{Cluster: "shop"})

	registry := wftest.ContinuedAsNew[enrollment.Registry](t, env)
	assert.Equal(t, enrollment.Decision{Status: enrollment.Enrolled, Name: "a"}, decision)
	assert.NotNil(t, registry.FindMachine("a"))
	assert.Equal(t, []string{"a"}, registry.Due)
}
