package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// findingsInStatus leaves the rest to slipway sync, and to the JSON.
const findingsInStatus = 10

// SyncResult is the result of one. Its JSON is what scripts get.
type SyncResult struct {
	Cluster string `json:"cluster"`
	cluster.SyncReport
	Servers []Server `json:"servers"`
}

// Write shows a row for each server, and then all that was found.
func (s SyncResult) Write(out io.Writer) {
	rows := [][]string{{"SERVER", "PROVIDER", "ID", "TASKS"}}
	for _, server := range s.Servers {
		id := "-"
		if server.ProviderID != 0 {
			id = fmt.Sprint(server.ProviderID)
		}
		rows = append(rows, []string{server.Name, server.condition(), id, server.taskCounts()})
	}
	if len(s.Servers) > 0 {
		WriteTable(out, rows)
		fmt.Fprintln(out)
	}
	writeFindings(out, s.SyncReport, len(s.Drift))
	for _, note := range s.Notes {
		fmt.Fprintln(out, "Note:", note)
	}
	t := s.Totals
	fmt.Fprintf(out, "Sync of %s looked at %s and probed %s: %s.\n", s.Cluster, text.Count(t.Servers, "server"), text.Count(t.Probed, "task"), syncOutcome(s.SyncReport))
}

// condition is the provider state, and more if a server that runs does not answer.
func (s Server) condition() string {
	if s.Unreachable && s.ProviderState != protocol.ProviderOff && s.ProviderState != protocol.ProviderAbsent {
		return string(s.ProviderState) + ", no SSH"
	}
	return string(s.ProviderState)
}

func (s Server) taskCounts() string {
	counts := map[ledger.State]int{}
	for _, task := range s.Tasks {
		counts[task.State]++
	}
	var parts []string
	for _, state := range []ledger.State{ledger.Completed, ledger.Unknown, ledger.Failed, ledger.Blocked, ledger.Running, ledger.Pending} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func writeFindings(out io.Writer, report cluster.SyncReport, most int) {
	shown := report.Drift[:min(len(report.Drift), most)]
	for _, finding := range shown {
		lead, subject := "Drift", finding.Subject
		if finding.Repaired {
			lead = "Repaired"
		}
		if finding.Kind == cluster.NodeLabelDrift {
			subject = "node " + subject
		}
		fmt.Fprintf(out, "%s: %s: %s\n", lead, subject, finding.Detail)
	}
	more := report.Totals.Drift - len(shown)
	if more > 0 {
		fmt.Fprintf(out, "Drift: and %d more\n", more)
	}
	for _, why := range report.Errors {
		fmt.Fprintln(out, "Error:", why)
	}
}

func syncOutcome(report cluster.SyncReport) string {
	outcome := text.Count(report.Totals.Drift, "difference")
	switch {
	case report.Totals.Repaired > 0:
		outcome += fmt.Sprintf(", %d repaired", report.Totals.Repaired)
	case report.Totals.Drift == 0 && len(report.Errors) > 0:
		return "incomplete"
	case report.Totals.Drift == 0:
		return "no drift"
	}
	if len(report.Errors) > 0 {
		outcome += ", and incomplete"
	}
	return outcome
}

// LastSync is a cluster's, and how long ago it ended.
type LastSync struct {
	cluster.SyncReport
	Age text.Duration `json:"age"`
}

// NewLastSync returns nil if the cluster has had none.
func NewLastSync(state cluster.State, now time.Time) *LastSync {
	if state.LastSync == nil || state.Destroyed {
		return nil
	}
	return &LastSync{SyncReport: *state.LastSync, Age: text.Duration(max(0, now.Sub(state.LastSync.EndedAt)).Round(time.Second))}
}

// Schedule is a cluster's. Its JSON is what scripts get.
type Schedule struct {
	entity.Schedule
	// HasWorker is false while there is nothing to run it.
	HasWorker bool `json:"served"`
}

// Write says in a line when the next sync comes.
func (s Schedule) Write(out io.Writer) {
	switch {
	case s.Paused:
		fmt.Fprintf(out, "The sync every %s is paused (%s); go on with slipway sync resume.\n", s.Every, cmp.Or(s.Note, "in Temporal"))
	case !s.HasWorker:
		fmt.Fprintf(out, "The sync every %s will not run until slipway server does.\n", s.Every)
	default:
		fmt.Fprintf(out, "A sync runs every %s, next at %s.\n", s.Every, Timestamp(s.NextAt))
	}
}

func (s Status) writeSync(out io.Writer) {
	last := s.LastSync
	if last != nil {
		before := ""
		if last.Generation != s.Generation || s.LastRun != nil && s.LastRun.EndedAt.After(last.EndedAt) {
			before = ", before the last run"
		}
		fmt.Fprintf(out, "Last sync %s ago%s: %s.\n", last.Age, before, syncOutcome(last.SyncReport))
		if before == "" {
			writeFindings(out, last.SyncReport, findingsInStatus)
		}
	}
	if s.Schedule != nil {
		s.Schedule.Write(out)
	}
}

// runNumber has a dash for an event that is a sync's.
func runNumber(run int) string {
	if run == 0 {
		return "-"
	}
	return fmt.Sprint(run)
}
