package serverjob

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

func installed(status dag.Status) Result {
	return Result{
		Operation: cluster.Apply,
		Steps:     []dag.Step{{Task: "app", Work: dag.Work{Operation: op.Install}}},
		Statuses:  []dag.Status{status},
	}
}

func TestTotals(t *testing.T) {
	excluded := installed(dag.Failed)
	excluded.Excluded = true
	notRequested := installed(dag.Failed)
	notRequested.Steps[0].Operation = ""

	tests := map[string]struct {
		result Result
		want   cluster.Totals
	}{
		"a completed task":   {installed(dag.Completed), cluster.Totals{Servers: 1, Completed: 1}},
		"an outdated task":   {installed(dag.Outdated), cluster.Totals{Servers: 1, Outdated: 1}},
		"a failed task":      {installed(dag.Failed), cluster.Totals{Servers: 1, FailedServers: 1, Failed: 1}},
		"a blocked task":     {installed(dag.Blocked), cluster.Totals{Servers: 1, FailedServers: 1, Blocked: 1}},
		"an unknown outcome": {installed(dag.Unknown), cluster.Totals{Servers: 1, FailedServers: 1, Unknown: 1}},
		"a task not run":     {installed(dag.NotRun), cluster.Totals{Servers: 1, FailedServers: 1, NotRun: 1}},
		"an excluded server": {excluded, cluster.Totals{}},
		"a new machine":      {Result{CreatedMachine: true}, cluster.Totals{Servers: 1, Created: 1}},
		"a destroy":          {Result{Operation: cluster.Destroy}, cluster.Totals{Servers: 1, Removed: 1}},
		"a failed destroy": {
			Result{Operation: cluster.Destroy, HasError: true},
			cluster.Totals{Servers: 1, FailedServers: 1},
		},
		"a task that the run does not work on": {notRequested, cluster.Totals{Servers: 1}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, test.result.Totals())
		})
	}
}

func TestAnyDifferenceKeepsAServerFromBeingUpToDate(t *testing.T) {
	upToDate := func() Server {
		return Server{
			LastJob:     installed(dag.Completed),
			LastDesired: "v1",
			Available:   true,
			Ledger:      ledger.Ledger{Entries: []ledger.Entry{{Task: "app", State: ledger.Completed}}},
		}
	}
	assert.True(t, upToDate().IsUpToDate("v1"))

	differences := map[string]func(*Server){
		"another desired state":   func(s *Server) { s.LastDesired = "v0" },
		"another operation":       func(s *Server) { s.LastJob.Operation = cluster.Task },
		"excluded from the run":   func(s *Server) { s.LastJob.Excluded = true },
		"a failed job":            func(s *Server) { s.LastJob.HasError = true },
		"a warning":               func(s *Server) { s.HasWarnings = true },
		"not available":           func(s *Server) { s.Available = false },
		"managed keys or mounts":  func(s *Server) { s.HasHostConfig = true },
		"a task with inputs":      func(s *Server) { s.LastJob.Steps[0].HasInputs = true },
		"a task that was deleted": func(s *Server) { s.LastJob.Steps[0].Operation = op.Delete },
		"a task in unknown state": func(s *Server) { s.Ledger.Entries[0].State = ledger.Unknown },
		"an outdated task":        func(s *Server) { s.Ledger.Entries[0].Outdated = true },
		"a change that failed":    func(s *Server) { s.Ledger.Entries[0].Incomplete = true },
		"a marker to be renamed":  func(s *Server) { s.Ledger.Entries[0].MarkedAs = "old" },
		"an attempt that is open": func(s *Server) { s.Ledger.Entries[0].Last.State = ledger.Running },
	}
	for name, change := range differences {
		t.Run(name, func(t *testing.T) {
			server := upToDate()
			change(&server)
			assert.False(t, server.IsUpToDate("v1"))
		})
	}
}
