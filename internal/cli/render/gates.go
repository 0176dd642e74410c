package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// gateNarrator tells of each gate when it changes, and of a waiting one every so often.
type gateNarrator struct {
	said                      map[converge.GateName]string
	saidAt                    time.Time
	labelled, heals, warnings int
}

// gateLines returns what is new in a convergence, which may be nil.
func (n *narrator) gateLines(report *converge.Report, now time.Time) (lines []line) {
	if report == nil {
		return nil
	}
	g := &n.gates
	if g.said == nil {
		g.said = map[converge.GateName]string{}
	}
	for _, gate := range report.Steps() {
		n.width = max(n.width, len(gate.Name))
		news := string(gate.State) + gate.Reason + strings.Join(gate.Problems, "\n")
		waits := gate.State == converge.Running && report.PausedAt.IsZero()
		if waits && gate.Reason == "" || news == g.said[gate.Name] && (!waits || now.Sub(g.saidAt) < converge.ReportInterval) {
			continue
		}
		g.said[gate.Name], g.saidAt = news, now
		lines = append(lines, line{time: now, subject: string(gate.Name), message: gateCondition(gate), routine: true})
	}
	for ; g.labelled < len(report.LabelChanges) && report.Labels.State != converge.Running; g.labelled++ {
		lines = append(lines, line{time: now, subject: string(converge.LabelsStep), message: describeLabel(report, report.LabelChanges[g.labelled]), routine: true})
	}
	for ; g.heals < len(report.Heals); g.heals++ {
		lines = append(lines, line{time: report.Heals[g.heals].Time, subject: "heal", message: describeHeal(report.Heals[g.heals])})
	}
	for ; g.warnings < len(report.Warnings); g.warnings++ {
		lines = append(lines, line{time: now, message: "warning: " + report.Warnings[g.warnings]})
	}
	return lines
}

func gateCondition(gate *converge.Gate) string {
	condition := string(gate.State)
	if gate.TimeLeft != nil {
		condition += fmt.Sprintf(", %s left", gate.TimeLeft)
	}
	if gate.Reason != "" {
		condition += ": " + gate.Reason
	}
	return condition
}

func describeLabel(report *converge.Report, change converge.LabelChange) string {
	switch {
	case report.DryRun:
		return "would set " + change.String()
	case report.Labels.State == converge.Passed:
		return "set " + change.String()
	}
	return "was to set " + change.String()
}

func describeHeal(heal converge.HealRecord) string {
	if heal.Outcome == converge.HealPlanned {
		return "would " + heal.String()
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", heal.HealProposal, heal.Outcome, heal.Detail), ": ")
}

// gateRows are a convergence's rows in the live view.
func gateRows(report *converge.Report) (rows []string) {
	if report == nil {
		return nil
	}
	marks := map[converge.State]string{converge.Pending: "·", converge.Running: "…", converge.Passed: "✓", converge.Failed: "✗"}
	for _, gate := range report.Steps() {
		rows = append(rows, fmt.Sprintf("%s %-9s  %s", marks[gate.State], gate.Name, gateCondition(gate)))
	}
	return rows
}

// writeConvergence shows the gates with all their problems, and what was changed. The report may be nil.
func writeConvergence(out io.Writer, report *converge.Report) {
	if report == nil {
		return
	}
	rows := [][]string{{"GATE", "STATE", "LEFT", "REASON"}}
	for _, gate := range report.Steps() {
		left, reasons := "-", []string{gate.Reason}
		if gate.TimeLeft != nil {
			left = gate.TimeLeft.String()
		}
		if len(gate.Problems) > 0 && strings.HasPrefix(gate.Reason, gate.Problems[0]) {
			reasons = gate.Problems
		} else {
			reasons = slices.Concat(reasons, gate.Problems)
		}
		rows = append(rows, []string{string(gate.Name), string(gate.State), left, reasons[0]})
		for _, reason := range reasons[1:] {
			rows = append(rows, []string{"", "", "", reason})
		}
	}
	if report.State != converge.Skipped {
		WriteTable(out, rows)
	}
	for _, change := range report.LabelChanges {
		fmt.Fprintln(out, "Label:", describeLabel(report, change))
	}
	for _, heal := range report.Heals {
		fmt.Fprintln(out, "Heal:", describeHeal(heal))
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(out, "Warning:", warning)
	}
}

// writeLastConvergence is writeConvergence under a heading that says whose it is.
func writeLastConvergence(out io.Writer, report *converge.Report) {
	if report != nil {
		fmt.Fprintf(out, "\nKubernetes in run %d: %s.\n", report.Run, report.State)
		writeConvergence(out, report)
	}
}
