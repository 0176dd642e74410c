// Package converge decides how a convergence goes on: when a gate has passed or run out of time,
// and when to heal. It knows nothing of Kubernetes' objects. Its JSON is a stored format.
package converge

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const maxWarnings = 100

// GateName is a gate's.
type GateName string

// The gates, in order. Labels is the step before them, which is timed and shown like one.
const (
	LabelsStep    GateName = "labels"
	IngressGate   GateName = "ingress"
	ServicesGate  GateName = "services"
	EndpointsGate GateName = "endpoints"
	FluxGate      GateName = "flux"
	WorkloadsGate GateName = "workloads"
	StabilityGate GateName = "stability"
)

// State is how a gate or a whole convergence stands.
type State string

// The states. Only a whole convergence is ever cancelled or skipped.
const (
	Pending   State = "pending"
	Running   State = "running"
	Passed    State = "passed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Skipped   State = "skipped"
)

// Report is how a convergence stands, or how it ended.
type Report struct {
	Run    int    `json:"run"`
	State  State  `json:"state"`
	DryRun bool   `json:"dry_run,omitempty"`
	Error  string `json:"error,omitempty"`
	// Labels is nil if the spec asks nothing of nodes. Labelled has the first few changes.
	Labels       *Gate         `json:"labels,omitempty"`
	LabelChanges []LabelChange `json:"labelled,omitempty"`
	Gates        []Gate        `json:"gates"`
	Heals        []HealRecord  `json:"heals"`
	Warnings     []string      `json:"warnings"`
	PausedAt     time.Time     `json:"paused_at,omitzero"`
}

// ReachedAPI reports whether anything has passed, which nothing does without an answer from the API.
func (r *Report) ReachedAPI() bool {
	passed := func(gate Gate) bool { return gate.State == Passed }
	return slices.ContainsFunc(r.Gates, passed) || r.Labels != nil && passed(*r.Labels)
}

// Gate is how one gate stands.
type Gate struct {
	Name   GateName `json:"name"`
	State  State    `json:"state"`
	Reason string   `json:"reason,omitempty"`
	// Problems has everything that keeps the gate from passing.
	Problems []string `json:"problems,omitempty"`
	desired.Timing
	StartedAt time.Time `json:"started_at,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// TimeLeft is filled in by whoever reads a running gate.
	TimeLeft *text.Duration `json:"time_left,omitempty"`
	// The rest is for stability.
	Window       text.Duration `json:"window,omitempty"`
	HealthySince time.Time     `json:"holding_since,omitzero"`
	Relapses     int           `json:"relapses,omitempty"`
}

// EnabledGates lists the gates that run, in order.
func EnabledGates(gates desired.Gates) (enabled []Gate) {
	add := func(name GateName, timing desired.Timing) {
		enabled = append(enabled, Gate{Name: name, State: Pending, Timing: timing})
	}
	if gates.Ingress != nil {
		add(IngressGate, gates.Ingress.Timing)
	}
	if gates.Services != nil {
		add(ServicesGate, gates.Services.Timing)
	}
	if gates.Endpoints != nil {
		add(EndpointsGate, gates.Endpoints.Timing)
	}
	if gates.Flux != nil {
		add(FluxGate, gates.Flux.Timing)
	}
	if gates.Workloads != nil {
		add(WorkloadsGate, gates.Workloads.Timing)
	}
	return append(enabled, Gate{Name: StabilityGate, State: Pending, Timing: gates.Stability.Timing, Window: gates.Stability.Window})
}

// Steps returns the labels, if there are any, and the gates.
func (r *Report) Steps() (steps []*Gate) {
	if r.Labels != nil {
		steps = append(steps, r.Labels)
	}
	for i := range r.Gates {
		steps = append(steps, &r.Gates[i])
	}
	return steps
}

// Ended reports whether nothing more will happen.
func (r *Report) Ended() bool { return r.State != Running }

// SetTimeLeft fills in the time that the running gate has left. It stands still during a pause.
func (r *Report) SetTimeLeft(now time.Time) {
	if !r.PausedAt.IsZero() {
		now = r.PausedAt
	}
	for _, gate := range r.Steps() {
		if gate.State == Running {
			gate.TimeLeft = new(text.Duration(max(0, gate.Deadline.Sub(now)).Round(time.Second)))
		}
	}
}

// Stop ends a convergence before its gates have.
func (r *Report) Stop(state State, why string, now time.Time) {
	r.State, r.Error, r.PausedAt = state, why, time.Time{}
	for _, gate := range r.Steps() {
		if gate.State == Running {
			gate.State, gate.Reason, gate.EndedAt = Failed, why, now
		}
	}
}

// Warn records each warning once.
func (r *Report) Warn(warnings ...string) {
	for _, warning := range warnings {
		warning = text.Line(warning, maxLine)
		switch {
		case slices.Contains(r.Warnings, warning):
		case len(r.Warnings) < maxWarnings:
			r.Warnings = append(r.Warnings, warning)
		case len(r.Warnings) == maxWarnings:
			r.Warnings = append(r.Warnings, "further warnings are left out")
		}
	}
}
