package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// Ledgers is all that some servers' ledgers hold. Its JSON is what scripts get.
type Ledgers struct {
	Cluster string         `json:"cluster"`
	Servers []ServerLedger `json:"servers"`
}

// ServerLedger is a ledger and whose it is.
type ServerLedger struct {
	Name string `json:"name"`
	ledger.Ledger
}

// NewLedgers takes the ledgers out of servers' states.
func NewLedgers(cluster string, servers []protocol.ServerState) Ledgers {
	ledgers := Ledgers{Cluster: cluster, Servers: []ServerLedger{}}
	for _, server := range servers {
		whole := ledger.Ledger{Entries: append([]ledger.Entry{}, server.Entries...), Events: append([]ledger.Event{}, server.Events...)}
		ledgers.Servers = append(ledgers.Servers, ServerLedger{Name: server.Name, Ledger: whole})
	}
	return ledgers
}

// Write shows each entry with its newest events.
func (l Ledgers) Write(out io.Writer) {
	const newest = 8
	if !slices.ContainsFunc(l.Servers, func(server ServerLedger) bool { return len(server.Entries) > 0 }) {
		fmt.Fprintln(out, "The ledger has no such entry.")
	}
	for _, server := range l.Servers {
		for _, entry := range server.Entries {
			fmt.Fprintf(out, "%s on %s: %s", entry.Task, server.Name, entry.State)
			detail := (Task{Entry: entry}).detail()
			if detail != "" {
				fmt.Fprintf(out, " (%s)", detail)
			}
			fmt.Fprintf(out, "\n  profile %s, %s to install\n", entry.Profile, text.Count(entry.Attempts, "attempt"))
			var rows [][]string
			for _, event := range server.Events {
				if ledger.SameTask(event.Task, entry.Task) {
					rows = append(rows, []string{"", Timestamp(event.Time), fmt.Sprintf("%s %d", event.Source, event.Run), event.RequestedBy, describeEvent(event)})
				}
			}
			WriteTable(out, rows[max(0, len(rows)-newest):])
		}
	}
}
