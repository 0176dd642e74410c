package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// maxErrorLength bounds the job's error message, which is stored.
const maxErrorLength = 1000

// job carries out one assignment. It has two coroutines: one runs the operation's steps, and the other sends reports
// to the run. All that the job must remember is in the server's state.
type job struct {
	state *protocol.ServerState
	// progress is state.Job.
	progress *protocol.Job

	env jobenv.Env
	parts
	reporter *reporter

	coroutines      workflow.WaitGroup
	cancelWork      workflow.CancelFunc
	cancelReporting workflow.CancelFunc
	// superseded is true once a later job, or a retirement, ends this one. See jobenv.Env.IsSuperseded.
	superseded bool
}

// startJob starts the job that is in the state, or goes on with it after a continue-as-new.
func startJob(ctx workflow.Context, state *protocol.ServerState) *job {
	j := &job{
		state:      state,
		progress:   state.Job,
		coroutines: workflow.NewWaitGroup(ctx),
	}
	j.env = j.newEnv()
	j.parts = j.newParts()
	j.reporter = &reporter{state: state, parts: j.parts}

	// The reporter has a context of its own, because a cancelled job still reports its result.
	reportingCtx, cancelReporting := workflow.WithCancel(ctx)
	workCtx, cancelWork := workflow.WithCancel(ctx)
	j.cancelReporting = cancelReporting
	j.cancelWork = cancelWork
	if j.progress.Control.Cancelled {
		cancelWork()
	}

	j.coroutines.Go(workCtx, j.work)
	j.coroutines.Go(reportingCtx, j.reporter.run)
	return j
}

// supersede ends the job without cleaning up or reporting, and waits for its coroutines. Its scripts keep running on
// the host, where the next job attaches to them.
func (j *job) supersede(ctx workflow.Context) {
	j.superseded = true
	j.cancelReporting()
	j.cancelWork()
	j.coroutines.Wait(ctx)
}

// work runs the operation, and records its result.
func (j *job) work(ctx workflow.Context) {
	if j.progress.Done {
		return
	}

	err := runSteps(ctx, j.chooseOperation()...)
	if j.superseded {
		return
	}
	if err != nil {
		j.recordError(err)
	}

	j.tasks.Runner.Finish(ctx)
	hasAppliedTasks := j.env.IsApply() && j.progress.TasksStarted && len(j.progress.Steps) > 0
	if hasAppliedTasks && j.isSucceeding() {
		j.state.InService = true
	}
	j.progress.WaitingFor = ""
	j.progress.Done = true
}

// handleRunUpdate takes barrier results, a rollout slot, and the commands pause, resume and cancel from the run.
func (j *job) handleRunUpdate(ctx workflow.Context, update protocol.RunUpdate) {
	run := j.env.Run
	if update.Nonce != run.Nonce || j.progress.Done {
		return
	}

	j.progress.BarrierResults.Add(update.BarrierResults...)

	// From the moment that it has a slot, the server's changes count as unverified until they are seen to work.
	granted := j.slot.Grant(update.Batch)
	if granted && run.GuardsRollout && j.state.UnverifiedRun == 0 {
		j.state.UnverifiedRun = run.Number
	}

	if update.Control.Seq > j.progress.Control.Seq {
		j.handleControl(ctx, update.Control)
	}
}

func (j *job) handleControl(ctx workflow.Context, control protocol.Control) {
	if control.Resumes > j.progress.Control.Resumes {
		j.tasks.Runner.Resume(ctx, control.By)
	}
	j.progress.Control = control
	if control.Cancelled {
		j.cancelWork()
	}
}

// isAwaitingResponse reports whether a request is in flight whose response must not be lost to a continue-as-new.
func (j *job) isAwaitingResponse() bool {
	return j.machine.IsCreating() || j.reporter.sending
}

// isSucceeding reports whether nothing has failed so far, in a task or elsewhere.
func (j *job) isSucceeding() bool {
	return j.progress.Totals().FailedServers == 0
}

func (j *job) recordError(err error) {
	j.progress.Error = text.Line(failure.Message(err), maxErrorLength)
}

// warn adds a warning once, although a step that is repeated may give it again.
func (j *job) warn(message string) {
	message = text.Line(message, ledger.MaxReason)
	if !slices.Contains(j.progress.Warnings, message) {
		j.progress.Warnings = append(j.progress.Warnings, message)
	}
}

func (j *job) logEvent(ctx workflow.Context, detail string) {
	j.state.LogServerEvent(detail, j.env.Cause(ctx))
}
