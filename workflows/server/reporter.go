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

// signalRetryInterval is the pause before a report that the run did not accept is sent again.
const signalRetryInterval = 2 * time.Second

// reporter signals a job's run about the steps that other servers wait for, about the server's rollout slot, and at
// last about the job's result. It watches the stored state, so that a report that is due survives a continue-as-new.
type reporter struct {
	state *protocol.ServerState
	parts parts
	// sending is true while a report is in flight. Its content counts as reported already.
	sending bool
}

// run sends reports until the last one has gone, or the job is superseded.
func (r *reporter) run(ctx workflow.Context) {
	job := r.state.Job
	for !job.Reported {
		if err := workflow.Await(ctx, r.isReportDue); err != nil {
			return
		}

		report := r.takeReport()
		r.sending = true
		err := r.send(ctx, report)
		r.sending = false
		if err != nil {
			return
		}

		// Only the last report has totals.
		job.Reported = report.Totals != nil
	}
}

func (r *reporter) isReportDue() bool {
	job := r.state.Job
	isAddressDue := job.AddressStatus != "" && len(job.AddressBarriers) > 0
	isBarrierDue := isAddressDue || len(r.unreportedSteps()) > 0
	return job.Done || isBarrierDue || r.parts.slot.HasUnreported()
}

// unreportedSteps returns the steps that other servers wait for, and whose final status the run does not have.
func (r *reporter) unreportedSteps() []int {
	job := r.state.Job
	var steps []int
	for i, step := range job.Steps {
		if len(step.ReportsTo) > 0 && job.Statuses[i].IsFinal() && !job.ReportedSteps.Has(i) {
			steps = append(steps, i)
		}
	}
	return steps
}

// takeReport returns all that has not been sent to the run, and counts it as reported.
func (r *reporter) takeReport() protocol.ServerReport {
	job := r.state.Job
	totals := job.Totals()
	report := protocol.ServerReport{
		Nonce:          job.Run.Nonce,
		Server:         job.Index,
		Name:           r.state.Name,
		BarrierReports: r.takeBarrierReports(),
		FailedInSlot:   totals.Failed+totals.Unknown > 0 || job.Error != "",
	}

	r.parts.slot.AddToReport(&report)
	if report.ReleasesSlot || job.Done {
		report.NodeDisrupted = r.parts.node.TakeDisrupted()
	}

	if job.Done {
		report.Totals = &totals
		report.Failure = text.Line(r.firstFailure(), ledger.MaxReason)
		if job.StopsRollout {
			report.StopsRollout = "the rollout stopped at " + r.state.Name
		}
	}
	return report
}

func (r *reporter) takeBarrierReports() []protocol.BarrierReport {
	var reports []protocol.BarrierReport
	add := func(barriers []int, status dag.Status) {
		for _, barrier := range barriers {
			reports = append(reports, protocol.BarrierReport{Barrier: barrier, Status: status})
		}
	}

	job := r.state.Job
	if job.AddressStatus != "" {
		add(job.AddressBarriers, job.AddressStatus)
		job.AddressBarriers = nil
	}
	for _, i := range r.unreportedSteps() {
		add(job.Steps[i].ReportsTo, job.Statuses[i])
		job.ReportedSteps.Add(i)
	}
	return reports
}

// firstFailure describes the job's error, or else the first task that did not succeed. It is empty if all went well.
func (r *reporter) firstFailure() string {
	job := r.state.Job
	if job.Error != "" || job.Excluded {
		return job.Error
	}

	for i, step := range job.Steps {
		status := job.Statuses[i]
		if step.Operation != "" && !status.Satisfies() {
			reason := cmp.Or(job.StepStates[i].Reason, r.state.Entry(step.Task).Last.Reason, job.StopReason)
			return step.Task + " " + status.Explain() + ": " + reason
		}
	}
	return ""
}

// send signals the run until it has the report, or is known to have ended. It returns an error only if the job is
// superseded first.
func (r *reporter) send(ctx workflow.Context, report protocol.ServerReport) error {
	runID := r.state.Job.Run.WorkflowID
	for {
		err := workflow.SignalExternalWorkflow(ctx, runID, "", protocol.ReportSignal, report).Get(ctx, nil)
		if err == nil {
			return nil
		}

		_, isGone := errors.AsType[*temporal.UnknownExternalWorkflowExecutionError](err)
		if isGone {
			r.parts.tasks.Steps.Stop("its run was terminated")
			return nil
		}

		// A run that has reached Temporal's limit of signals takes no more until it has continued as new.
		if err := workflow.Sleep(ctx, signalRetryInterval); err != nil {
			return err
		}
	}
}
