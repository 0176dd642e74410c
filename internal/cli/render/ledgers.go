package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// maxEventsPerEntry limits the text. The JSON has all events.
const maxEventsPerEntry = 8

// Ledgers is the result of `slipway state show`.
type Ledgers struct {
	Cluster string         `json:"cluster"`
	Servers []ServerLedger `json:"servers"`
}

// ServerLedger is the ledger of one server.
type ServerLedger struct {
	Name string `json:"name"`
	ledger.Ledger
}

// NewLedgers takes the entries and events from the states of servers.
func NewLedgers(clusterName string, servers []protocol.ServerState) Ledgers {
	ledgers := Ledgers{Cluster: clusterName, Servers: []ServerLedger{}}
	for _, server := range servers {
		// The copies are never nil, so the JSON has empty lists and not null.
		shown := ledger.Ledger{
			Entries: append([]ledger.Entry{}, server.Entries...),
			Events:  append([]ledger.Event{}, server.Events...),
		}
		ledgers.Servers = append(ledgers.Servers, ServerLedger{Name: server.Name, Ledger: shown})
	}
	return ledgers
}

// Write prints each entry with its newest events.
func (l Ledgers) Write(out io.Writer) {
	hasEntries := slices.ContainsFunc(l.Servers, func(server ServerLedger) bool { return len(server.Entries) > 0 })
	if !hasEntries {
		fmt.Fprintln(out, "The ledger has no such entry.")
	}
	for _, server := range l.Servers {
		for _, entry := range server.Entries {
			server.writeEntry(out, entry)
		}
	}
}

func (s ServerLedger) writeEntry(out io.Writer, entry ledger.Entry) {
	heading := fmt.Sprintf("%s on %s: %s", entry.Task, s.Name, entry.State)
	detail := describeEntry(entry)
	if detail != "" {
		heading += " (" + detail + ")"
	}
	fmt.Fprintln(out, heading)
	fmt.Fprintf(out, "  profile %s, %s to install\n", entry.Profile, text.Count(entry.Attempts, "attempt"))

	var rows [][]string
	for _, event := range s.Events {
		if ledger.SameTask(event.Task, entry.Task) {
			source := fmt.Sprintf("%s %d", event.Source, event.Run)
			rows = append(rows, []string{"", Timestamp(event.Time), source, event.RequestedBy, describeEvent(event)})
		}
	}
	firstShown := max(0, len(rows)-maxEventsPerEntry)
	WriteTable(out, rows[firstShown:])
}
