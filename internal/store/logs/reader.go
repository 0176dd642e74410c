// Package logs reads scripts' logs and fetched files, through a worker.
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

// Selection says which logs to read. The zero value is each task's last attempt, in full.
type Selection struct {
	Task      string
	Attempt   int
	LastLines int
}

// Reader prints logs, and remembers how far it has got in each.
type Reader struct {
	*Channel
	selection Selection
	printer   Printer
	cursors   []*cursor
	// lastSeq is the last event seen of each server.
	lastSeq map[string]int
	failed  bool
}

// cursor is a place in one attempt's log.
type cursor struct {
	source
	request protocol.LogRequest
	// partial is a line whose end has not come yet.
	partial []byte
	// open is whether the ledger still has the attempt running; running, whether its host does.
	open, running, done bool
	savedTail           string
	trouble             string
}

// NewReader returns a reader that has read nothing yet.
func NewReader(channel *Channel, selection Selection, printer Printer) *Reader {
	return &Reader{Channel: channel, selection: selection, printer: printer, lastSeq: map[string]int{}}
}

// Read prints what is new in the servers' logs. again says that it will be called again.
func (r *Reader) Read(ctx context.Context, servers []protocol.ServerState, again bool) error {
	for _, server := range servers {
		r.discover(server)
	}
	// A host that is down is asked once in a round, not once for each of its logs.
	down := map[string]error{}
	for _, c := range r.cursors {
		if c.done {
			continue
		}
		err := down[c.Server]
		if err == nil {
			err = r.drain(ctx, c)
		}
		if failure.KindOf(err) == failure.Unreachable {
			down[c.Server] = err
		}
		if failure.KindOf(err) != "" {
			err = r.excuse(c, failure.Message(err), again && c.open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// discover starts with each task's chosen attempt, and goes on with every attempt that starts later.
func (r *Reader) discover(server protocol.ServerState) {
	seen, known := r.lastSeq[server.Name]
	for _, entry := range server.Entries {
		if !known && entry.Last.ID != "" && (r.selection.Attempt == 0 || r.selection.Attempt == entry.Last.Number) {
			r.add(server, source{Server: server.Name, Task: entry.Task, Attempt: entry.Last.Number}, entry.Last.ID, r.selection.LastLines)
		}
	}
	r.lastSeq[server.Name] = seen
	for _, event := range server.Events {
		wanted := event.Attempt == r.selection.Attempt || known && r.selection.Attempt == 0
		if event.Kind == ledger.EventStarted && event.Seq > seen && wanted {
			lastLines := 0
			if !known {
				lastLines = r.selection.LastLines
			}
			r.add(server, source{Server: server.Name, Task: event.Task, Attempt: event.Attempt}, event.AttemptID, lastLines)
		}
		r.lastSeq[server.Name] = event.Seq
	}
	for _, c := range r.cursors {
		entry := server.Find(c.Task)
		if c.Server == server.Name && entry != nil {
			c.open = entry.Last.ID == c.request.AttemptID && entry.HasOpenAttempt()
			if entry.Last.ID == c.request.AttemptID {
				c.savedTail = entry.Last.LogTail
			}
		}
	}
}

func (r *Reader) add(server protocol.ServerState, from source, attemptID string, lastLines int) {
	have := slices.ContainsFunc(r.cursors, func(c *cursor) bool { return c.Server == server.Name && c.request.AttemptID == attemptID })
	if !have && (r.selection.Task == "" || ledger.SameTask(r.selection.Task, from.Task)) {
		entry := server.Entry(from.Task)
		request := protocol.LogRequest{
			Cluster: server.Cluster, Server: server.Name,
			Target: server.AttemptTarget(entry.Last.Local), AttemptID: attemptID, LastLines: lastLines, Reader: r.key.Recipient(),
		}
		r.cursors = append(r.cursors, &cursor{source: from, request: request})
	}
}

func (r *Reader) drain(ctx context.Context, c *cursor) error {
	for {
		page, err := ask[protocol.LogPage](ctx, r.Channel, protocol.ReadUpdate, c.request)
		if err != nil {
			return err
		}
		if page.Missing && !c.open {
			return failure.Permanent.Errorf("the host has no log of this attempt")
		}
		data, err := r.key.Open(page.Text)
		if err != nil {
			return err
		}
		c.request.Offset, c.request.LastLines, c.trouble = page.Next, 0, ""
		c.done, c.running = !page.More && (page.Ended || !c.open), !page.Ended && !page.Missing
		c.partial, err = r.printer.lines(c.source, append(c.partial, data...), c.done)
		if err != nil || !page.More {
			return err
		}
	}
}

// excuse says why a log cannot be read and, if that is final, falls back on what the ledger kept.
func (r *Reader) excuse(c *cursor, reason string, again bool) error {
	if reason != c.trouble {
		fmt.Fprintf(r.printer.Warnings, "%s: cannot read the log of %s: %s\n", c.Server, c.Task, reason)
	}
	c.trouble, c.running = reason, false
	if again {
		return nil
	}
	c.done, r.failed = true, true
	if c.savedTail == "" || c.request.Offset > 0 {
		return nil
	}
	fmt.Fprintf(r.printer.Warnings, "%s: showing the end of it, from the ledger\n", c.Server)
	_, err := r.printer.lines(c.source, []byte(c.savedTail), true)
	return err
}

// Empty reports whether no attempt has matched the selection.
func (r *Reader) Empty() bool { return len(r.cursors) == 0 }

// Unfinished reports whether any selected script is still running on its host.
func (r *Reader) Unfinished() bool {
	return slices.ContainsFunc(r.cursors, func(c *cursor) bool { return c.running && !c.done })
}

// Finish prints unfinished lines, and returns an error if any log could not be read.
func (r *Reader) Finish() error {
	for _, c := range r.cursors {
		if _, err := r.printer.lines(c.source, c.partial, true); err != nil {
			return err
		}
	}
	if r.failed {
		return errors.New("some logs could not be read")
	}
	return nil
}
