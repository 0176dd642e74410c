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
		j.reporting = false
		if !delivered {
			return
		}
		j.Reported = report.Totals != nil
	}
}

func (j *job) hasNews() bool {
	return j.Done || j.Slot.JoinUnreported || j.Slot.RequestUnreported || j.Slot.ReleaseUnreported || j.AddressStatus != "" && len(j.AddressBarriers) > 0 || len(j.unfed()) > 0
}

// takeReport returns all that the run has not been told, and counts it as told.
func (j *job) takeReport() protocol.ServerReport {
	report := protocol.ServerReport{Nonce: j.Run.Nonce, Server: j.Index, Name: j.server.Name, RolloutMember: j.Slot.Member, ReleasesSlot: j.Slot.ReleaseUnreported, WantsSlot: j.Slot.RequestUnreported}
	if j.Slot.ReleaseUnreported || j.Done {
		report.NodeDisrupted, j.NodeDisrupted = j.NodeDisrupted, false
	}
	if j.StopsRollout && j.Done {
		report.StopsRollout = "the rollout stopped at " + j.server.Name
	}
	j.Slot.JoinUnreported, j.Slot.RequestUnreported, j.Slot.ReleaseUnreported = false, false, false
	feed := func(barriers []int, status dag.Status) {
		for _, barrier := range barriers {
			report.BarrierReports = append(report.BarrierReports, protocol.BarrierReport{Barrier: barrier, Status: status})
		}
	}
	if j.AddressStatus != "" {
		feed(j.AddressBarriers, j.AddressStatus)
		j.AddressBarriers = nil
	}
	for _, i := range j.unfed() {
		feed(j.Steps[i].ReportsTo, j.Statuses[i])
		j.ReportedSteps.Add(i)
	}
	totals := j.Totals()
	report.FailedInSlot = totals.Failed+totals.Unknown > 0 || j.Error != ""
	if j.Done {
		report.Totals, report.Failure = &totals, j.failure()
	}
	return report
}

// deliver returns false if the job was dismissed first.
func (j *job) deliver(ctx workflow.Context, report protocol.ServerReport) bool {
	for {
		err := workflow.SignalExternalWorkflow(ctx, j.Run.WorkflowID, "", protocol.ReportSignal, report).Get(ctx, nil)
		var gone *temporal.UnknownExternalWorkflowExecutionError
		if errors.As(err, &gone) {
			j.StopReason = cmp.Or(j.StopReason, "its run was terminated")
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
		if len(step.ReportsTo) > 0 && j.Statuses[i].IsFinal() && !j.ReportedSteps.Has(i) {
			steps = append(steps, i)
		}
	}
	return steps
}

// failure is the first thing that went wrong, in a line.
func (j *job) failure() string {
	reason := j.Error
	for i, step := range j.Steps {
		status := j.Statuses[i]
		if reason == "" && !j.Excluded && step.Operation != "" && !status.Satisfies() {
			reason = step.Task + " " + status.Explain() + ": " + cmp.Or(j.StepStates[i].Reason, j.server.Entry(step.Task).Last.Reason, j.StopReason)
		}
	}
	return text.Line(reason, ledger.MaxReason)
}
