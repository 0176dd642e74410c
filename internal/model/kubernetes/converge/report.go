// Package converge decides the course of a convergence, which is the wait for a Kubernetes cluster to become ready.
// It decides when a readiness gate has passed or timed out, and when a heal is due.
//
// Start with StateMachine. The package knows nothing of Kubernetes objects: package kubestate turns those into a
// CheckResult. The JSON of every type here is a stored format.
package converge

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// These limits keep a report within one Temporal payload, however broken the cluster is.
const (
	maxLineLength   = 400
	maxWarnings     = 100
	maxProblemBytes = 64 << 10
	maxProposals    = 50
	// maxBlockedHeals bounds the records of heals that a disruption budget blocked, which heal.max_actions does not.
	maxBlockedHeals = 100
	// maxListedLabels bounds each list of label changes or of nodes.
	maxListedLabels = 500
)

// GateName names a step of a convergence.
type GateName string

// The steps, in the order in which they run. LabelsStep is not a readiness gate, but is timed and shown like one.
const (
	LabelsStep    GateName = "labels"
	IngressGate   GateName = "ingress"
	ServicesGate  GateName = "services"
	EndpointsGate GateName = "endpoints"
	FluxGate      GateName = "flux"
	WorkloadsGate GateName = "workloads"
	StabilityGate GateName = "stability"
)

// State is the state of a gate, or of a whole convergence.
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

// Report is the progress or the result of a convergence, as users see it.
type Report struct {
	Run    int    `json:"run"`
	State  State  `json:"state"`
	DryRun bool   `json:"dry_run,omitempty"`
	Error  string `json:"error,omitempty"`
	// Labels is nil if the spec gives no node a label and requires none.
	Labels *Gate `json:"labels,omitempty"`
	// LabelChanges has the first few labels that were set.
	LabelChanges []LabelChange `json:"labelled,omitempty"`
	Gates        []Gate        `json:"gates"`
	Heals        []HealRecord  `json:"heals"`
	Warnings     []string      `json:"warnings"`
	// PausedAt is zero unless the convergence is paused.
	PausedAt time.Time `json:"paused_at,omitzero"`
}

// Gate is the progress of one step.
type Gate struct {
	Name  GateName `json:"name"`
	State State    `json:"state"`
	// Reason explains the state in one line.
	Reason string `json:"reason,omitempty"`
	// Problems lists everything that keeps the gate from passing.
	Problems []string `json:"problems,omitempty"`
	desired.Timing
	StartedAt time.Time `json:"started_at,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// TimeLeft is not kept by the workflow. Whoever reads a report sets it with Report.SetTimeLeft.
	TimeLeft *text.Duration `json:"time_left,omitempty"`

	// Only the stability gate has the remaining fields. It passes once the cluster has been healthy for Window.
	Window       text.Duration `json:"window,omitempty"`
	HealthySince time.Time     `json:"holding_since,omitzero"`
	// Relapses counts the times that the cluster became unhealthy again, and so restarted the window.
	Relapses int `json:"relapses,omitempty"`
}

// EnabledGates returns the gates that the spec enables, pending and in order. The stability gate is always the last.
func EnabledGates(settings desired.Gates) []Gate {
	var gates []Gate
	add := func(name GateName, timing desired.Timing) {
		gates = append(gates, Gate{Name: name, State: Pending, Timing: timing})
	}
	if settings.Ingress != nil {
		add(IngressGate, settings.Ingress.Timing)
	}
	if settings.Services != nil {
		add(ServicesGate, settings.Services.Timing)
	}
	if settings.Endpoints != nil {
		add(EndpointsGate, settings.Endpoints.Timing)
	}
	if settings.Flux != nil {
		add(FluxGate, settings.Flux.Timing)
	}
	if settings.Workloads != nil {
		add(WorkloadsGate, settings.Workloads.Timing)
	}
	return append(gates, Gate{
		Name:   StabilityGate,
		State:  Pending,
		Timing: settings.Stability.Timing,
		Window: settings.Stability.Window,
	})
}

// title names the step in a sentence.
func (g *Gate) title() string {
	if g.Name == LabelsStep {
		return "the node labels"
	}
	return "the " + string(g.Name) + " gate"
}

// Steps returns the labels step, if there is one, followed by the gates.
func (r *Report) Steps() []*Gate {
	var steps []*Gate
	if r.Labels != nil {
		steps = append(steps, r.Labels)
	}
	for i := range r.Gates {
		steps = append(steps, &r.Gates[i])
	}
	return steps
}

// runningStep returns nil if no step is running. At most one ever is.
func (r *Report) runningStep() *Gate {
	for _, step := range r.Steps() {
		if step.State == Running {
			return step
		}
	}
	return nil
}

// Ended reports whether the convergence is over.
func (r *Report) Ended() bool { return r.State != Running }

// ReachedAPI reports whether any step has passed, which proves that the Kubernetes API has answered.
func (r *Report) ReachedAPI() bool {
	return slices.ContainsFunc(r.Steps(), func(step *Gate) bool { return step.State == Passed })
}

// SetTimeLeft fills in the time until the running step's deadline. That time does not shrink during a pause.
func (r *Report) SetTimeLeft(now time.Time) {
	step := r.runningStep()
	if step == nil {
		return
	}
	if !r.PausedAt.IsZero() {
		now = r.PausedAt
	}
	left := max(0, step.Deadline.Sub(now)).Round(time.Second)
	step.TimeLeft = new(text.Duration(left))
}

// Stop ends a convergence early, in the given state. The running step fails for the same reason.
func (r *Report) Stop(state State, reason string, now time.Time) {
	r.State = state
	r.Error = reason
	r.PausedAt = time.Time{}

	step := r.runningStep()
	if step != nil {
		step.State = Failed
		step.Reason = reason
		step.EndedAt = now
	}
}

// Warn records each warning that has not been recorded yet.
func (r *Report) Warn(warnings ...string) {
	for _, warning := range warnings {
		warning = text.Line(warning, maxLineLength)
		if slices.Contains(r.Warnings, warning) {
			continue
		}
		switch {
		case len(r.Warnings) < maxWarnings:
			r.Warnings = append(r.Warnings, warning)
		case len(r.Warnings) == maxWarnings:
			r.Warnings = append(r.Warnings, "further warnings are left out")
		}
	}
}
