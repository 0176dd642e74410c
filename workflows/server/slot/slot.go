// Package slot is the part of a server's job that holds its slot in the run's rollout.
//
// The run limits how many servers that are in use may change at once. A server joins the rollout when it knows that it
// has such a change to make, requests a slot when it is ready to make it, and releases the slot when it is back in
// service. This package only records those events. The job's reporter sends them to the run, and the run grants the
// slot with a RunUpdate. Start with Slot.Acquire.
package slot

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// WaitingFor is what the status says that a server waits for while it has requested a slot.
const WaitingFor = "a rollout slot"

// Slot is a server's slot in the rollout.
type Slot struct {
	env   jobenv.Env
	state *protocol.RolloutSlot
}

// New returns the slot that is stored in state.
func New(env jobenv.Env, state *protocol.RolloutSlot) *Slot {
	return &Slot{env: env, state: state}
}

// Acquire joins the rollout, requests a slot, and waits for it. It fails if the rollout stops first.
func (s *Slot) Acquire(ctx workflow.Context, limit dag.Limit) error {
	s.Join(limit)
	s.Request()

	*s.env.WaitingFor = WaitingFor
	isAnswered := func() bool { return s.state.Held || s.env.Control().RolloutStopped != "" }
	if err := workflow.Await(ctx, isAnswered); err != nil {
		return err
	}
	*s.env.WaitingFor = ""

	if !s.state.Held {
		return failure.Permanent.Errorf("the server was left as it is: %s", s.env.Control().RolloutStopped)
	}
	return nil
}

// Join declares that the server has changes to make, and under what limit. Only the first call counts.
func (s *Slot) Join(limit dag.Limit) {
	if s.state.Member != nil {
		return
	}
	s.state.Member = &rollout.Member{
		Pool:         s.env.Host.Pool,
		Domain:       s.env.Host.FailureDomain,
		ControlPlane: s.env.Host.Role == desired.RoleControlPlane,
		Limit:        limit,
	}
	s.state.JoinUnreported = true
}

// Request asks for a slot without waiting for it, unless a request is open already.
func (s *Slot) Request() {
	if s.state.Requested {
		return
	}
	s.state.Requested = true
	s.state.RequestUnreported = true
}

// Grant takes the slot that the run offers in a batch, and reports whether it did. It ignores an offer that was not
// requested or is not for a later batch than the last, since a signal may be delivered twice.
func (s *Slot) Grant(batch int) bool {
	if !s.state.Requested || batch <= s.state.Batch {
		return false
	}
	s.state.Requested = false
	s.state.Held = true
	s.state.Batch = batch
	return true
}

// Release gives the slot back before the job ends. The end of the job releases it too.
func (s *Slot) Release() {
	s.state.Held = false
	s.state.ReleaseUnreported = true
}

// IsRequested reports whether the server is waiting for a slot.
func (s *Slot) IsRequested() bool {
	return s.state.Requested
}

// IsHeld reports whether the server has a slot.
func (s *Slot) IsHeld() bool {
	return s.state.Held
}

// LastBatch returns the number of the last batch in which the job had a slot, or zero if it has had none.
func (s *Slot) LastBatch() int {
	return s.state.Batch
}

// HasUnreported reports whether a join, a request or a release has yet to be sent to the run.
func (s *Slot) HasUnreported() bool {
	return s.state.JoinUnreported || s.state.RequestUnreported || s.state.ReleaseUnreported
}

// AddToReport writes what has yet to be sent to the run into a report, and counts it as reported.
func (s *Slot) AddToReport(report *protocol.ServerReport) {
	report.RolloutMember = s.state.Member
	report.WantsSlot = s.state.RequestUnreported
	report.ReleasesSlot = s.state.ReleaseUnreported

	s.state.JoinUnreported = false
	s.state.RequestUnreported = false
	s.state.ReleaseUnreported = false
}
