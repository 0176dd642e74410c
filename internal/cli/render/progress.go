// Package render turns state into what people and scripts read.
package render

import (
	"fmt"
	"io"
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

// Progress shows a run as it goes.
type Progress interface {
	Show(view watch.View, now time.Time)
}

// line is one thing that happened.
type line struct {
	time    time.Time
	subject string
	message string
	// routine lines are left to the rows of the live view.
	routine bool
}

// narrator turns successive views into lines, each told once.
type narrator struct {
	told  map[[2]string]bool
	waits map[string]string
	width int
	// directed is true once any server has been seen at work.
	directed bool
	gates    gateNarrator
}

func newNarrator() *narrator {
	return &narrator{told: map[[2]string]bool{}, waits: map[string]string{}}
}

func (n *narrator) lines(view watch.View, now time.Time) []line {
	var lines []line
	once := func(l line) {
		key := [2]string{l.subject, l.message}
		if !n.told[key] {
			n.told[key], lines = true, append(lines, l)
		}
	}
	wait := func(subject, reason string) {
		n.width = max(n.width, len(subject))
		if reason != n.waits[subject] && reason != "" {
			lines = append(lines, line{time: now, subject: subject, message: "waiting for " + reason, routine: true})
		}
		n.waits[subject] = reason
	}
	for _, note := range slices.Concat(view.Run.Notes, deliveryNotes(view.Run.Deployment)) {
		// Shared resources come before all that servers do, or else after it.
		noted := now
		if len(view.Servers) > 0 && !n.directed && strings.HasPrefix(note, "created") {
			noted = view.Run.StartedAt
		}
		once(line{time: noted, message: note})
	}
	n.directed = len(view.Servers) > 0
	wait("", runWait(view))
	cure := "slipway cancel ends the run"
	if view.Run.Control.Cancelled {
		cure = "a suspended slipway command can hold up the cancel for a minute or two"
	}
	for _, failure := range view.Failures {
		once(line{time: now, message: failure.Subject() + " keeps failing; " + cure + ": " + failure.LastMessage})
	}
	for _, server := range view.Servers {
		for i, step := range server.Job.Steps {
			message := passMessage(server, step, server.Job.Statuses[i])
			if message != "" {
				// Without inputs to compare, the gate decided before anything ran.
				decided := view.Run.StartedAt
				if step.HasInputs {
					decided = now
				}
				once(line{time: decided, subject: server.Name, message: message, routine: true})
			}
		}
		for _, event := range server.Events {
			routine := event.Kind == ledger.EventStarted || event.Kind == string(ledger.Completed) || event.Kind == ledger.EventServer
			lines = append(lines, line{time: event.Time, subject: server.Name, message: describeEvent(event), routine: routine})
		}
		for _, warning := range server.Job.Warnings {
			once(line{time: now, subject: server.Name, message: "warning: " + warning})
		}
		if server.Job.Error != "" {
			once(line{time: now, subject: server.Name, message: "error: " + server.Job.Error})
		}
		wait(server.Name, server.Job.WaitingFor)
	}
	lines = append(lines, n.gateLines(view.Run.Convergence, now)...)
	slices.SortStableFunc(lines, func(a, b line) int { return a.time.Compare(b.time) })
	return lines
}

func (n *narrator) format(l line) string {
	return fmt.Sprintf("%s  %-*s  %s", l.time.Local().Format(time.TimeOnly), n.width, l.subject, l.message)
}

func runWait(view watch.View) string {
	switch {
	case view.PollError != nil:
		return "Temporal: " + text.Line(view.PollError.Error(), 200)
	case view.Run.Control.Paused && view.Run.EndedAt.IsZero():
		return "slipway resume (paused by " + view.Run.Control.By + ")"
	}
	return view.Run.WaitingFor
}

// passMessage says why the gate passed over a step, if it did.
func passMessage(server protocol.ServerState, step dag.Step, status dag.Status) string {
	entry := server.Entry(step.Task)
	switch {
	case step.Operation != op.Install:
	case status == dag.Skipped:
		return fmt.Sprintf("%s: skipped, completed %s", step.Task, Timestamp(entry.EndedAt))
	case status == dag.Outdated:
		return fmt.Sprintf("%s: outdated, completed %s and changed since", step.Task, Timestamp(entry.EndedAt))
	}
	return ""
}

func describeEvent(event ledger.Event) string {
	subject := event.Task + ": "
	if event.Operation != "" && event.Operation != op.Install {
		subject += string(event.Operation) + " "
	}
	switch {
	case event.Kind == ledger.EventServer:
		return event.Detail
	case event.Kind == ledger.EventStarted && event.Attempt > 1:
		return fmt.Sprintf("%sstarted (attempt %d)", subject, event.Attempt)
	case event.Kind == string(ledger.Completed) || event.Kind == ledger.EventCorrected || event.Detail == "":
		return strings.TrimSpace(subject + event.Kind + " " + event.Detail)
	}
	return subject + event.Kind + ": " + event.Detail
}

// Timestamp shows a time in the local zone.
func Timestamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

type plain struct {
	out io.Writer
	*narrator
}

// NewPlainProgress returns a progress display of one line for each thing that happens.
func NewPlainProgress(out io.Writer) Progress { return plain{out, newNarrator()} }

func (p plain) Show(view watch.View, now time.Time) {
	for _, l := range p.lines(view, now) {
		fmt.Fprintln(p.out, p.format(l))
	}
}
