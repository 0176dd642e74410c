package converge

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// HealAction is a kind of heal.
type HealAction string

const (
	// DeletePod evicts a stuck pod, so that its controller creates a new one.
	DeletePod HealAction = "delete_pod"
	// ScaleUpCritical scales a critical workload up to the replicas that the spec gives it.
	ScaleUpCritical HealAction = "restore"
	// ScaleUpBackend scales a workload up from zero, because a host that it serves fails its probe.
	ScaleUpBackend HealAction = "revive"
	// ResetRelease makes Flux try again with a HelmRelease that it has given up on.
	ResetRelease HealAction = "reset"
)

// HealProposal is a heal that could be carried out.
type HealProposal struct {
	Action HealAction     `json:"action"`
	Target desired.Object `json:"target"`
	// UID distinguishes the target from a later object of the same name.
	UID      string `json:"uid"`
	Replicas int    `json:"replicas,omitempty"`
	// Host is the failing host that the target serves, for ScaleUpBackend.
	Host   string `json:"host,omitempty"`
	Reason string `json:"why"`
}

// SameAs reports whether two proposals apply the same action to the same object.
func (p HealProposal) SameAs(other HealProposal) bool {
	return p.Action == other.Action && p.Target == other.Target && p.UID == other.UID
}

// String describes the proposal to users. It is also part of an observation's fingerprint.
func (p HealProposal) String() string {
	switch p.Action {
	case DeletePod:
		return fmt.Sprintf("delete %s (%s)", p.Target, p.Reason)
	case ResetRelease:
		return fmt.Sprintf("reset %s (%s)", p.Target, p.Reason)
	default:
		return fmt.Sprintf("scale %s to %d (%s)", p.Target, p.Replicas, p.Reason)
	}
}

// HealOutcome says how a heal ended.
type HealOutcome string

const (
	// HealDone means that the API has accepted the change.
	HealDone HealOutcome = "done"
	// HealPlanned marks a heal that a dry run would have carried out.
	HealPlanned HealOutcome = "planned"
	// HealBlocked means that a disruption budget has refused the eviction.
	HealBlocked HealOutcome = "blocked"
	// HealFailed means that the change was refused for another reason, or could not be sent.
	HealFailed HealOutcome = "failed"
	// HealUnknown means that the worker was interrupted, and may or may not have made the change.
	HealUnknown HealOutcome = "unknown"
	// HealNotNeeded means that a fresh read found no more cause for the heal. It is not recorded.
	HealNotNeeded HealOutcome = "needless"
)

// HealResult says how a heal ended, and why.
type HealResult struct {
	Outcome HealOutcome `json:"outcome"`
	Detail  string      `json:"detail,omitempty"`
}

// HealRecord is a heal in a report.
type HealRecord struct {
	Time time.Time `json:"time"`
	// Gate is the one that was waiting.
	Gate GateName `json:"gate"`
	HealProposal
	HealResult
}

// MayHeal reports whether healing is on, and heal.max_actions has not been reached. Blocked heals do not count.
func (m *StateMachine) MayHeal() bool {
	if m.HealLimits == nil {
		return false
	}
	used := len(m.Heals) - len(m.blockedHeals())
	return used < m.HealLimits.MaxActions
}

// DueHeals returns the heals to carry out now, in order, for as long as MayHeal is true. There are none unless a gate
// is waiting and the cooldown since the last heal is over. If the limit has been reached, it records a warning.
func (m *StateMachine) DueHeals(now time.Time) []HealProposal {
	isHealingOn := m.HealLimits != nil && !m.DryRun
	isGateWaiting := !m.Ended() && !m.LastResult.Healthy
	if !isHealingOn || !isGateWaiting || len(m.Proposals) == 0 {
		return nil
	}
	if !m.MayHeal() {
		m.warnOfHealLimit()
		return nil
	}
	if now.Before(m.cooldownEnd()) {
		return nil
	}
	return m.Proposals
}

// RecordHeal starts the cooldown, and adds a heal to the report. It leaves out a heal that was not needed, and one that
// was blocked before.
func (m *StateMachine) RecordHeal(gate GateName, proposal HealProposal, result HealResult, now time.Time) {
	m.LastHealAt = now
	if result.Outcome == HealNotNeeded {
		return
	}
	if result.Outcome == HealBlocked {
		blocked := m.blockedHeals()
		if len(blocked) >= maxBlockedHeals || containsHeal(blocked, proposal) {
			return
		}
	}

	result.Detail = text.Line(result.Detail, maxLineLength)
	if result.Outcome == HealBlocked || result.Outcome == HealFailed {
		m.Warn(fmt.Sprintf("could not %s: %s", proposal, result.Detail))
	}
	m.Heals = append(m.Heals, HealRecord{
		Time:         now,
		Gate:         gate,
		HealProposal: proposal,
		HealResult:   result,
	})
}

// recordDryRunHeals records the heals that a real convergence would have carried out.
func (m *StateMachine) recordDryRunHeals(gate GateName, now time.Time) {
	if m.HealLimits == nil {
		return
	}
	for _, proposal := range m.Proposals {
		if containsHeal(m.Heals, proposal) {
			continue
		}
		if !m.MayHeal() {
			m.warnOfHealLimit()
			return
		}
		m.RecordHeal(gate, proposal, HealResult{Outcome: HealPlanned}, now)
	}
}

func (m *StateMachine) cooldownEnd() time.Time { return after(m.LastHealAt, m.HealLimits.Cooldown) }

func (m *StateMachine) blockedHeals() []HealRecord {
	var blocked []HealRecord
	for _, record := range m.Heals {
		if record.Outcome == HealBlocked {
			blocked = append(blocked, record)
		}
	}
	return blocked
}

func containsHeal(records []HealRecord, proposal HealProposal) bool {
	return slices.ContainsFunc(records, func(record HealRecord) bool { return record.SameAs(proposal) })
}

func (m *StateMachine) warnOfHealLimit() {
	limit := text.Count(m.HealLimits.MaxActions, "heal")
	m.Warn("there is more to heal, but the cap of " + limit + " is reached; fix the cause, or raise heal.max_actions")
}
