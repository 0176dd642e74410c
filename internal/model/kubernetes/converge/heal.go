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

// HealAction is a kind of heal.
type HealAction string

// The actions.
const (
	// DeletePod evicts a stuck pod, so that its controller makes a new one.
	DeletePod HealAction = "delete_pod"
	// ScaleUpCritical scales a critical workload up to its replicas.
	ScaleUpCritical HealAction = "restore"
	// ScaleUpBackend scales up a workload behind a failing host.
	ScaleUpBackend HealAction = "revive"
)

// HealProposal is a heal that could be done.
type HealProposal struct {
	Action HealAction     `json:"action"`
	Target desired.Object `json:"target"`
	// UID tells the object from a later one of the same name.
	UID      string `json:"uid"`
	Replicas int    `json:"replicas,omitempty"`
	// Host is the failing one that led to the target.
	Host   string `json:"host,omitempty"`
	Reason string `json:"why"`
}

// SameAs reports whether two remedies do the same to the same object.
func (r HealProposal) SameAs(other HealProposal) bool {
	return r.Action == other.Action && r.Target == other.Target && r.UID == other.UID
}

func (r HealProposal) String() string {
	if r.Action == DeletePod {
		return fmt.Sprintf("delete %s (%s)", r.Target, r.Reason)
	}
	return fmt.Sprintf("scale %s to %d (%s)", r.Target, r.Replicas, r.Reason)
}

// HealOutcome is how a heal went.
type HealOutcome string

// The outcomes.
const (
	HealDone HealOutcome = "done"
	// HealPlanned is what a dry run would have done.
	HealPlanned HealOutcome = "planned"
	// HealBlocked by a disruption budget.
	HealBlocked HealOutcome = "blocked"
	HealFailed  HealOutcome = "failed"
	// HealUnknown is a heal whose worker was interrupted, and that is not needed any more.
	HealUnknown HealOutcome = "unknown"
	// HealNotNeeded is one that the fresh look found no cause for. It is not recorded.
	HealNotNeeded HealOutcome = "needless"
)

// HealResult is how a heal went, and why.
type HealResult struct {
	Outcome HealOutcome `json:"outcome"`
	Detail  string      `json:"detail,omitempty"`
}

// HealRecord is the record of one.
type HealRecord struct {
	Time time.Time `json:"time"`
	Gate GateName  `json:"gate"`
	HealProposal
	HealResult
}

func (m *StateMachine) count(counts func(HealRecord) bool) (n int) {
	for _, heal := range m.Heals {
		if counts(heal) {
			n++
		}
	}
	return n
}

func (h HealRecord) blocked() bool { return h.Outcome == HealBlocked }

// MayHeal reports whether healing is on, and under its cap.
func (m *StateMachine) MayHeal() bool {
	return m.HealLimits != nil && len(m.Heals)-m.count(HealRecord.blocked) < m.HealLimits.MaxActions
}

// DueHeals returns what to heal now, one after another for as long as MayHeal. It is empty unless
// a gate waits and the cooldown since the last round is over.
func (m *StateMachine) DueHeals(now time.Time) []HealProposal {
	if m.HealLimits == nil || m.DryRun || m.Ended() || m.LastResult.Healthy || len(m.Proposals) == 0 {
		return nil
	}
	if !m.MayHeal() {
		m.warnOfCap()
		return nil
	}
	if now.Before(after(m.LastHealAt, m.HealLimits.Cooldown)) {
		return nil
	}
	return m.Proposals
}

func (m *StateMachine) warnOfCap() {
	m.Warn(fmt.Sprintf("there is more to heal, but the cap of %s is reached; mend the cause, or raise heal.max_actions", text.Count(m.HealLimits.MaxActions, "heal")))
}

// RecordHeal notes how a heal went, and starts the cooldown.
func (m *StateMachine) RecordHeal(gate GateName, remedy HealProposal, result HealResult, now time.Time) {
	m.LastHealAt, result.Detail = now, text.Line(result.Detail, maxLine)
	switch result.Outcome {
	case HealNotNeeded:
		return
	case HealBlocked:
		if m.count(HealRecord.blocked) >= maxBlocked || m.count(func(h HealRecord) bool { return h.blocked() && h.SameAs(remedy) }) > 0 {
			return
		}
		fallthrough
	case HealFailed:
		m.Warn(fmt.Sprintf("could not %s: %s", remedy, result.Detail))
	default:
	}
	m.Heals = append(m.Heals, HealRecord{Time: now, Gate: gate, HealProposal: remedy, HealResult: result})
}

func (m *StateMachine) planHeals(gate GateName, now time.Time) {
	for _, remedy := range m.Proposals {
		switch {
		case m.HealLimits == nil, slices.ContainsFunc(m.Heals, func(h HealRecord) bool { return h.SameAs(remedy) }):
		case m.MayHeal():
			m.RecordHeal(gate, remedy, HealResult{Outcome: HealPlanned}, now)
		default:
			m.warnOfCap()
		}
	}
}
