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
	// MaxEvents is how many events a ledger keeps.
	MaxEvents = 300
	// MaxReason is the most bytes in a reason, or in an event's detail.
	MaxReason = 400
	// MaxTailBytes and MaxTailLines bound the end of the log that is kept of a failed attempt.
	MaxTailBytes = 1500
	MaxTailLines = 20
)

// Ledger holds an entry for each of a server's tasks, and the newest events.
type Ledger struct {
	Entries []Entry `json:"tasks"`
	Events  []Event `json:"events"`
	// SecretRefs and FormerOutputs lead to the secrets that the server's logs are masked with. The oldest come first.
	SecretRefs    []SecretRef     `json:"receipts,omitempty"`
	FormerOutputs []digest.Digest `json:"former_outputs,omitempty"`
}

// SameTask reports whether two names mean the same task. The characters - and _ count as the same.
func SameTask(a, b string) bool {
	return len(a) == len(b) && taskdir.NormalizeName(a) == taskdir.NormalizeName(b)
}

// Find returns a task's entry, or nil. The pointer is valid until an entry is added or removed.
func (l *Ledger) Find(task string) *Entry {
	for i := range l.Entries {
		if SameTask(l.Entries[i].Task, task) {
			return &l.Entries[i]
		}
	}
	return nil
}

// Entry returns a copy of a task's entry, or a pending entry if it has none.
func (l *Ledger) Entry(task string) Entry {
	entry := l.Find(task)
	if entry == nil {
		return pendingEntry(task)
	}
	return *entry
}

func (l *Ledger) remove(task string) {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return SameTask(e.Task, task) })
}

// ListedTask is a task that a run has for the server.
type ListedTask struct {
	Task string
	// Origin is zero for a task that has left the spec, and that the run deletes with its stored files.
	Origin Origin
}

// TrackTasks makes the ledger list these tasks, in this order. Any other task that has run stays behind them, marked
// as dropped, so that it can still be deleted.
func (l *Ledger) TrackTasks(tasks []ListedTask) {
	l.backfillSecretRefs()

	entries := make([]Entry, 0, len(tasks))
	for _, listed := range tasks {
		entry := l.Entry(listed.Task)
		entry.Task = listed.Task
		entry.Dropped = listed.Origin == (Origin{})
		if !entry.Dropped {
			entry.Origin = listed.Origin
		}
		entries = append(entries, entry)
	}

	for _, entry := range l.Entries {
		isListed := slices.ContainsFunc(tasks, func(listed ListedTask) bool { return SameTask(listed.Task, entry.Task) })
		if isListed || !entry.HasRun() {
			continue
		}
		entry.Dropped = true
		entry.Last.LogTail = ""
		entries = append(entries, entry)
	}
	l.Entries = entries
}

// renamedDetailPrefix precedes the former name in the detail of an EventRenamed, which is read back later.
const renamedDetailPrefix = "was "

// Rename gives the entry of the task named former to the name task, unless a task of that name has run.
func (l *Ledger) Rename(former, task string, cause Cause) {
	if !l.Entry(former).HasRun() || l.Entry(task).HasRun() {
		return
	}

	l.remove(task)
	entry := l.Find(former)
	entry.MarkedAs = cmp.Or(entry.MarkedAs, entry.Task)
	entry.Task = task
	l.logTaskEvent(EventRenamed, task, renamedDetailPrefix+former, cause)
}

// Reset makes every task pending and forgets the dropped ones. It is for a server whose machine has been deleted.
func (l *Ledger) Reset() {
	l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Dropped })
	for i, before := range l.Entries {
		entry := pendingEntry(before.Task)
		entry.Origin = before.Origin
		// The completion markers may be on a volume that outlives the machine. They must not stop the new install.
		entry.Repeat = before.HasRun() || before.Repeat
		l.Entries[i] = entry
	}
}

// Block logs that a task cannot run. Its state only becomes blocked if it was to be installed, and is known not to be.
func (l *Ledger) Block(task, reason string, installing bool, cause Cause) {
	entry := l.Find(task)
	if installing && !entry.mayBeInstalled() && !entry.HasOpenAttempt() {
		entry.setState(Blocked, text.Line(reason, MaxReason))
	}
	l.logTaskEvent(string(Blocked), task, reason, cause)
}

// Unblock makes a blocked task pending again, because a new run tries its dependencies again.
func (l *Ledger) Unblock(task string) {
	entry := l.Find(task)
	if entry != nil && entry.State == Blocked {
		entry.setState(Pending, "")
	}
}

// Correct sets a task's state because a user says so. It also closes an attempt whose outcome is unknown.
// A task that is set to completed is taken to be at the version in the spec, and keeps its outputs.
func (l *Ledger) Correct(task string, state State, cause Cause) {
	entry := l.Find(task)
	before := *entry

	l.rememberOutputs(entry)
	entry.resetInstall(state, "set by "+cause.RequestedBy)
	entry.setCause(cause)
	entry.Incomplete = false
	entry.Repeat = state != Completed
	if state == Completed {
		entry.Content = entry.Origin.Content
		entry.Outputs = before.Outputs
		entry.EndedAt = cause.Time
	}

	if entry.HasOpenAttempt() {
		entry.Last.State = Failed
		entry.Last.Reason = "its outcome was never read"
		entry.Last.SeenOnHost = false
	}

	l.logTaskEvent(EventCorrected, entry.Task, fmt.Sprintf("from %s to %s", before.State, state), cause)
	if entry.Dropped && state == Pending {
		l.remove(task)
	}
}
