package converge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// These keep a report within one payload, however broken the cluster is.
const (
	maxLine         = 400
	maxProblemBytes = 64 << 10
	maxRemedies     = 50
	namedInReason   = 3
)

// CheckResult is what one look at a gate found.
type CheckResult struct {
	Healthy bool `json:"holds"`
	// Unknown is true if the API gave no answer to judge by.
	Unknown  bool     `json:"unknown,omitempty"`
	Reason   string   `json:"reason"`
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// NewCheckResult returns a verdict that holds, for the reason good, if there are no problems, and otherwise names the first few.
func NewCheckResult(good string, problems []string) CheckResult {
	if len(problems) == 0 {
		return CheckResult{Healthy: true, Reason: good}
	}
	var verdict CheckResult
	size := 0
	for i, problem := range problems {
		problem = text.Line(problem, maxLine)
		size += len(problem)
		if size > maxProblemBytes {
			verdict.Problems = append(verdict.Problems, fmt.Sprintf("and %d more", len(problems)-i))
			break
		}
		verdict.Problems = append(verdict.Problems, problem)
	}
	verdict.Reason = strings.Join(verdict.Problems[:min(len(problems), namedInReason)], "; ")
	if len(problems) > namedInReason {
		verdict.Reason += fmt.Sprintf("; and %d more", len(problems)-namedInReason)
	}
	return verdict
}

// UnknownResult returns the verdict on something that could not be seen. It never holds.
func UnknownResult(why string) CheckResult {
	verdict := NewCheckResult("", []string{why})
	verdict.Unknown = true
	return verdict
}

// Together returns the verdict of several gates that must all hold.
func Together(good string, names []GateName, verdicts []CheckResult) CheckResult {
	var problems, warnings []string
	for i, verdict := range verdicts {
		for _, problem := range verdict.Problems {
			if names[i] != StabilityGate {
				problem = string(names[i]) + ": " + problem
			}
			problems = append(problems, problem)
		}
		warnings = append(warnings, verdict.Warnings...)
	}
	all := NewCheckResult(good, problems)
	all.Warnings, all.Unknown = warnings, slices.ContainsFunc(verdicts, func(v CheckResult) bool { return v.Unknown })
	return all
}

// Watch asks for a gate to be looked at until what is seen changes.
type Watch struct {
	Gate GateName `json:"gate"`
	// LastFingerprint is the fingerprint of the last sighting. Without one, the first look is at once, and the only one.
	LastFingerprint digest.Digest `json:"seen,omitempty"`
	PollInterval    text.Duration `json:"poll"`
	// Duration is when to look for the last time, though nothing has changed.
	Duration text.Duration `json:"for"`
	// ProposeHeals asks what could be healed, if the gate does not hold.
	ProposeHeals bool `json:"remedies,omitempty"`
	// CrashBaseline is nil until stability has seen which containers were crashing already.
	CrashBaseline *CrashBaseline `json:"crashes,omitempty"`
}

// CrashBaseline has a short hash for each container whose crash loop is not new.
type CrashBaseline struct {
	Known []string `json:"known,omitempty"`
}

// Observation is how a watch ended.
type Observation struct {
	// Unchanged stands for the verdict and remedies of the sighting before, which history has already.
	Unchanged     bool `json:"unchanged,omitempty"`
	CheckResult   `json:"verdict,omitzero"`
	Proposals     []HealProposal `json:"remedies,omitempty"`
	CrashBaseline *CrashBaseline `json:"crashes,omitempty"`
	// Duration is for how long the gate was watched.
	Duration text.Duration `json:"took"`
}

// Truncated returns the sighting with no more warnings than a report keeps.
func (s Observation) Truncated() Observation {
	s.Warnings = s.Warnings[:min(len(s.Warnings), maxWarnings+1)]
	return s
}

// SetProposals sets the remedies, or as many as one round could use.
func (s *Observation) SetProposals(remedies []HealProposal) {
	s.Proposals = remedies[:min(len(remedies), maxRemedies)]
}

// Fingerprint differs between sightings that are worth telling apart.
func (s Observation) Fingerprint() digest.Digest {
	return digest.Of(fmt.Appendf(nil, "%t %q %q %q %v", s.Healthy, s.Reason, s.Problems, s.Warnings, s.Proposals))
}

func after(t time.Time, d text.Duration) time.Time { return t.Add(time.Duration(d)) }
