package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// logLine is one thing that has happened in a run.
type logLine struct {
	time time.Time
	// subject is a server or a gate. It is empty for the run itself.
	subject string
	message string
	// isRoutine lines are left out of the live display, whose rows show the same.
	isRoutine bool
}

// runLog turns successive views of a run into lines, and emits each line once.
type runLog struct {
	// pending collects the lines of the view that is being read.
	pending []logLine
	// emitted has the subject and the message of the lines that every view would repeat.
	emitted map[[2]string]bool
	// waitingFor has what each subject waited for in the previous view.
	waitingFor map[string]string
	// subjectWidth is the length of the longest subject so far.
	subjectWidth int
	// hadServers is true if the previous view had servers.
	hadServers bool
	gates      gateLog
}

func newRunLog() *runLog {
	return &runLog{emitted: map[[2]string]bool{}, waitingFor: map[string]string{}, gates: newGateLog()}
}

// newLines returns what has happened since the previous view, sorted by time.
func (l *runLog) newLines(view watch.View, now time.Time) []logLine {
	l.pending = nil
	l.addNotes(view, now)
	l.addWait("", runWaitReason(view), now)
	l.addFailures(view, now)
	for _, server := range view.Servers {
		l.addSkippedTasks(server, view.Run.StartedAt, now)
		l.addServerLines(server, now)
	}

	report := view.Run.Convergence
	if report != nil {
		for _, gate := range report.Steps() {
			l.fitSubject(string(gate.Name))
		}
		l.pending = append(l.pending, l.gates.newLines(report, now)...)
	}

	slices.SortStableFunc(l.pending, func(a, b logLine) int { return a.time.Compare(b.time) })
	return l.pending
}

func (l *runLog) format(line logLine) string {
	clock := line.time.Local().Format(time.TimeOnly)
	return fmt.Sprintf("%s  %-*s  %s", clock, l.subjectWidth, line.subject, line.message)
}

func (l *runLog) fitSubject(subject string) { l.subjectWidth = max(l.subjectWidth, len(subject)) }

func (l *runLog) addOnce(line logLine) {
	key := [2]string{line.subject, line.message}
	if !l.emitted[key] {
		l.emitted[key] = true
		l.pending = append(l.pending, line)
	}
}

// addWait adds a line if the subject has begun to wait for something else.
func (l *runLog) addWait(subject, reason string, now time.Time) {
	l.fitSubject(subject)
	if reason != "" && reason != l.waitingFor[subject] {
		line := logLine{time: now, subject: subject, message: "waiting for " + reason, isRoutine: true}
		l.pending = append(l.pending, line)
	}
	l.waitingFor[subject] = reason
}

func (l *runLog) addNotes(view watch.View, now time.Time) {
	hasServers := len(view.Servers) > 0
	isFirstWithServers := hasServers && !l.hadServers
	l.hadServers = hasServers

	for _, note := range slices.Concat(view.Run.Notes, manifestNotes(view.Run.Deployment)) {
		// A note has no time of its own. Shared resources are created before any server starts, so those notes are
		// dated back if the same view also brings the servers' first events.
		line := logLine{time: now, message: note}
		if isFirstWithServers && strings.HasPrefix(note, "created") {
			line.time = view.Run.StartedAt
		}
		l.addOnce(line)
	}
}

func (l *runLog) addFailures(view watch.View, now time.Time) {
	advice := "slipway cancel ends the run"
	if view.Run.Control.Cancelled {
		advice = "a suspended slipway command can hold up the cancel for a minute or two"
	}
	for _, failure := range view.Failures {
		message := fmt.Sprintf("%s keeps failing; %s: %s", failure.Subject(), advice, failure.LastMessage)
		l.addOnce(logLine{time: now, message: message})
	}
}

// addSkippedTasks reports the installs that did not have to run. They leave no events in the ledger.
func (l *runLog) addSkippedTasks(server protocol.ServerState, runStart, now time.Time) {
	for i, step := range server.Job.Steps {
		message := describeSkip(server, step, server.Job.Statuses[i])
		if message == "" {
			continue
		}

		// A task without inputs to compare was decided on before anything ran.
		decidedAt := runStart
		if step.HasInputs {
			decidedAt = now
		}
		l.addOnce(logLine{time: decidedAt, subject: server.Name, message: message, isRoutine: true})
	}
}

func (l *runLog) addServerLines(server protocol.ServerState, now time.Time) {
	// A view has only the events that are new, so they need no deduplication.
	for _, event := range server.Events {
		line := logLine{time: event.Time, subject: server.Name, message: describeEvent(event), isRoutine: isRoutine(event)}
		l.pending = append(l.pending, line)
	}
	for _, warning := range server.Job.Warnings {
		l.addOnce(logLine{time: now, subject: server.Name, message: "warning: " + warning})
	}
	if server.Job.Error != "" {
		l.addOnce(logLine{time: now, subject: server.Name, message: "error: " + server.Job.Error})
	}
	l.addWait(server.Name, server.Job.WaitingFor, now)
}

func isRoutine(event ledger.Event) bool {
	return event.Kind == ledger.EventStarted || event.Kind == string(ledger.Completed) || event.Kind == ledger.EventServer
}

// runWaitReason returns what the run itself waits for, or "".
func runWaitReason(view watch.View) string {
	switch {
	case view.PollError != nil:
		return "Temporal: " + text.Line(view.PollError.Error(), maxTitleLength)
	case view.Run.Control.Paused && view.Run.EndedAt.IsZero():
		return "slipway resume (paused by " + view.Run.Control.By + ")"
	default:
		return view.Run.WaitingFor
	}
}

// describeSkip says why an install was skipped. It returns "" for any other step.
func describeSkip(server protocol.ServerState, step dag.Step, status dag.Status) string {
	wasSkipped := status == dag.Skipped || status == dag.Outdated
	if step.Operation != op.Install || !wasSkipped {
		return ""
	}

	completedAt := Timestamp(server.Entry(step.Task).EndedAt)
	if status == dag.Outdated {
		return fmt.Sprintf("%s: outdated, completed %s and changed since", step.Task, completedAt)
	}
	return fmt.Sprintf("%s: skipped, completed %s", step.Task, completedAt)
}
