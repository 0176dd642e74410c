// Package ledger is one server's record of its tasks, across all runs. Its JSON is a stored format.
package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// These bounds keep a full ledger within one Temporal payload.
const (
	MaxEvents    = 300
	MaxReason    = 400
	MaxTailBytes = 1500
	MaxTailLines = 20
)

// Ledger holds an entry for each task, and the newest events.
type Ledger struct {
	Entries []Entry `json:"tasks"`
	Events  []Event `json:"events"`
	// SecretRefs and FormerOutputs lead to the secrets that the server's logs are masked with, oldest first.
	SecretRefs    []SecretRef     `json:"receipts,omitempty"`
	FormerOutputs []digest.Digest `json:"former_outputs,omitempty"`
}

// SameTask reports whether two names mean one task: - and _ are alike.
func SameTask(a, b string) bool {
	return len(a) == len(b) && taskdir.NormalizeName(a) == taskdir.NormalizeName(b)
}

// Find returns a task's entry, or nil. The pointer is good until an entry is added or removed.
func (l *Ledger) Find(task string) *Entry {
	i := slices.IndexFunc(l.Entries, func(e Entry) bool { return SameTask(e.Task, task) })
	if i >= 0 {
		return &l.Entries[i]
	}
	return nil
}

// Entry returns a copy of a task's entry, or a pending one if it has none.
func (l *Ledger) Entry(task string) Entry {
	entry := l.Find(task)
	if entry != nil {
		return *entry
	}
	return pending(task)
}

// ListedTask is a task as a plan has it. One with no Origin keeps the entry's own.
type ListedTask struct {
	Task   string
	Origin Origin
}

// TrackTasks makes the ledger list these tasks, in this order. Any other that is recorded stays, marked as dropped.
func (l *Ledger) TrackTasks(listings []ListedTask) {
	l.receiveUnrecorded()
	entries := make([]Entry, 0, len(listings))
	for _, listing := range listings {
		entry := l.Entry(listing.Task)
		entry.Task, entry.Dropped = listing.Task, listing.Origin == (Origin{})
		if !entry.Dropped {
			entry.Origin = listing.Origin
		}
		entries = append(entries, entry)
	}
	for _, entry := range l.Entries {
		if entry.HasRun() && !slices.ContainsFunc(listings, func(listing ListedTask) bool { return SameTask(listing.Task, entry.Task) }) {
			entry.Dropped, entry.Last.LogTail = true, ""
			entries = append(entries, entry)
		}
	}
	l.Entries = entries
}

func (l *Ledger) remove(task string) {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return SameTask(e.Task, task) })
}

// Rename gives the old task's entry to the new name, unless that has a past of its own.
func (l *Ledger) Rename(old, task string, cause Cause) {
	if !l.Entry(old).HasRun() || l.Entry(task).HasRun() {
		return
	}
	l.remove(task)
	entry := l.Find(old)
	entry.MarkedAs = cmp.Or(entry.MarkedAs, entry.Task)
	entry.Task = task
	l.record(Event{Cause: cause, Kind: EventRenamed, Task: task, Detail: "was " + old})
}

// Reset forgets all progress, for a machine that no longer exists.
func (l *Ledger) Reset() {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Dropped })
	for i, entry := range l.Entries {
		l.Entries[i] = pending(entry.Task)
		l.Entries[i].Origin = entry.Origin
		// Its markers may have outlived it, on a volume.
		l.Entries[i].Repeat = entry.HasRun() || entry.Repeat
	}
}

// Block logs that a task cannot run. A completed or unknown task stays so.
func (l *Ledger) Block(task, reason string, installing bool, cause Cause) {
	entry := l.Find(task)
	if installing && entry.State != Completed && entry.State != Unknown && !entry.HasOpenAttempt() {
		entry.State, entry.Reason = Blocked, text.Line(reason, MaxReason)
	}
	l.record(Event{Cause: cause, Kind: string(Blocked), Task: task, Detail: reason})
}

// Unblock makes a blocked task pending, since a new run gives its blockers a new chance.
func (l *Ledger) Unblock(task string) {
	entry := l.Find(task)
	if entry != nil && entry.State == Blocked {
		entry.State, entry.Reason = Pending, ""
	}
}

// Correct sets a task's state on someone's word. That also closes an attempt whose outcome is unknown.
func (l *Ledger) Correct(task string, state State, cause Cause) {
	entry := l.Find(task)
	before, outputs := entry.State, entry.Outputs
	l.retireOutputs(entry)
	entry.uninstall(state, "set by "+cause.RequestedBy)
	entry.Incomplete, entry.Repeat = false, state != Completed
	entry.touch(cause)
	if state == Completed {
		entry.Content, entry.Outputs, entry.EndedAt = entry.Origin.Content, outputs, cause.Time
	}
	if entry.HasOpenAttempt() {
		entry.Last.State, entry.Last.Reason, entry.Last.SeenOnHost = Failed, "its outcome was never read", false
	}
	l.record(Event{Cause: cause, Kind: EventCorrected, Task: entry.Task, Detail: fmt.Sprintf("from %s to %s", before, state)})
	if entry.Dropped && state == Pending {
		l.remove(task)
	}
}
