package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// report tells the run of each step that other servers depend on, and of the job's end.
func (j *job) report(ctx workflow.Context) {
	for !j.Reported {
		if workflow.Await(ctx, func() bool { return j.Done || len(j.unfed()) > 0 }) != nil {
			return
		}
		steps, report := j.unfed(), protocol.Report{Nonce: j.Run.Nonce, Server: j.Index, Name: j.server.Name}
		for _, i := range steps {
			for _, barrier := range j.Steps[i].Feeds {
				report.Feeds = append(report.Feeds, protocol.Feed{Barrier: barrier, Status: j.Statuses[i]})
			}
		}
		if j.Done {
			totals := j.Totals()
			report.Totals, report.Failure = &totals, j.failure()
		}
		err := workflow.SignalExternalWorkflow(ctx, j.Run.WorkflowID, "", protocol.ReportSignal, report).Get(ctx, nil)
		var gone *temporal.UnknownExternalWorkflowExecutionError
		if errors.As(err, &gone) {
			j.Stopped = cmp.Or(j.Stopped, "its run was terminated")
		} else if err != nil {
			// A run with too many signals takes no more until it has continued as new.
			if workflow.Sleep(ctx, 2*time.Second) != nil {
				return
			}
			continue
		}
		for _, i := range steps {
			j.Fed.Add(i)
		}
		j.Reported = report.Totals != nil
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
		if status := j.Statuses[i]; reason == "" && !j.LeftOut && !status.Satisfies() {
			reason = step.Task + " " + status.Explain() + ": " + cmp.Or(j.server.Find(step.Task).Reason, j.Stopped)
		}
	}
	return text.Line(reason, ledger.MaxReason)
}
