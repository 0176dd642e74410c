package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// History is the result of `slipway history`: a cluster's runs and the events of some servers, each oldest first.
type History struct {
	Cluster string        `json:"cluster"`
	Runs    []cluster.Run `json:"runs"`
	Events  []Event       `json:"events,omitempty"`
}

// Event is an event in the ledger of a server.
type Event struct {
	Server string `json:"server"`
	ledger.Event
}

// NewHistory merges the events of the given servers by time.
func NewHistory(state cluster.State, servers []protocol.ServerState) History {
	history := History{Cluster: state.Cluster, Runs: append([]cluster.Run{}, state.Runs...)}
	for _, server := range servers {
		for _, event := range server.Events {
			history.Events = append(history.Events, Event{Server: server.Name, Event: event})
		}
	}
	slices.SortStableFunc(history.Events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return history
}

// Write prints the events if there are any, and otherwise the runs.
func (h History) Write(out io.Writer) {
	switch {
	case len(h.Events) > 0:
		h.writeEvents(out)
	case len(h.Runs) > 0:
		h.writeRuns(out)
	default:
		fmt.Fprintf(out, "Cluster %s has had no runs.\n", h.Cluster)
	}
}

func (h History) writeEvents(out io.Writer) {
	rows := [][]string{{"TIME", "RUN", "BY", "SERVER", "EVENT"}}
	for _, event := range h.Events {
		rows = append(rows, []string{
			Timestamp(event.Time),
			numberOrDash(event.Run), // The events of a sync belong to no run.
			event.RequestedBy,
			event.Server,
			describeEvent(event.Event),
		})
	}
	WriteTable(out, rows)
}

func (h History) writeRuns(out io.Writer) {
	rows := [][]string{{"RUN", "OPERATION", "STATE", "STARTED", "TOOK", "BY", "RESULT"}}
	for _, run := range h.Runs {
		took := "-"
		if !run.EndedAt.IsZero() {
			took = text.Duration(run.EndedAt.Sub(run.StartedAt)).String()
		}
		rows = append(rows, []string{
			strconv.Itoa(run.Number),
			run.Title(),
			string(run.State),
			Timestamp(run.StartedAt),
			took,
			run.RequestedBy,
			text.Line(RunSummary(run), maxTitleLength),
		})
	}
	WriteTable(out, rows)
}
