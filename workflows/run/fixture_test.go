package run_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// fixture is one execution of the Run workflow, with stubs for its activities and child workflows, and fake servers.
// A test changes the fields, schedules commands with at, calls run, and then looks at the result and at the calls.
type fixture struct {
	t     *testing.T
	env   *testsuite.TestWorkflowEnvironment
	input protocol.RunInput

	// scope and plan are what the preflight finds.
	scope   protocol.Scope
	plan    protocol.PlanSummary
	servers []*fakeServer
	// gates is how the Converge workflow behaves. It is nil for a cluster without Kubernetes.
	gates *fakeGates
	// errors makes the calls with these labels fail.
	errors map[string]error

	// mutex guards the records below, since stubs run in goroutines of their own.
	mutex sync.Mutex
	phase protocol.Phase
	calls []call
	// events holds the states of the events that the run has emitted.
	events []string
	// end is what the run recorded when it released the cluster.
	end     *cluster.RunEnd
	updates int
}

// call is a call to an activity or a child workflow, and the phase that the run showed at the time.
type call struct {
	phase protocol.Phase
	label string
}

// newFixture returns a run of the operation on one server, in which everything succeeds.
func newFixture(t *testing.T, operation cluster.Operation) *fixture {
	f := &fixture{
		t:      t,
		env:    wftest.NewEnvironment(),
		errors: map[string]error{},
	}
	f.input.Request = protocol.Request{Cluster: "shop", Operation: operation, RequestedBy: "ada"}
	if operation.Traits().Desired != cluster.DesiredNone {
		f.input.Desired = "desired"
	}
	f.plan.ChangeSet = "change-set"
	f.setServers(fakeServer{})

	f.env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
		phase := f.progress().Phase
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.phase = phase
	})
	// An activity that no test knows of succeeds, and is not recorded. A new phase therefore needs no stub in the
	// tests of the others. It can still change their outcome, by how it treats a pause, a cancel or a failed server.
	wftest.StubAllOthers(f.env)
	f.stubActivities()
	f.stubServers()
	f.stubChildWorkflows()
	return f
}

// setServers selects all of the servers for the run.
func (f *fixture) setServers(servers ...fakeServer) {
	f.servers = nil
	f.scope.Selected = nil
	for i := range servers {
		f.servers = append(f.servers, &servers[i])
		f.scope.Selected.Add(i)
	}
	f.scope.ServerCount = len(servers)
	f.scope.RosterCount = len(servers)
}

// addDroppedServer adds a server that has left the spec.
func (f *fixture) addDroppedServer(server fakeServer) {
	f.plan.RemoveServers.Add(len(f.servers))
	f.servers = append(f.servers, &server)
	f.scope.RosterCount++
}

// at calls do once this much time has passed in the workflow. It fails the test if the workflow ends before.
func (f *fixture) at(elapsed time.Duration, do func()) {
	wasCalled := false
	f.env.RegisterDelayedCallback(func() {
		wasCalled = true
		do()
	}, elapsed)
	f.t.Cleanup(func() { assert.True(f.t, wasCalled, "the workflow ended before %s had passed", elapsed) })
}

// run executes the workflow, and returns its result however it ended.
func (f *fixture) run() protocol.RunResult {
	f.t.Helper()
	f.env.ExecuteWorkflow(protocol.RunWorkflow, f.input)
	require.True(f.t, f.env.IsWorkflowCompleted())

	progress := f.progress()
	require.Equal(f.t, protocol.PhaseEnded, progress.Phase, "the workflow's error is: %v", f.env.GetWorkflowError())
	return progress.RunResult
}

// runUntilItContinuesAsNew suggests continuing as new after a while, and returns the input of the next execution.
func (f *fixture) runUntilItContinuesAsNew(elapsed time.Duration) protocol.RunInput {
	f.t.Helper()
	f.at(elapsed, func() {
		f.env.SetContinueAsNewSuggested(true)
		f.env.SignalWorkflow(protocol.ReportSignal, protocol.ServerReport{Nonce: "another run's"})
	})
	f.env.ExecuteWorkflow(protocol.RunWorkflow, f.input)
	return wftest.ContinuedAsNew[protocol.RunInput](f.t, f.env)
}

func (f *fixture) suggestContinuingAsNewAfterAnyActivity() {
	f.env.SetOnActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) {
		f.env.SetContinueAsNewSuggested(true)
	})
}

func (f *fixture) progress() *protocol.RunProgress {
	return wftest.Status[protocol.RunInput](f.t, f.env).Progress
}

// record notes a call, and returns the error that the test has set for it.
func (f *fixture) record(format string, args ...any) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	label := fmt.Sprintf(format, args...)
	f.calls = append(f.calls, call{phase: f.phase, label: label})
	return f.errors[label]
}

// fail makes the call with this label fail permanently.
func (f *fixture) fail(label, message string) {
	f.errors[label] = failure.Permanent.Errorf("%s", message)
}

// labels returns the labels of the calls so far. With prefixes, it returns only those that start with one of them.
func (f *fixture) labels(prefixes ...string) []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()

	var labels []string
	for _, c := range f.calls {
		matches := func(prefix string) bool { return strings.HasPrefix(c.label, prefix) }
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, matches) {
			labels = append(labels, c.label)
		}
	}
	return labels
}

// callsByPhase returns one line for each phase that has made calls, such as "admission: admit".
func (f *fixture) callsByPhase() []string {
	var lines []string
	for i, c := range f.calls {
		if i > 0 && f.calls[i-1].phase == c.phase {
			lines[len(lines)-1] += ", " + c.label
		} else {
			lines = append(lines, fmt.Sprintf("%s: %s", c.phase, c.label))
		}
	}
	return lines
}

// answer is what has become of an update so far.
type answer struct {
	isAnswered bool
	result     protocol.CommandResult
	err        error
	// callsBefore holds the labels of the calls that had been made when the answer came.
	callsBefore []string
}

// update sends a command as an update. The answer is filled in when it comes.
func (f *fixture) update(name string, command protocol.Command) *answer {
	a := &answer{}
	complete := func(result any, err error) {
		a.isAnswered = true
		a.result, _ = result.(protocol.CommandResult)
		a.err = err
		a.callsBefore = f.labels()
	}

	f.updates++
	callbacks := &testsuite.TestUpdateCallback{
		OnReject:   func(err error) { complete(nil, err) },
		OnComplete: complete,
	}
	f.env.UpdateWorkflow(name, fmt.Sprintf("update-%d", f.updates), callbacks, command)
	return a
}

// sender sends a command by the name that its update and its signal share.
type sender func(f *fixture, name string, command protocol.Command)

// asUpdateAndAsSignal runs a test once for each way to send a command.
func asUpdateAndAsSignal(t *testing.T, test func(t *testing.T, send sender)) {
	t.Run("update", func(t *testing.T) {
		test(t, func(f *fixture, name string, command protocol.Command) {
			a := f.update(name, command)
			f.t.Cleanup(func() {
				assert.True(f.t, a.isAnswered, "the update %s was not answered", name)
				assert.NoError(f.t, a.err)
			})
		})
	})
	t.Run("signal", func(t *testing.T) {
		test(t, func(f *fixture, name string, command protocol.Command) { f.env.SignalWorkflow(name, command) })
	})
}

func byGrace() protocol.Command {
	return protocol.Command{RequestedBy: "grace"}
}

func setOf(indexes ...int) dag.Set {
	var set dag.Set
	for _, i := range indexes {
		set.Add(i)
	}
	return set
}
