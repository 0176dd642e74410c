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
	// ReportInterval is how often the workflow gets a result from a watch while nothing changes.
	ReportInterval = 30 * time.Second
	// maxWatchGap is the longest gap between two watches that still counts as continuous observation.
	// A longer one means that no worker was running.
	maxWatchGap = 10 * time.Second
)

// StateMachine is the whole state of a convergence. The Converge workflow drives it in a loop:
//
//   - CurrentStep says which step is running.
//   - For the labels step, the workflow sets the labels and calls RecordLabels.
//   - For a gate, it runs the watch that NextWatch describes and calls RecordObservation. It then carries out the
//     heals that DueHeals returns, and calls RecordHeal for each.
type StateMachine struct {
	Report
	// HealLimits is nil if healing is off.
	HealLimits *desired.HealLimits `json:"limits,omitempty"`
	LastHealAt time.Time           `json:"healed_at,omitzero"`

	// The remaining fields are from the latest observation of the running gate.
	LastFingerprint digest.Digest  `json:"seen,omitempty"`
	LastObservedAt  time.Time      `json:"seen_at,omitzero"`
	LastResult      CheckResult    `json:"verdict,omitzero"`
	Proposals       []HealProposal `json:"remedies,omitempty"`
	CrashBaseline   *CrashBaseline `json:"crashes,omitempty"`
}

// New returns a convergence in which every step is pending.
func New(settings *desired.Kubernetes) StateMachine {
	m := StateMachine{Report: Report{
		State: Running,
		Gates: EnabledGates(settings.Gates),
		// These are empty and not nil, so that scripts always find lists in the JSON.
		Heals:    []HealRecord{},
		Warnings: []string{},
	}}
	if len(settings.Nodes) > 0 {
		m.Labels = &Gate{Name: LabelsStep, State: Pending, Timing: settings.NodeLabelTiming}
	}
	if settings.Heal != nil {
		m.HealLimits = &settings.Heal.HealLimits
	}
	return m
}

// CurrentStep returns the running step. If none is running, it starts the next one, whose timeout counts from now.
// It returns nil once the convergence has ended.
func (m *StateMachine) CurrentStep(now time.Time) *Gate {
	for _, step := range m.Steps() {
		if step.State == Pending && !m.Ended() {
			m.startStep(step, now)
		}
		if step.State == Running {
			return step
		}
	}
	return nil
}

func (m *StateMachine) startStep(step *Gate, now time.Time) {
	step.State = Running
	step.StartedAt = now
	step.Deadline = after(now, step.Timeout)

	m.LastFingerprint = ""
	m.LastResult = CheckResult{}
	m.Proposals = nil
}

// NextWatch describes the next watch of the running gate. It lasts until the gate changes or a decision falls due.
func (m *StateMachine) NextWatch(now time.Time) Watch {
	gate := m.CurrentStep(now)
	// The duration is rounded up, since a watch that ended just too early would only have to be repeated.
	duration := max(0, m.nextDecisionAt(gate, now).Sub(now)+time.Millisecond).Truncate(time.Millisecond)
	return Watch{
		Gate:            gate.Name,
		LastFingerprint: m.LastFingerprint,
		PollInterval:    gate.PollInterval,
		Duration:        text.Duration(duration),
		ProposeHeals:    m.HealLimits != nil,
		CrashBaseline:   m.CrashBaseline,
	}
}

// nextDecisionAt returns when the workflow next has something to do, even if the gate does not change.
func (m *StateMachine) nextDecisionAt(gate *Gate, now time.Time) time.Time {
	nextPoll := after(now, gate.PollInterval)
	nextReport := later(nextPoll, now.Add(ReportInterval))

	due := []time.Time{nextReport, gate.Deadline}
	if !gate.HealthySince.IsZero() {
		due = append(due, gate.windowEnd())
	}
	if len(m.Proposals) > 0 && m.MayHeal() {
		due = append(due, later(nextPoll, m.cooldownEnd()))
	}
	return slices.MinFunc(due, time.Time.Compare)
}

// RecordObservation takes the result of a watch of the running gate. It ends the gate if that has passed or timed out.
func (m *StateMachine) RecordObservation(observation Observation, now time.Time) {
	gate := m.CurrentStep(now)
	gapBeforeWatch := now.Sub(m.LastObservedAt) - time.Duration(observation.Duration)
	m.remember(observation, now)

	gate.Reason = m.LastResult.Reason
	gate.Problems = m.LastResult.Problems

	passed := m.LastResult.Healthy
	switch {
	case m.DryRun:
		m.recordDryRunHeals(gate.Name, now)
	case gate.Name == StabilityGate:
		passed = gate.advanceWindow(m.LastResult.Healthy, gapBeforeWatch > maxWatchGap, now)
	}
	m.endStepIfDecided(gate, passed, now)
}

func (m *StateMachine) remember(observation Observation, now time.Time) {
	m.LastObservedAt = now
	if m.CrashBaseline == nil {
		m.CrashBaseline = observation.CrashBaseline
	}
	if observation.Unchanged {
		return
	}

	m.LastFingerprint = observation.Fingerprint()
	m.Proposals = observation.Proposals
	m.LastResult = observation.CheckResult
	// The report keeps the warnings, so they are not stored a second time.
	m.Warn(observation.Warnings...)
	m.LastResult.Warnings = nil
}

// endStepIfDecided ends a step that has passed or timed out. A dry run never waits, so there the step always ends.
func (m *StateMachine) endStepIfDecided(step *Gate, passed bool, now time.Time) {
	switch {
	case passed:
		m.endStep(step, Passed, now)
	case m.DryRun:
		m.endStep(step, Failed, now)
	case !now.Before(step.Deadline):
		if !step.HealthySince.IsZero() {
			step.Reason = step.incompleteWindowReason(now)
		}
		m.endStep(step, Failed, now)
		m.Error = fmt.Sprintf("%s did not pass within %s: %s", step.title(), step.Timeout, step.Reason)
	}
}

// endStep also ends the convergence if the step is the last one, or has failed. A dry run goes on after a failure.
func (m *StateMachine) endStep(step *Gate, state State, now time.Time) {
	step.State = state
	step.EndedAt = now
	m.Proposals = nil

	if state == Failed && !m.DryRun {
		m.State = Failed
		m.Error = step.title() + " failed: " + step.Reason
		return
	}
	if step.Name != StabilityGate {
		return
	}

	failed := m.failedStepNames()
	if len(failed) > 0 {
		m.State = Failed
		m.Error = "not converged: " + strings.Join(failed, ", ")
		return
	}
	m.State = Passed
}

func (m *StateMachine) failedStepNames() []string {
	var names []string
	for _, step := range m.Steps() {
		if step.State == Failed {
			names = append(names, string(step.Name))
		}
	}
	return names
}

// Pause stops the running step's timeout from counting. It does nothing if the convergence is paused already.
func (m *StateMachine) Pause(now time.Time) {
	if m.PausedAt.IsZero() {
		m.PausedAt = now
	}
}

// Resume moves the running step's deadline by the length of the pause. It does nothing unless there is a pause.
func (m *StateMachine) Resume(now time.Time) {
	if m.PausedAt.IsZero() {
		return
	}
	pause := now.Sub(m.PausedAt)
	m.PausedAt = time.Time{}

	step := m.runningStep()
	if step == nil {
		return
	}
	step.Deadline = step.Deadline.Add(pause)
	// Nothing was observed during the pause, so the stability window restarts and the next check is immediate.
	step.HealthySince = time.Time{}
	m.LastFingerprint = ""
	m.Proposals = nil
}

func after(t time.Time, d text.Duration) time.Time { return t.Add(time.Duration(d)) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
