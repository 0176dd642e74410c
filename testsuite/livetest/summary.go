package livetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Verdict is what a transcript says of an assumption.
type Verdict string

// The verdicts.
const (
	Confirmed    Verdict = "confirmed"
	Contradicted Verdict = "CONTRADICTED"
	// NotSeen means that the case did not arise, or passed between two readings.
	NotSeen Verdict = "not seen"
)

// Finding is the verdict on one assumption, with what was observed.
type Finding struct {
	Assumption string
	Verdict    Verdict
	Evidence   string
}

// Summary holds a finding for each assumption.
type Summary []Finding

// Summarize judges each assumption by a transcript.
func Summarize(entries []Entry) (summary Summary) {
	t := newTimeline(entries)
	for _, a := range assumptions() {
		seen := &evidence{counts: map[string]int{}}
		a.judge(t, seen)
		summary = append(summary, seen.finding(a.text))
	}
	return summary
}

func (s Summary) String() string {
	var text strings.Builder
	for _, finding := range s {
		fmt.Fprintf(&text, "%-12s  %s\n", finding.Verdict, finding.Assumption)
		if finding.Evidence != "" {
			fmt.Fprintf(&text, "%12s  %s\n", "", finding.Evidence)
		}
	}
	return text.String()
}

// evidence counts the observations that bear on one assumption.
type evidence struct {
	counts                      map[string]int
	isConfirmed, isContradicted bool
}

// expect adds an observation for an assumption that must always hold.
func (e *evidence) expect(holds bool, format string, args ...any) {
	e.isContradicted = e.isContradicted || !holds
	e.witness(holds, format, args...)
}

// witness adds an observation for an assumption that something can happen, which no observation can contradict.
func (e *evidence) witness(happened bool, format string, args ...any) {
	e.isConfirmed = e.isConfirmed || happened
	e.counts[fmt.Sprintf(format, args...)]++
}

func (e *evidence) finding(assumption string) Finding {
	return Finding{Assumption: assumption, Verdict: e.verdict(), Evidence: e.String()}
}

func (e *evidence) verdict() Verdict {
	switch {
	case e.isContradicted:
		return Contradicted
	case e.isConfirmed:
		return Confirmed
	}
	return NotSeen
}

func (e *evidence) String() string {
	observations := slices.Sorted(maps.Keys(e.counts))
	for i, observation := range observations {
		if e.counts[observation] > 1 {
			observations[i] = fmt.Sprintf("%s (%d times)", observation, e.counts[observation])
		}
	}
	return strings.Join(observations, "; ")
}
