package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Selection says which logs to read. The zero value selects the whole log of each task's last attempt.
type Selection struct {
	// Task restricts the selection to one task.
	Task string
	// Attempt selects the attempt with this number in place of the last one.
	Attempt int
	// LastLines skips all but this many lines of each log that exists when reading begins.
	LastLines int
}

// DeletionCheck explains the failure to connect to a server that has been deleted.
type DeletionCheck interface {
	Connect(ctx context.Context, server protocol.ServerState, connect func() error) error
}

// Reader prints logs, and remembers how far it has read in each, so that it can follow them.
type Reader struct {
	channel   *Channel
	deletions DeletionCheck
	selection Selection
	printer   Printer
	cursors   []*cursor
	// lastSeq has the sequence number of the last event seen, for each server that has been seen at all.
	lastSeq map[string]int
	// anyUnreadable is true once the reader has given up on a log.
	anyUnreadable bool
}

// cursor is a position in one attempt's log.
type cursor struct {
	source
	// request asks for the next page.
	request protocol.LogRequest
	// partialLine is the start of a line whose end has not been read yet.
	partialLine []byte
	// openInLedger and runningOnHost can differ, since the ledger learns of a script's end only through a worker.
	openInLedger  bool
	runningOnHost bool
	done          bool
	// ledgerTail is the end of the log as the ledger has it, for when the host cannot provide the log.
	ledgerTail string
	// lastWarning keeps the same read error from being printed in every round.
	lastWarning string
}

// NewReader returns a reader that has read nothing yet.
func NewReader(channel *Channel, deletions DeletionCheck, selection Selection, printer Printer) *Reader {
	return &Reader{
		channel:   channel,
		deletions: deletions,
		selection: selection,
		printer:   printer,
		lastSeq:   map[string]int{},
	}
}

// Read prints what is new in the servers' logs. If following is true the caller will call Read again, and so the log
// of a running attempt that cannot be read is retried then.
func (r *Reader) Read(ctx context.Context, servers []protocol.ServerState, following bool) error {
	byName := map[string]protocol.ServerState{}
	for _, server := range servers {
		byName[server.Name] = server
		r.addNewAttempts(server)
		r.updateFromLedger(server)
	}

	// A host that is down is tried once in a round, and not once for each of its logs.
	unreachable := map[string]error{}
	for _, log := range r.cursors {
		if log.done {
			continue
		}
		err := unreachable[log.Server]
		if err == nil {
			err = r.readFromServer(ctx, byName[log.Server], log)
		}

		kind := failure.KindOf(err)
		if kind == failure.Unreachable {
			unreachable[log.Server] = err
		}
		// A classified error is about this log or its host. Any other is about Temporal or the output.
		if kind != "" {
			willRetry := following && log.openInLedger
			err = r.reportUnreadable(log, failure.Message(err), willRetry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addNewAttempts adds cursors for a server's selected attempts. On first sight of the server, those are each task's
// last attempt, or the one with the selected number. Afterwards they are the attempts that have started since.
func (r *Reader) addNewAttempts(server protocol.ServerState) {
	lastSeq, seenBefore := r.lastSeq[server.Name]
	wantsLatest := r.selection.Attempt == 0

	// An attempt that starts while the reader follows is printed whole.
	lastLines := 0
	if !seenBefore {
		lastLines = r.selection.LastLines
		for _, entry := range server.Entries {
			isSelected := wantsLatest || entry.Last.Number == r.selection.Attempt
			if isSelected && entry.Last.ID != "" {
				from := source{Server: server.Name, Task: entry.Task, Attempt: entry.Last.Number}
				r.addCursor(server, from, entry.Last.ID, lastLines)
			}
		}
	}

	// An entry has only its last attempt. Earlier ones are found in the events.
	newestSeq := lastSeq
	for _, event := range server.Events {
		isNewStart := event.Kind == ledger.EventStarted && event.Seq > lastSeq
		isSelected := event.Attempt == r.selection.Attempt || (seenBefore && wantsLatest)
		if isNewStart && isSelected {
			from := source{Server: server.Name, Task: event.Task, Attempt: event.Attempt}
			r.addCursor(server, from, event.AttemptID, lastLines)
		}
		newestSeq = event.Seq
	}
	r.lastSeq[server.Name] = newestSeq
}

// addCursor starts reading an attempt's log, unless its task is not selected or the log is being read already.
func (r *Reader) addCursor(server protocol.ServerState, from source, attemptID string, lastLines int) {
	if r.selection.Task != "" && !ledger.SameTask(r.selection.Task, from.Task) {
		return
	}
	exists := slices.ContainsFunc(r.cursors, func(log *cursor) bool {
		return log.Server == server.Name && log.request.AttemptID == attemptID
	})
	if exists {
		return
	}

	isLocal := server.Entry(from.Task).Last.Local
	request := r.channel.newLogRequest(server, isLocal, attemptID)
	request.LastLines = lastLines
	r.cursors = append(r.cursors, &cursor{source: from, request: request})
}

// updateFromLedger copies what a server's ledger says about each attempt to its cursor.
func (r *Reader) updateFromLedger(server protocol.ServerState) {
	for _, log := range r.cursors {
		if log.Server != server.Name {
			continue
		}
		entry := server.Find(log.Task)
		if entry == nil {
			continue
		}

		isLastAttempt := entry.Last.ID == log.request.AttemptID
		log.openInLedger = isLastAttempt && entry.HasOpenAttempt()
		if isLastAttempt {
			log.ledgerTail = entry.Last.LogTail
		}
	}
}

func (r *Reader) readFromServer(ctx context.Context, server protocol.ServerState, log *cursor) error {
	// The log of a local task outlives the server.
	if log.request.Target.Local {
		return r.readToEnd(ctx, log)
	}
	return r.deletions.Connect(ctx, server, func() error { return r.readToEnd(ctx, log) })
}

// readToEnd prints all that the host has of a log beyond the cursor.
func (r *Reader) readToEnd(ctx context.Context, log *cursor) error {
	for {
		page, err := r.channel.readPage(ctx, log.request)
		if err != nil {
			return err
		}
		// The log of an open attempt may be missing because its script has yet to start.
		if page.Missing && !log.openInLedger {
			return failure.Permanent.Errorf("the host has no log of this attempt")
		}
		data, err := r.channel.key.Open(page.Text)
		if err != nil {
			return err
		}

		log.request.Offset = page.Next
		log.request.LastLines = 0
		log.lastWarning = ""
		log.runningOnHost = !page.Ended && !page.Missing
		log.done = !page.More && (page.Ended || !log.openInLedger)

		unprinted := slices.Concat(log.partialLine, data)
		if log.done {
			log.partialLine = nil
			return r.printer.printAll(log.source, unprinted)
		}
		log.partialLine, err = r.printer.printCompleteLines(log.source, unprinted)
		if err != nil || !page.More {
			return err
		}
	}
}

// reportUnreadable warns that a log cannot be read. If there will be no retry and none of the log has been printed,
// it prints the end of the log from the ledger.
func (r *Reader) reportUnreadable(log *cursor, reason string, willRetry bool) error {
	if reason != log.lastWarning {
		fmt.Fprintf(r.printer.Warnings, "%s: cannot read the log of %s: %s\n", log.Server, log.Task, reason)
	}
	log.lastWarning = reason
	log.runningOnHost = false
	if willRetry {
		return nil
	}

	log.done = true
	r.anyUnreadable = true
	if log.ledgerTail == "" || log.request.Offset > 0 {
		return nil
	}
	fmt.Fprintf(r.printer.Warnings, "%s: showing the end of it, from the ledger\n", log.Server)
	return r.printer.printAll(log.source, []byte(log.ledgerTail))
}

// IsEmpty reports whether no attempt has matched the selection.
func (r *Reader) IsEmpty() bool { return len(r.cursors) == 0 }

// HasRunningScript reports whether any selected script is still running on its host.
func (r *Reader) HasRunningScript() bool {
	return slices.ContainsFunc(r.cursors, func(log *cursor) bool { return log.runningOnHost && !log.done })
}

// Finish prints the partial lines that are still buffered. It returns an error if any log could not be read.
func (r *Reader) Finish() error {
	for _, log := range r.cursors {
		if err := r.printer.printAll(log.source, log.partialLine); err != nil {
			return err
		}
	}
	if r.anyUnreadable {
		return errors.New("some logs could not be read")
	}
	return nil
}
