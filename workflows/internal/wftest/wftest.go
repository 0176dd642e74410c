// Package wftest runs workflows in Temporal's test environment, where timers fire without any real wait.
// A test calls NewEnvironment, answers the activities that it expects with Stub, and executes a workflow by its name.
package wftest

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows"
)

// hangTimeout is long, so that a busy machine does not look like a test that hangs, or like a deadlock.
const hangTimeout = 5 * time.Minute

// NewEnvironment returns a test environment in which every workflow is registered, and no activity.
func NewEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()

	env.SetTestTimeout(hangTimeout)
	env.SetWorkerOptions(workerOptions())

	// The history is long enough for SetContinueAsNewSuggested alone to make a workflow continue as new.
	env.SetCurrentHistoryLength(100)

	workflows.Register(env)
	return env
}

func workerOptions(interceptors ...interceptor.WorkerInterceptor) worker.Options {
	return worker.Options{DeadlockDetectionTimeout: hangTimeout, Interceptors: interceptors}
}

// Stub answers an activity with a function. A later stub for the same activity replaces an earlier one.
func Stub[In, Out any](
	env *testsuite.TestWorkflowEnvironment, definition protocol.Activity[In, Out], answer func(In) (Out, error),
) {
	implementation := func(_ context.Context, input In) (Out, error) { return answer(input) }
	env.RegisterActivityWithOptions(implementation, activity.RegisterOptions{Name: definition.Name()})
}

// StubAllOthers answers every activity that has no stub with the zero value of its result.
func StubAllOthers(env *testsuite.TestWorkflowEnvironment) {
	succeed := func(context.Context, converter.EncodedValues) (*protocol.None, error) { return nil, nil }
	env.RegisterDynamicActivity(succeed, activity.DynamicRegisterOptions{})
}

// StubWorkflow replaces a workflow, such as a child of the one under test, with a function.
func StubWorkflow[In, Out any](
	env *testsuite.TestWorkflowEnvironment, name string, definition func(workflow.Context, In) (Out, error),
) {
	env.RegisterWorkflowWithOptions(definition, workflow.RegisterOptions{Name: name, DisableAlreadyRegisteredCheck: true})
}

// Status returns the workflow's answer to the status query.
func Status[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) T {
	t.Helper()
	encoded, err := env.QueryWorkflow(protocol.StatusQuery)
	require.NoError(t, err)

	var status T
	require.NoError(t, encoded.Get(&status))
	return status
}

// ContinuedAsNew returns the input with which the workflow has continued as new. It fails the test if it has not.
func ContinuedAsNew[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) T {
	t.Helper()
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, ok, "the workflow has not continued as new; its error is: %v", env.GetWorkflowError())

	var input T
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &input))
	return input
}
