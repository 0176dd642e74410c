// Package jobenv holds what all parts of a server's job have in common: which server and which run they work for, and
// the few ways in which they may affect the job as a whole.
//
// It is the only package under workflows/server that the parts import. Start with Env.
package jobenv

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// Env is the environment of one job. The plain values are fixed for the time of the job. Whatever can change
// meanwhile is behind a function.
type Env struct {
	Cluster string
	Server  string
	// Host is what the desired state says about the server.
	Host desired.Host
	Run  protocol.RunRef

	// Control returns whether the run is paused or cancelled, and whether its rollout has stopped.
	Control func() protocol.Control
	// Addresses returns the machine's IP addresses. Either may be empty.
	Addresses func() (public, private string)
	// IsSuperseded reports whether another job is waiting to take this one's place.
	//
	// A job's context is cancelled in two cases. If the operator has cancelled the run, the job cleans up: it stops
	// its scripts, uncordons its node and starts its machine again. If the job is superseded, it leaves everything as
	// it is, and the next job goes on from there.
	IsSuperseded func() bool

	// WaitingFor is where a part says what it is waiting for. The status query shows it.
	WaitingFor *string
	// Warn adds a warning to the job's result.
	Warn func(message string)
	// LogEvent adds a line about the server to the events in its ledger.
	LogEvent func(ctx workflow.Context, detail string)
}

// AwaitUnpaused blocks while the run is paused. It returns an error only if the context is cancelled.
func (e Env) AwaitUnpaused(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return !e.Control().Paused }); err != nil {
		return err
	}
	return ctx.Err()
}

// Cause attributes a change in the ledger to the run, at the present time.
func (e Env) Cause(ctx workflow.Context) ledger.Cause {
	return ledger.Cause{
		Time:        workflow.Now(ctx),
		Run:         e.Run.Number,
		RequestedBy: e.Run.RequestedBy,
		Source:      ledger.FromRun,
	}
}

// RetryPolicy returns a policy that retries until the timeout, and meanwhile shows that the job waits for the subject.
func (e Env) RetryPolicy(subject string, timeout time.Duration) wf.RetryPolicy {
	return wf.RetryPolicy{
		Subject:    subject,
		Timeout:    timeout,
		WaitingFor: e.WaitingFor,
	}
}

// IsHetzner reports whether the server is one that Slipway creates at Hetzner, as opposed to an existing host.
func (e Env) IsHetzner() bool {
	return e.Host.Hetzner != nil
}

// IsApply reports whether the run is an apply.
func (e Env) IsApply() bool {
	return e.Run.Operation == cluster.Apply
}

// IsForced reports whether the run is the given operation, and was started with --force.
func (e Env) IsForced(operation cluster.Operation) bool {
	return e.Run.Force && e.Run.Operation == operation
}

// Briefly shortens a policy for a call that is not worth a long wait, such as one that cleans up after a cancel.
func Briefly(policy wf.RetryPolicy) wf.RetryPolicy {
	policy.Timeout = min(policy.Timeout, wf.BriefTimeout)
	return policy
}
