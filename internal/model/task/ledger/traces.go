package ledger

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
)

const recoveredReason = "recovered from its marker"

// HostMarkers are what a host shows of its tasks.
type HostMarkers struct {
	// Claimed is false if the host has no folder of the cluster's.
	Claimed bool     `json:"claimed,omitempty"`
	Tasks   []Marker `json:"tasks,omitempty"`
	// Inputs has the markers whose attempts have left a fingerprint of their inputs.
	Inputs []MarkerInputs `json:"given,omitempty"`
}

// Marker is a task that has started on a host. Content is set if it has a completion marker.
type Marker struct {
	Task    string        `json:"task"`
	Content digest.Digest `json:"content,omitempty"`
}

// MarkerInputs is what a task was given by the attempt that its completion marker names. Only a recovery reads
// Inputs and Facts.
type MarkerInputs struct {
	Task      string         `json:"task"`
	AttemptID string         `json:"attempt"`
	Inputs    digest.Digest  `json:"inputs,omitempty"`
	Facts     facts.Snapshot `json:"facts,omitempty"`
}

// Find returns a task's trace, a completed one before any other.
func (t HostMarkers) Find(task string) (found Marker, started bool) {
	for _, trace := range t.Tasks {
		if SameTask(trace.Task, task) && found.Content == "" {
			found, started = trace, true
		}
	}
	return found, started
}

func (t HostMarkers) given(marker string) MarkerInputs {
	for _, given := range t.Inputs {
		if given.Task == marker {
			return given
		}
	}
	return MarkerInputs{}
}

// MissesLastChange reports whether the marker is that of another attempt than the ledger's last install or update,
// as on a host that was restored from a snapshot. Its content cannot show that for secrets, uploads or facts.
func (t HostMarkers) MissesLastChange(entry Entry) bool {
	marker, _ := t.Find(entry.Task)
	attempt, last := t.given(marker.Task).AttemptID, entry.Last
	ran := last.Operation.IsInstallOrUpdate() && last.State == Completed && !last.FoundInstalled()
	hasInputs := entry.Inputs != "" || entry.Facts != ""
	return ran && hasInputs && attempt != "" && attempt != last.ID && attempt != entry.RecoveredFrom
}

// WithRename returns the traces with those of a task's former name counted as its own, unless it has a marker itself.
// If it has run under its new name and left no marker, the old marker may be out of date, and is passed over.
func (t HostMarkers) WithRename(former, task string) HostMarkers {
	trace, started := t.Find(former)
	_, ranSince := t.Find(task)
	if !started || ranSince {
		return t
	}
	given := t.given(trace.Task)
	trace.Task, given.Task = task, task
	t.Inputs = append(slices.Clip(t.Inputs), given)
	t.Tasks = append(slices.Clip(t.Tasks), trace)
	return t
}

// AdoptInstalled completes a task that this ledger has not seen run: one from an image, or from a marker.
// The marker of a change that did not succeed leaves it incomplete.
func (l *Ledger) AdoptInstalled(task string, content digest.Digest, reason string, cause Cause) {
	entry := l.Find(task)
	entry.Incomplete = entry.Incomplete || content == IncompleteContent
	if entry.State == Completed && (entry.Content == content || content == IncompleteContent) {
		return
	}
	l.retireOutputs(entry)
	entry.Repeat = false
	entry.uninstall(Completed, reason)
	entry.touch(cause)
	entry.Content, entry.EndedAt, entry.Last = content, cause.Time, Attempt{Number: entry.Last.Number}
	l.record(Event{Cause: cause, Kind: string(Completed), Task: entry.Task, Detail: reason})
}

// Recover takes a host's word on a task. With no marker, only a task that is proven never to have started is pending.
func (l *Ledger) Recover(task string, traces HostMarkers, mayHaveRun bool, cause Cause) {
	entry := l.Find(task)
	trace, started := traces.Find(task)
	switch {
	case trace.Content != "":
		l.AdoptInstalled(task, trace.Content, recoveredReason, cause)
		l.recoverInputs(entry, traces.given(trace.Task))
	case entry.HasRun() && (entry.State != Completed || entry.Last.Local):
	case started || mayHaveRun || entry.State == Completed:
		entry.State, entry.Reason = Unknown, "it may have run, and has left no completion marker"
		entry.touch(cause)
		l.record(Event{Cause: cause, Kind: string(Unknown), Task: entry.Task, Detail: entry.Reason})
	}
}

// recoverInputs takes the host's word on what a task was given. If the task has run again since this ledger last saw
// it, its outputs may have been replaced, and must not be handed to other tasks.
func (l *Ledger) recoverInputs(entry *Entry, given MarkerInputs) {
	if given.Inputs == "" {
		return
	}
	if entry.Outputs != "" && !l.knowsAttempt(entry, given.AttemptID) {
		l.retireOutputs(entry)
		entry.Outputs, entry.Reason = "", recoveredReason
	}
	entry.Inputs, entry.Facts, entry.RecoveredFrom = given.Inputs, given.Facts, given.AttemptID
}

func (l *Ledger) knowsAttempt(entry *Entry, id string) bool {
	started := slices.ContainsFunc(l.Events, func(event Event) bool { return event.AttemptID == id })
	if started || entry.Last.ID == id || entry.RecoveredFrom == id {
		return true
	}
	// Old events are dropped, so an attempt that other operations have followed is only known by its number.
	_, name, _ := strings.Cut(id, "/")
	digits, _, _ := strings.Cut(name, "-")
	number, err := strconv.Atoi(digits)
	delivered := entry.Last.Operation.IsInstallOrUpdate() && entry.Last.State == Completed
	return err == nil && number < entry.Last.Number && !delivered
}
