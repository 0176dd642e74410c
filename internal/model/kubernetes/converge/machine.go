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
	// ReportEvery is how often a wait is heard from when nothing changes.
	ReportEvery = 30 * time.Second
	// longestGap between two watches still counts as having watched. After a longer one, no worker was looking.
	longestGap = 10 * time.Second
)

// Machine is a convergence and all that it must remember.
type Machine struct {
	Report
	// Limits is nil if healing is off.
	Limits   *desired.HealLimits `json:"limits,omitempty"`
	HealedAt time.Time           `json:"healed_at,omitzero"`
	// The rest is about the running gate.
	Seen     digest.Digest `json:"seen,omitempty"`
	SeenAt   time.Time     `json:"seen_at,omitzero"`
	Verdict  Verdict       `json:"verdict,omitzero"`
	Remedies []Remedy      `json:"remedies,omitempty"`
	Crashes  *Crashes      `json:"crashes,omitempty"`
}

// New returns a convergence with every step pending.
func New(k *desired.Kubernetes) Machine {
	m := Machine{Report: Report{State: Running, Gates: Enabled(k.Gates), Heals: []Heal{}, Warnings: []string{}}}
	if len(k.Nodes) > 0 {
		m.Labels = &Gate{Name: Labels, State: Pending, Timing: k.Labelling}
	}
	if k.Heal != nil {
		m.Limits = &k.Heal.HealLimits
	}
	return m
}

// Current returns the step to work on, and starts its clock if need be. It is nil once the convergence has ended.
func (m *Machine) Current(now time.Time) *Gate {
	for _, gate := range m.Steps() {
		if gate.State == Pending && !m.Ended() {
			gate.State, gate.StartedAt, gate.Deadline = Running, now, after(now, gate.Timeout)
			m.Seen, m.Verdict, m.Remedies = "", Verdict{}, nil
		}
		if gate.State == Running {
			return gate
		}
	}
	return nil
}

// NextWatch says how to watch the current gate: until it changes, or until something falls due.
func (m *Machine) NextWatch(now time.Time) Watch {
	gate := m.Current(now)
	due := []time.Time{now.Add(max(ReportEvery, time.Duration(gate.Poll))), gate.Deadline}
	if !gate.HoldingSince.IsZero() {
		due = append(due, after(gate.HoldingSince, gate.Window))
	}
	if len(m.Remedies) > 0 && m.MayHeal() {
		due = append(due, after(now, max(gate.Poll, text.Duration(after(m.HealedAt, m.Limits.Cooldown).Sub(now)))))
	}
	// Rounded up, since a watch that ended early would only be repeated.
	wait := max(0, slices.MinFunc(due, time.Time.Compare).Sub(now)+time.Millisecond).Truncate(time.Millisecond)
	return Watch{Gate: gate.Name, Seen: m.Seen, Poll: gate.Poll, For: text.Duration(wait), Remedies: m.Limits != nil, Crashes: m.Crashes}
}

// See takes in how a watch of the current gate ended.
func (m *Machine) See(sighting Sighting, now time.Time) {
	gate := m.Current(now)
	unwatched := now.Sub(m.SeenAt)-time.Duration(sighting.Took) > longestGap
	if m.SeenAt = now; !sighting.Unchanged {
		m.Seen, m.Verdict, m.Remedies = sighting.Fingerprint(), sighting.Verdict, sighting.Remedies
		m.Warn(sighting.Warnings...)
		m.Verdict.Warnings = nil
	}
	if m.Crashes == nil {
		m.Crashes = sighting.Crashes
	}
	gate.Reason, gate.Problems = m.Verdict.Reason, m.Verdict.Problems
	passed := m.Verdict.Holds
	if gate.Name == Stability && !m.DryRun {
		passed = gate.hold(m.Verdict.Holds, unwatched, now)
	}
	if m.DryRun {
		m.planHeals(gate.Name, now)
	}
	m.decide(gate, passed, now)
}

// hold moves the window, and reports whether it is full.
func (g *Gate) hold(holds, unwatched bool, now time.Time) bool {
	switch {
	case !holds && !g.HoldingSince.IsZero():
		g.HoldingSince, g.Relapses = time.Time{}, g.Relapses+1
	case holds && (g.HoldingSince.IsZero() || unwatched):
		g.HoldingSince = now
	}
	if !holds {
		return false
	}
	full := !now.Before(after(g.HoldingSince, g.Window))
	if g.Reason = fmt.Sprintf("all is well, and must stay so for %s", g.Window); full {
		g.Reason = fmt.Sprintf("all was well for %s", g.Window)
	}
	if g.Relapses > 0 {
		g.Reason += ", after " + text.Count(g.Relapses, "relapse")
	}
	return full
}

// decide ends a gate that has passed or run out of time. A dry run waits for nothing, and goes on to the next.
func (m *Machine) decide(gate *Gate, passed bool, now time.Time) {
	switch {
	case passed:
		m.end(gate, Passed, now)
	case m.DryRun:
		m.end(gate, Failed, now)
	case !now.Before(gate.Deadline):
		if !gate.HoldingSince.IsZero() {
			gate.Reason = fmt.Sprintf("all has been well for only %s of %s, after %s", text.Duration(now.Sub(gate.HoldingSince)), gate.Window, text.Count(gate.Relapses, "relapse"))
		}
		m.end(gate, Failed, now)
		m.Error = fmt.Sprintf("%s did not pass within %s: %s", gate.title(), gate.Timeout, gate.Reason)
	}
}

func (m *Machine) end(gate *Gate, state State, now time.Time) {
	gate.State, gate.EndedAt, m.Remedies = state, now, nil
	var failed []string
	for _, step := range m.Steps() {
		if step.State == Failed {
			failed = append(failed, string(step.Name))
		}
	}
	switch last := gate.Name == Stability; {
	case state == Failed && !m.DryRun:
		m.State, m.Error = Failed, gate.title()+" failed: "+gate.Reason
	case last && len(failed) > 0:
		m.State, m.Error = Failed, "not converged: "+strings.Join(failed, ", ")
	case last:
		m.State = Passed
	}
}

func (g *Gate) title() string {
	if g.Name == Labels {
		return "the node labels"
	}
	return "the " + string(g.Name) + " gate"
}

// Pause stops the clock.
func (m *Machine) Pause(now time.Time) {
	if m.PausedAt.IsZero() {
		m.PausedAt = now
	}
}

// Resume gives the running gate the time of the pause back. A window starts again, since nothing was watched.
func (m *Machine) Resume(now time.Time) {
	for _, gate := range m.Steps() {
		if gate.State == Running && !m.PausedAt.IsZero() {
			gate.Deadline, gate.HoldingSince = gate.Deadline.Add(now.Sub(m.PausedAt)), time.Time{}
			m.Seen, m.Remedies = "", nil
		}
	}
	m.PausedAt = time.Time{}
}
