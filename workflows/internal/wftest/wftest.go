// Package wftest runs workflows in Temporal's test environment, where time is skipped.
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
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows"
)

// NewEnvironment returns a test environment in which every workflow is registered, and no activity.
func NewEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	// A busy machine must not look like a test that hangs, or like a deadlock.
	env.SetTestTimeout(5 * time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: 5 * time.Minute})
	env.SetCurrentHistoryLength(100)
	workflows.Register(env)
	return env
}

// Stub answers an activity with a function.
func Stub[In, Out any](env *testsuite.TestWorkflowEnvironment, name protocol.Activity[In, Out], do func(In) (Out, error)) {
	env.RegisterActivityWithOptions(func(_ context.Context, input In) (Out, error) { return do(input) }, activity.RegisterOptions{Name: name.Name()})
}

// ContinuedAsNew returns the input with which the workflow has continued as new.
func ContinuedAsNew[T any](t *testing.T, env *testsuite.TestWorkflowEnvironment) (next T) {
	t.Helper()
	continued, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, ok, "%v", env.GetWorkflowError())
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))
	return next
}
