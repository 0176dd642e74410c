package server

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// report tells the run of each step that other servers depend on, of the server's turns, and of the job's end.
func (j *job) report(ctx workflow.Context) {
	for !j.Reported {
		if workflow.Await(ctx, j.hasNews) != nil {
			return
		}
		report := j.takeReport()
		j.reporting = true
		delivered := j.deliver(ctx, report)
		if j.reporting = false; !delivered {
			return
		}
		j.Reported = report.Totals != nil
	}
}

func (j *job) hasNews() bool {
	return j.Done || j.Turn.ToJoin || j.Turn.ToAsk || j.Turn.ToGive || j.Address != "" && len(j.AddressFeeds) > 0 || len(j.unfed()) > 0
}

// takeReport returns all that the run has not been told, and counts it as told.
func (j *job) takeReport() protocol.Report {
	report := protocol.Report{Nonce: j.Run.Nonce, Server: j.Index, Name: j.server.Name, Rolls: j.Turn.Member, GivesTurn: j.Turn.ToGive, WantsTurn: j.Turn.ToAsk}
	if j.Turn.ToGive || j.Done {
		report.Disturbed, j.Disturbed = j.Disturbed, false
	}
	if j.StopsRollout && j.Done {
		report.StopsRollout = "the rollout stopped at " + j.server.Name
	}
	j.Turn.ToJoin, j.Turn.ToAsk, j.Turn.ToGive = false, false, false
	feed := func(barriers []int, status dag.Status) {
		for _, barrier := range barriers {
			report.Feeds = append(report.Feeds, protocol.Feed{Barrier: barrier, Status: status})
		}
	}
	if j.Address != "" {
		feed(j.AddressFeeds, j.Address)
		j.AddressFeeds = nil
	}
	for _, i := range j.unfed() {
		feed(j.Steps[i].Feeds, j.Statuses[i])
		j.Fed.Add(i)
	}
	totals := j.Totals()
	if report.FailedInTurn = totals.Failed+totals.Unknown > 0 || j.Error != ""; j.Done {
		report.Totals, report.Failure = &totals, j.failure()
	}
	return report
}

// deliver returns false if the job was dismissed first.
func (j *job) deliver(ctx workflow.Context, report protocol.Report) bool {
	for {
		err := workflow.SignalExternalWorkflow(ctx, j.Run.WorkflowID, "", protocol.ReportSignal, report).Get(ctx, nil)
		var gone *temporal.UnknownExternalWorkflowExecutionError
		if errors.As(err, &gone) {
			j.Stopped = cmp.Or(j.Stopped, "its run was terminated")
		}
		if err == nil || gone != nil {
			return true
		}
		// A run with too many signals takes no more until it has continued as new.
		if workflow.Sleep(ctx, 2*time.Second) != nil {
			return false
		}
	}
}

func (j *job) unfed() []int {
	var steps []int
	for i, step := range j.Steps {
		if len(step.Feeds) > 0 && j.Statuses[i].Final() && !j.Fed.Has(i) {
			steps = append(steps, i)
		}
	}
	return steps
}

// failure is the first thing that went wrong, in a line.
func (j *job) failure() string {
	reason := j.Error
	for i, step := range j.Steps {
		if status := j.Statuses[i]; reason == "" && !j.LeftOut && step.Operation != "" && !status.Satisfies() {
			reason = step.Task + " " + status.Explain() + ": " + cmp.Or(j.Efforts[i].Reason, j.server.Entry(step.Task).Last.Reason, j.Stopped)
		}
	}
	return text.Line(reason, ledger.MaxReason)
}
