package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// writeConvergence prints the gates with all their problems, and then what was changed. The report may be nil.
func writeConvergence(out io.Writer, report *converge.Report) {
	if report == nil {
		return
	}
	if report.State != converge.Skipped {
		writeGateTable(out, report)
	}
	for _, change := range report.LabelChanges {
		fmt.Fprintln(out, "Label:", describeLabelChange(report, change))
	}
	for _, heal := range report.Heals {
		fmt.Fprintln(out, "Heal:", describeHeal(heal))
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(out, "Warning:", warning)
	}
}

func writeGateTable(out io.Writer, report *converge.Report) {
	rows := [][]string{{"GATE", "STATE", "LEFT", "REASON"}}
	for _, gate := range report.Steps() {
		timeLeft := "-"
		if gate.TimeLeft != nil {
			timeLeft = gate.TimeLeft.String()
		}

		reasons := gateReasons(gate)
		rows = append(rows, []string{string(gate.Name), string(gate.State), timeLeft, reasons[0]})
		for _, reason := range reasons[1:] {
			rows = append(rows, []string{"", "", "", reason})
		}
	}
	WriteTable(out, rows)
}

// gateReasons returns at least one line. It leaves out a reason that only summarises the problems.
func gateReasons(gate *converge.Gate) []string {
	if len(gate.Problems) > 0 && strings.HasPrefix(gate.Reason, gate.Problems[0]) {
		return gate.Problems
	}
	return slices.Concat([]string{gate.Reason}, gate.Problems)
}

// describeGate returns a line such as "running, 7m left: status 502".
func describeGate(gate *converge.Gate) string {
	description := string(gate.State)
	if gate.TimeLeft != nil {
		description += fmt.Sprintf(", %s left", gate.TimeLeft)
	}
	return joinNonEmpty(": ", description, gate.Reason)
}

func describeLabelChange(report *converge.Report, change converge.LabelChange) string {
	switch {
	case report.DryRun:
		return "would set " + change.String()
	case report.Labels.State == converge.Passed:
		return "set " + change.String()
	default:
		return "tried to set " + change.String()
	}
}

func describeHeal(heal converge.HealRecord) string {
	if heal.Outcome == converge.HealPlanned {
		return "would " + heal.String()
	}
	return joinNonEmpty(": ", heal.String(), string(heal.Outcome), heal.Detail)
}
