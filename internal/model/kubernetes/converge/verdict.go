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

// Verdict is what one look at a gate found.
type Verdict struct {
	Holds bool `json:"holds"`
	// Unknown is true if the API gave no answer to judge by.
	Unknown  bool     `json:"unknown,omitempty"`
	Reason   string   `json:"reason"`
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Judge returns a verdict that holds, for the reason good, if there are no problems, and otherwise names the first few.
func Judge(good string, problems []string) Verdict {
	if len(problems) == 0 {
		return Verdict{Holds: true, Reason: good}
	}
	var verdict Verdict
	size := 0
	for i, problem := range problems {
		problem = text.Line(problem, maxLine)
		if size += len(problem); size > maxProblemBytes {
			verdict.Problems = append(verdict.Problems, fmt.Sprintf("and %d more", len(problems)-i))
			break
		}
		verdict.Problems = append(verdict.Problems, problem)
	}
	if verdict.Reason = strings.Join(verdict.Problems[:min(len(problems), namedInReason)], "; "); len(problems) > namedInReason {
		verdict.Reason += fmt.Sprintf("; and %d more", len(problems)-namedInReason)
	}
	return verdict
}

// Undecided returns the verdict on something that could not be seen. It never holds.
func Undecided(why string) Verdict {
	verdict := Judge("", []string{why})
	verdict.Unknown = true
	return verdict
}

// Together returns the verdict of several gates that must all hold.
func Together(good string, names []Name, verdicts []Verdict) Verdict {
	var problems, warnings []string
	for i, verdict := range verdicts {
		for _, problem := range verdict.Problems {
			if names[i] != Stability {
				problem = string(names[i]) + ": " + problem
			}
			problems = append(problems, problem)
		}
		warnings = append(warnings, verdict.Warnings...)
	}
	all := Judge(good, problems)
	all.Warnings, all.Unknown = warnings, slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.Unknown })
	return all
}

// Watch asks for a gate to be looked at until what is seen changes.
type Watch struct {
	Gate Name `json:"gate"`
	// Seen is the fingerprint of the last sighting. Without one, the first look is at once, and the only one.
	Seen digest.Digest `json:"seen,omitempty"`
	Poll text.Duration `json:"poll"`
	// For is when to look for the last time, though nothing has changed.
	For text.Duration `json:"for"`
	// Remedies asks what could be healed, if the gate does not hold.
	Remedies bool `json:"remedies,omitempty"`
	// Crashes is nil until stability has seen which containers were crashing already.
	Crashes *Crashes `json:"crashes,omitempty"`
}

// Crashes has a short hash for each container whose crash loop is not new.
type Crashes struct {
	Known []string `json:"known,omitempty"`
}

// Sighting is how a watch ended.
type Sighting struct {
	// Unchanged stands for the verdict and remedies of the sighting before, which history has already.
	Unchanged bool `json:"unchanged,omitempty"`
	Verdict   `json:"verdict,omitzero"`
	Remedies  []Remedy `json:"remedies,omitempty"`
	Crashes   *Crashes `json:"crashes,omitempty"`
	// Took is for how long the gate was watched.
	Took text.Duration `json:"took"`
}

// Abridged returns the sighting with no more warnings than a report keeps.
func (s Sighting) Abridged() Sighting {
	s.Warnings = s.Warnings[:min(len(s.Warnings), maxWarnings+1)]
	return s
}

// Offer sets the remedies, or as many as one round could use.
func (s *Sighting) Offer(remedies []Remedy) { s.Remedies = remedies[:min(len(remedies), maxRemedies)] }

// Fingerprint differs between sightings that are worth telling apart.
func (s Sighting) Fingerprint() digest.Digest {
	return digest.Of(fmt.Appendf(nil, "%t %q %q %q %v", s.Holds, s.Reason, s.Problems, s.Warnings, s.Remedies))
}

func after(t time.Time, d text.Duration) time.Time { return t.Add(time.Duration(d)) }
