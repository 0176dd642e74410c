package render

import (
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// gateLog turns successive reports of a convergence into lines. A gate gets a line whenever it changes, and every
// converge.ReportInterval while it waits.
type gateLog struct {
	// lastEmitted has each gate's state, reason and problems as of its last line.
	lastEmitted   map[converge.GateName]string
	lastEmittedAt time.Time

	// The report's lists only grow, so a count says how much of each has been emitted.
	labelChanges int
	heals        int
	warnings     int
}

func newGateLog() gateLog { return gateLog{lastEmitted: map[converge.GateName]string{}} }

func (l *gateLog) newLines(report *converge.Report, now time.Time) []logLine {
	lines := l.gateLines(report, now)

	// Whether a label has been set is only known once the labels step has ended.
	for l.labelChanges < len(report.LabelChanges) && report.Labels.State != converge.Running {
		message := describeLabelChange(report, report.LabelChanges[l.labelChanges])
		lines = append(lines, logLine{time: now, subject: string(converge.LabelsStep), message: message, isRoutine: true})
		l.labelChanges++
	}
	for l.heals < len(report.Heals) {
		heal := report.Heals[l.heals]
		lines = append(lines, logLine{time: heal.Time, subject: "heal", message: describeHeal(heal)})
		l.heals++
	}
	for l.warnings < len(report.Warnings) {
		lines = append(lines, logLine{time: now, message: "warning: " + report.Warnings[l.warnings]})
		l.warnings++
	}
	return lines
}

func (l *gateLog) gateLines(report *converge.Report, now time.Time) []logLine {
	var lines []logLine
	for _, gate := range report.Steps() {
		isWaiting := gate.State == converge.Running && report.PausedAt.IsZero()
		if isWaiting && gate.Reason == "" {
			continue // Its first check has not ended yet.
		}

		content := string(gate.State) + gate.Reason + strings.Join(gate.Problems, "\n")
		hasChanged := content != l.lastEmitted[gate.Name]
		isReminderDue := isWaiting && now.Sub(l.lastEmittedAt) >= converge.ReportInterval
		if hasChanged || isReminderDue {
			l.lastEmitted[gate.Name] = content
			l.lastEmittedAt = now
			line := logLine{time: now, subject: string(gate.Name), message: describeGate(gate), isRoutine: true}
			lines = append(lines, line)
		}
	}
	return lines
}
