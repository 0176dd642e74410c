package converge

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// maxBlocked bounds the record of heals that disruption budgets kept from happening, which use up none of the cap.
const maxBlocked = 100

// Action is a kind of heal.
type Action string

// The actions.
const (
	// DeletePod evicts a stuck pod, so that its controller makes a new one.
	DeletePod Action = "delete_pod"
	// Restore scales a critical workload up to its replicas.
	Restore Action = "restore"
	// Revive scales up a workload behind a failing host.
	Revive Action = "revive"
)

// Remedy is a heal that could be done.
type Remedy struct {
	Action Action         `json:"action"`
	Target desired.Object `json:"target"`
	// UID tells the object from a later one of the same name.
	UID      string `json:"uid"`
	Replicas int    `json:"replicas,omitempty"`
	// Host is the failing one that led to the target.
	Host string `json:"host,omitempty"`
	Why  string `json:"why"`
}

// Is reports whether two remedies do the same to the same object.
func (r Remedy) Is(other Remedy) bool {
	return r.Action == other.Action && r.Target == other.Target && r.UID == other.UID
}

func (r Remedy) String() string {
	if r.Action == DeletePod {
		return fmt.Sprintf("delete %s (%s)", r.Target, r.Why)
	}
	return fmt.Sprintf("scale %s to %d (%s)", r.Target, r.Replicas, r.Why)
}

// Outcome is how a heal went.
type Outcome string

// The outcomes.
const (
	Done Outcome = "done"
	// Planned is what a dry run would have done.
	Planned Outcome = "planned"
	// Blocked by a disruption budget.
	Blocked Outcome = "blocked"
	NotDone Outcome = "failed"
	// Unsure is a heal whose worker was interrupted, and that is not needed any more.
	Unsure Outcome = "unknown"
	// Needless is one that the fresh look found no cause for. It is not recorded.
	Needless Outcome = "needless"
)

// Result is how a heal went, and why.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Heal is the record of one.
type Heal struct {
	Time time.Time `json:"time"`
	Gate Name      `json:"gate"`
	Remedy
	Result
}

func (m *Machine) count(counts func(Heal) bool) (n int) {
	for _, heal := range m.Heals {
		if counts(heal) {
			n++
		}
	}
	return n
}

func (h Heal) blocked() bool { return h.Outcome == Blocked }

// MayHeal reports whether healing is on, and under its cap.
func (m *Machine) MayHeal() bool {
	return m.Limits != nil && len(m.Heals)-m.count(Heal.blocked) < m.Limits.MaxActions
}

// Round returns what to heal now, one after another for as long as MayHeal. It is empty unless
// a gate waits and the cooldown since the last round is over.
func (m *Machine) Round(now time.Time) []Remedy {
	if m.Limits == nil || m.DryRun || m.Ended() || m.Verdict.Holds || len(m.Remedies) == 0 {
		return nil
	}
	if !m.MayHeal() {
		m.warnOfCap()
		return nil
	}
	if now.Before(after(m.HealedAt, m.Limits.Cooldown)) {
		return nil
	}
	return m.Remedies
}

func (m *Machine) warnOfCap() {
	m.Warn(fmt.Sprintf("there is more to heal, but the cap of %s is reached; mend the cause, or raise heal.max_actions", text.Count(m.Limits.MaxActions, "heal")))
}

// Record notes how a heal went, and starts the cooldown.
func (m *Machine) Record(gate Name, remedy Remedy, result Result, now time.Time) {
	m.HealedAt, result.Detail = now, text.Line(result.Detail, maxLine)
	switch result.Outcome {
	case Needless:
		return
	case Blocked:
		if m.count(Heal.blocked) >= maxBlocked || m.count(func(h Heal) bool { return h.blocked() && h.Is(remedy) }) > 0 {
			return
		}
		fallthrough
	case NotDone:
		m.Warn(fmt.Sprintf("could not %s: %s", remedy, result.Detail))
	default:
	}
	m.Heals = append(m.Heals, Heal{Time: now, Gate: gate, Remedy: remedy, Result: result})
}

func (m *Machine) planHeals(gate Name, now time.Time) {
	for _, remedy := range m.Remedies {
		switch {
		case m.Limits == nil, slices.ContainsFunc(m.Heals, func(h Heal) bool { return h.Is(remedy) }):
		case m.MayHeal():
			m.Record(gate, remedy, Result{Outcome: Planned}, now)
		default:
			m.warnOfCap()
		}
	}
}
