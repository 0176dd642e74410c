package converge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	// ReportInterval is how often a wait is heard from when nothing changes.
	ReportInterval = 30 * time.Second
	// longestGap between two watches still counts as having watched. After a longer one, no worker was looking.
	longestGap = 10 * time.Second
)

// StateMachine is a convergence and all that it must remember.
type StateMachine struct {
	Report
	// HealLimits is nil if healing is off.
	HealLimits *desired.HealLimits `json:"limits,omitempty"`
	LastHealAt time.Time           `json:"healed_at,omitzero"`
	// The rest is about the running gate.
	LastFingerprint digest.Digest  `json:"seen,omitempty"`
	LastObservedAt  time.Time      `json:"seen_at,omitzero"`
	LastResult      CheckResult    `json:"verdict,omitzero"`
	Proposals       []HealProposal `json:"remedies,omitempty"`
	CrashBaseline   *CrashBaseline `json:"crashes,omitempty"`
}

// New returns a convergence with every step pending.
func New(k *desired.Kubernetes) StateMachine {
	m := StateMachine{Report: Report{State: Running, Gates: EnabledGates(k.Gates), Heals: []HealRecord{}, Warnings: []string{}}}
	if len(k.Nodes) > 0 {
		m.Labels = &Gate{Name: LabelsStep, State: Pending, Timing: k.NodeLabelTiming}
	}
	if k.Heal != nil {
		m.HealLimits = &k.Heal.HealLimits
	}
	return m
}

// CurrentStep returns the step to work on, and starts its clock if need be. It is nil once the convergence has ended.
func (m *StateMachine) CurrentStep(now time.Time) *Gate {
	for _, gate := range m.Steps() {
		if gate.State == Pending && !m.Ended() {
			gate.State, gate.StartedAt, gate.Deadline = Running, now, after(now, gate.Timeout)
			m.LastFingerprint, m.LastResult, m.Proposals = "", CheckResult{}, nil
		}
		if gate.State == Running {
			return gate
		}
	}
	return nil
}

// NextWatch says how to watch the current gate: until it changes, or until something falls due.
func (m *StateMachine) NextWatch(now time.Time) Watch {
	gate := m.CurrentStep(now)
	due := []time.Time{now.Add(max(ReportInterval, time.Duration(gate.PollInterval))), gate.Deadline}
	if !gate.HealthySince.IsZero() {
		due = append(due, after(gate.HealthySince, gate.Window))
	}
	if len(m.Proposals) > 0 && m.MayHeal() {
		due = append(due, after(now, max(gate.PollInterval, text.Duration(after(m.LastHealAt, m.HealLimits.Cooldown).Sub(now)))))
	}
	// Rounded up, since a watch that ended early would only be repeated.
	wait := max(0, slices.MinFunc(due, time.Time.Compare).Sub(now)+time.Millisecond).Truncate(time.Millisecond)
	return Watch{Gate: gate.Name, LastFingerprint: m.LastFingerprint, PollInterval: gate.PollInterval, Duration: text.Duration(wait), ProposeHeals: m.HealLimits != nil, CrashBaseline: m.CrashBaseline}
}

// RecordObservation takes in how a watch of the current gate ended.
func (m *StateMachine) RecordObservation(sighting Observation, now time.Time) {
	gate := m.CurrentStep(now)
	unwatched := now.Sub(m.LastObservedAt)-time.Duration(sighting.Duration) > longestGap
	m.LastObservedAt = now
	if !sighting.Unchanged {
		m.LastFingerprint, m.LastResult, m.Proposals = sighting.Fingerprint(), sighting.CheckResult, sighting.Proposals
		m.Warn(sighting.Warnings...)
		m.LastResult.Warnings = nil
	}
	if m.CrashBaseline == nil {
		m.CrashBaseline = sighting.CrashBaseline
	}
	gate.Reason, gate.Problems = m.LastResult.Reason, m.LastResult.Problems
	passed := m.LastResult.Healthy
	if gate.Name == StabilityGate && !m.DryRun {
		passed = gate.hold(m.LastResult.Healthy, unwatched, now)
	}
	if m.DryRun {
		m.planHeals(gate.Name, now)
	}
	m.decide(gate, passed, now)
}

// hold moves the window, and reports whether it is full.
func (g *Gate) hold(holds, unwatched bool, now time.Time) bool {
	switch {
	case !holds && !g.HealthySince.IsZero():
		g.HealthySince, g.Relapses = time.Time{}, g.Relapses+1
	case holds && (g.HealthySince.IsZero() || unwatched):
		g.HealthySince = now
	}
	if !holds {
		return false
	}
	full := !now.Before(after(g.HealthySince, g.Window))
	g.Reason = fmt.Sprintf("all is well, and must stay so for %s", g.Window)
	if full {
		g.Reason = fmt.Sprintf("all was well for %s", g.Window)
	}
	if g.Relapses > 0 {
		g.Reason += ", after " + text.Count(g.Relapses, "relapse")
	}
	return full
}

// decide ends a gate that has passed or run out of time. A dry run waits for nothing, and goes on to the next.
func (m *StateMachine) decide(gate *Gate, passed bool, now time.Time) {
	switch {
	case passed:
		m.end(gate, Passed, now)
	case m.DryRun:
		m.end(gate, Failed, now)
	case !now.Before(gate.Deadline):
		if !gate.HealthySince.IsZero() {
			gate.Reason = fmt.Sprintf("all has been well for only %s of %s, after %s", text.Duration(now.Sub(gate.HealthySince)), gate.Window, text.Count(gate.Relapses, "relapse"))
		}
		m.end(gate, Failed, now)
		m.Error = fmt.Sprintf("%s did not pass within %s: %s", gate.title(), gate.Timeout, gate.Reason)
	}
}

func (m *StateMachine) end(gate *Gate, state State, now time.Time) {
	gate.State, gate.EndedAt, m.Proposals = state, now, nil
	var failed []string
	for _, step := range m.Steps() {
		if step.State == Failed {
			failed = append(failed, string(step.Name))
		}
	}
	last := gate.Name == StabilityGate
	switch {
	case state == Failed && !m.DryRun:
		m.State, m.Error = Failed, gate.title()+" failed: "+gate.Reason
	case last && len(failed) > 0:
		m.State, m.Error = Failed, "not converged: "+strings.Join(failed, ", ")
	case last:
		m.State = Passed
	}
}

func (g *Gate) title() string {
	if g.Name == LabelsStep {
		return "the node labels"
	}
	return "the " + string(g.Name) + " gate"
}

// Pause stops the clock.
func (m *StateMachine) Pause(now time.Time) {
	if m.PausedAt.IsZero() {
		m.PausedAt = now
	}
}

// Resume gives the running gate the time of the pause back. A window starts again, since nothing was watched.
func (m *StateMachine) Resume(now time.Time) {
	for _, gate := range m.Steps() {
		if gate.State == Running && !m.PausedAt.IsZero() {
			gate.Deadline, gate.HealthySince = gate.Deadline.Add(now.Sub(m.PausedAt)), time.Time{}
			m.LastFingerprint, m.Proposals = "", nil
		}
	}
	m.PausedAt = time.Time{}
}
