package converge

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// Watch asks an activity to poll a gate until the observation differs from the last one.
type Watch struct {
	Gate GateName `json:"gate"`
	// LastFingerprint is that of the last observation. If it is empty, the gate is checked at once, and only once.
	LastFingerprint digest.Digest `json:"seen,omitempty"`
	PollInterval    text.Duration `json:"poll"`
	// Duration is the time after which the watch makes a last check and ends, even if nothing has changed.
	Duration text.Duration `json:"for"`
	// ProposeHeals asks what could be healed whenever the gate is unhealthy.
	ProposeHeals bool `json:"remedies,omitempty"`
	// CrashBaseline is nil until the stability gate has first read the pods.
	CrashBaseline *CrashBaseline `json:"crashes,omitempty"`
}

// CrashBaseline lists the containers that were already in a crash loop when the stability gate started.
// Those do not keep the gate from passing.
type CrashBaseline struct {
	// Known has a short hash of each container's name, sorted.
	Known []string `json:"known,omitempty"`
}

// Observation is the result of a watch.
type Observation struct {
	// Unchanged means that the result and the proposals are those of the last observation. They are left out then,
	// to keep the workflow's history small.
	Unchanged   bool `json:"unchanged,omitempty"`
	CheckResult `json:"verdict,omitzero"`
	Proposals   []HealProposal `json:"remedies,omitempty"`
	// CrashBaseline is set only by the watch that has established it.
	CrashBaseline *CrashBaseline `json:"crashes,omitempty"`
	// Duration is how long the gate was watched.
	Duration text.Duration `json:"took"`
}

// Truncated returns the observation with no more warnings than a report keeps, plus one to show that there were more.
func (o Observation) Truncated() Observation {
	o.Warnings = firstN(o.Warnings, maxWarnings+1)
	return o
}

// SetProposals keeps as many proposals as one round of heals could use.
func (o *Observation) SetProposals(proposals []HealProposal) {
	o.Proposals = firstN(proposals, maxProposals)
}

// Fingerprint returns a digest that changes whenever the workflow needs to know of a change. It is a stored format.
func (o Observation) Fingerprint() digest.Digest {
	return digest.Of(fmt.Appendf(nil, "%t %q %q %q %v", o.Healthy, o.Reason, o.Problems, o.Warnings, o.Proposals))
}

func firstN[T any](list []T, n int) []T { return list[:min(len(list), n)] }
