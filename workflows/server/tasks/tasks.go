// Package tasks is the part of a server's job that runs the server's tasks, and keeps their record in the ledger.
// A task's place in one job is called a step. One run of a step's script is called an attempt.
//
//   - Runner starts each step when its dependencies allow, and retries it. Start with Runner.Run.
//   - Planner decides, for each step, whether to install, update, delete or skip its task.
//   - Markers keeps the ledger and the completion markers on the host in agreement.
//   - Steps holds the steps' statuses, and answers questions about them.
//
// The package does not know what a task is for. The rest of the job takes part only through Hooks and Rollout.
package tasks

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// State is the stored state that this package writes.
type State struct {
	Ledger   *ledger.Ledger
	Progress *protocol.TaskProgress
	// UnmarkedTasks names the tasks from the machine's image that have no markers on the host yet.
	UnmarkedTasks *[]string
}

// Inputs is what the tasks read, beside their own state. The plain values come from the job's assignment.
type Inputs struct {
	Steps []dag.Step
	// ServerIndex is the server's position in the run's list of servers.
	ServerIndex int
	// Excluded is true if the run did not select the server. The steps are then decided, but not run.
	Excluded bool
	// VerifiesTasks is false only in older histories. See protocol.Assignment.
	VerifiesTasks bool
	// ServersHash is a hash of what templates see of the cluster's servers.
	ServersHash digest.Digest
	// Rerun names the tasks that the operator has allowed to be installed again, with --rerun.
	Rerun []string
	// BarrierNames describes the barriers at which steps wait for other servers.
	BarrierNames map[int]string

	// BarrierResults returns the barriers that the run has decided so far.
	BarrierResults func() dag.BarrierResults
	// InService reports whether the server is in use, so that any change to it needs a rollout slot.
	InService func() bool
}

// Connection is how the tasks reach their host.
type Connection struct {
	// Target returns how to reach the host at present.
	Target func() sshtarget.Target
	// RetryPolicy returns the policy for activities that use SSH.
	RetryPolicy func() wf.RetryPolicy
	// NewAttempt returns a request to run a task, filled in with where it runs and with whatever the rest of the job
	// passes to its script.
	NewAttempt func(task string, local bool) protocol.Attempt
	// OnLost is called when an attempt's outcome cannot be read.
	OnLost func()
}

// Hooks run around each attempt of one task.
type Hooks struct {
	// Task names that task. If it is empty, the hooks never run.
	Task string
	// Before runs before an attempt starts. An error counts as a failed attempt, and the script does not run.
	Before func(workflow.Context, op.Op) error
	// After runs after an attempt has succeeded. That may be one that an earlier job started.
	After func(workflow.Context, op.Op)
}

// Rollout decides when a step may change a server that is in use.
type Rollout interface {
	// Admit reports whether such a step may start now. It may block while it takes the server out of service.
	Admit(ctx workflow.Context, step dag.Step) bool
	// OnIdle is called when no step is active, paused or ready, so that the server only waits for other servers.
	OnIdle(ctx workflow.Context)
	// Stop is called after a failure that must keep all further servers from being changed.
	Stop()
	// WaitingFor describes the wait for admission. It is empty if there is no such wait.
	WaitingFor() string
	// Batch returns a number that changes whenever a step that was refused may be worth offering again.
	Batch() int
}

// Tasks is one job's tasks.
type Tasks struct {
	Steps   *Steps
	Planner *Planner
	Runner  *Runner
	Markers *Markers
}

// New returns the part that works on state.
func New(env jobenv.Env, state State, inputs Inputs, connection Connection, hooks Hooks, rollout Rollout) Tasks {
	steps := &Steps{
		list:           inputs.Steps,
		progress:       state.Progress,
		barrierResults: inputs.BarrierResults,
		maxParallel:    env.Host.ParallelTasks,
	}
	markers := &Markers{
		env:        env,
		inputs:     inputs,
		connection: connection,
		ledger:     state.Ledger,
		unmarked:   state.UnmarkedTasks,
	}
	planner := &Planner{
		env:     env,
		inputs:  inputs,
		ledger:  state.Ledger,
		steps:   steps,
		markers: markers,
	}
	attempts := &attempts{
		env:        env,
		inputs:     inputs,
		connection: connection,
		hooks:      hooks,
		ledger:     state.Ledger,
		steps:      steps,
		planner:    planner,
	}
	runner := &Runner{
		env:      env,
		inputs:   inputs,
		rollout:  rollout,
		ledger:   state.Ledger,
		steps:    steps,
		planner:  planner,
		markers:  markers,
		attempts: attempts,
	}
	return Tasks{
		Steps:   steps,
		Planner: planner,
		Runner:  runner,
		Markers: markers,
	}
}
