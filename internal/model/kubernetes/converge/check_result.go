package converge

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// problemsInReason is how many problems a one-line reason names.
const problemsInReason = 3

// CheckResult is the result of checking a gate once.
type CheckResult struct {
	Healthy bool `json:"holds"`
	// Unknown is true if the gate could not be checked, because the API gave no usable answer.
	Unknown bool `json:"unknown,omitempty"`
	// Reason summarizes the result in one line.
	Reason   string   `json:"reason"`
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// NewCheckResult returns a healthy result with the given reason if there are no problems. Otherwise it returns an
// unhealthy one, whose reason names the first few problems.
func NewCheckResult(healthyReason string, problems []string) CheckResult {
	if len(problems) == 0 {
		return CheckResult{Healthy: true, Reason: healthyReason}
	}

	listed := truncateProblems(problems)
	named := min(len(problems), problemsInReason)
	reason := strings.Join(listed[:named], "; ")
	if len(problems) > named {
		reason += fmt.Sprintf("; and %d more", len(problems)-named)
	}
	return CheckResult{Reason: reason, Problems: listed}
}

func truncateProblems(problems []string) []string {
	var listed []string
	size := 0
	for i, problem := range problems {
		line := text.Line(problem, maxLineLength)
		size += len(line)
		if size > maxProblemBytes {
			return append(listed, fmt.Sprintf("and %d more", len(problems)-i))
		}
		listed = append(listed, line)
	}
	return listed
}

// UnknownResult returns the result for a gate that could not be checked. It is never healthy.
func UnknownResult(reason string) CheckResult {
	result := NewCheckResult("", []string{reason})
	result.Unknown = true
	return result
}

// GateResult is the result of checking one named gate.
type GateResult struct {
	Gate GateName
	CheckResult
}

// StabilityResult returns the result of the stability gate. That is healthy only if all the gates before it still are,
// and the check for new crash loops is too.
func StabilityResult(earlierGates []GateResult, crashLoops CheckResult) CheckResult {
	var problems, warnings []string
	unknown := crashLoops.Unknown
	for _, gate := range earlierGates {
		for _, problem := range gate.Problems {
			problems = append(problems, string(gate.Gate)+": "+problem)
		}
		warnings = append(warnings, gate.Warnings...)
		unknown = unknown || gate.Unknown
	}
	problems = append(problems, crashLoops.Problems...)
	warnings = append(warnings, crashLoops.Warnings...)

	result := NewCheckResult("all is well", problems)
	result.Warnings = warnings
	result.Unknown = unknown
	return result
}
