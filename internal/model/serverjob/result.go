// Package serverjob holds the rules that judge a job, which is one server's part in a run: what the job adds to the
// run's totals, and whether it has left the server so complete that the next apply can skip it.
//
// Start with Result, and then read Server.
package serverjob

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Result is what a job has done so far.
type Result struct {
	Operation cluster.Operation
	// Excluded is true if the run did not select the server.
	Excluded bool
	// Steps are the server's tasks, and Statuses runs parallel to them.
	Steps    []dag.Step
	Statuses []dag.Status
	// CreatedMachine is true if the job has created a Hetzner server.
	CreatedMachine bool
	// HasError is true if something other than a task has failed.
	HasError bool
}

// Totals returns the job's share of its run's totals. An excluded server counts for nothing, and so does a step on
// which the run has no operation to perform.
func (r Result) Totals() cluster.Totals {
	if r.Excluded {
		return cluster.Totals{}
	}

	totals := cluster.Totals{Servers: 1}
	for i, status := range r.Statuses {
		if r.Steps[i].Operation != "" {
			totals.Count(status)
		}
	}
	if r.CreatedMachine {
		totals.Created = 1
	}

	unsuccessfulTasks := totals.Failed + totals.Blocked + totals.Unknown + totals.NotRun
	switch {
	case r.HasError || unsuccessfulTasks > 0:
		totals.FailedServers = 1
	case r.Operation == cluster.Destroy:
		totals.Removed = 1
	}
	return totals
}
