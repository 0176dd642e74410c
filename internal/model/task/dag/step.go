// Package dag decides which of a run's steps may start. A step is one task on one server.
//
// A step can depend on two things:
//
//   - Other steps of the same server ([Step.After]). A [Scheduler] orders these.
//   - A barrier ([Step.Awaits]), which stands for a task on other servers, or for their addresses. The run counts the
//     servers' reports with a [BarrierCounter], and sends the [BarrierResult] to the servers that wait for it.
//
// [Cycles] checks a graph of either kind before anything runs. Workflows call this package, so replay depends on the
// order of its results. Start reading at [Step] and [Scheduler.ReadySteps].
package dag

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Step is one task on one server.
type Step struct {
	Task        string `json:"task"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Index is the task's index in the desired state's tasks.
	Index int `json:"index"`
	Work
	Policy
	// Reads names the facts that the task reads; see package facts.
	Reads []string `json:"reads,omitempty"`
	// ParamTypes is the value of the one fact that the server's workflow cannot work out from its own state.
	ParamTypes digest.Digest `json:"param_types,omitempty"`
	// After lists the steps of the same server, by index, that must complete first.
	After []int `json:"after,omitempty"`
	// Awaits lists the barriers that must open first.
	Awaits []int `json:"awaits,omitempty"`
	// ReportsTo lists the barriers that count this step's final status.
	ReportsTo []int `json:"feeds,omitempty"`
}

// Work is what a run is asked to do about a task.
type Work struct {
	// Operation is empty for a task that the run leaves alone.
	Operation op.Op  `json:"operation,omitempty"`
	Profile   string `json:"profile"`
	// OnChange is the operation to run if the task is completed but has changed. If empty, the task stays outdated.
	OnChange op.Op `json:"on_change,omitempty"`
	// IgnoresChanges is true for a task that stays as it was installed, and is never outdated.
	IgnoresChanges bool `json:"ignores_changes,omitempty"`
	// Content is the digest of the task's files and plain parameters.
	Content digest.Digest `json:"content"`
	// HasInputs is true if the task also depends on what only a worker can read: secrets, uploads or the outputs of
	// other tasks.
	HasInputs bool `json:"has_inputs,omitempty"`
	// Local is true for a task that runs on the worker.
	Local bool `json:"local,omitempty"`
	// Stored is true for a task that has left the spec, and runs from the stored files that its ledger entry names.
	Stored bool `json:"stored,omitempty"`
	// Guarded is true if an attempt involves more than the script: a health check, a rollback or a reboot.
	Guarded bool `json:"guarded,omitempty"`
}
