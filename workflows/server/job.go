package server

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// job carries out one assignment. All that it must remember is in the server's state.
type job struct {
	*protocol.Job
	server *protocol.ServerState
	// dismiss lets go of running scripts, for another job to pick up; halt has them killed.
	dismiss, halt       workflow.CancelFunc
	dismissed           bool
	running             workflow.WaitGroup
	ordering, reporting bool
}

func startJob(ctx workflow.Context, state *protocol.ServerState) *job {
	j := &job{Job: state.Job, server: state, running: workflow.NewWaitGroup(ctx)}
	reporting, stopReporting := workflow.WithCancel(ctx)
	working, halt := workflow.WithCancel(ctx)
	j.halt = halt
	j.dismiss = func() {
		j.dismissed = true
		stopReporting()
		halt()
	}
	if j.Control.Cancelled {
		halt()
	}
	j.running.Go(working, j.work)
	j.running.Go(reporting, j.report)
	return j
}

func (j *job) work(ctx workflow.Context) {
	var err error
	if j.Done {
		return
	}
	switch j.Run.Operation {
	case cluster.Destroy:
		err = j.destroy(ctx)
	case cluster.CorrectLedger:
		j.correct(ctx)
	case cluster.Adopt:
		err = j.adopt(ctx)
	case cluster.Recover:
		err = j.recover(ctx)
	case cluster.BuildImage:
		err = j.build(ctx)
	case cluster.Node:
		err = j.tendNode(ctx)
	case cluster.MoveFloatingIP:
		err = j.takeFloatingIPs(ctx)
	default:
		err = j.apply(ctx)
		if err == nil && j.Totals().FailedServers == 0 {
			err = j.assignFloatingIPs(ctx, true)
		}
	}
	if j.dismissed {
		return
	}
	if err != nil {
		j.Error = text.Line(failure.Message(err), 1000)
	}
	j.wrapUp(ctx)
}

func (j *job) apply(ctx workflow.Context) error {
	if !j.Prepared {
		j.trackTasks(ctx)
		if err := j.followState(ctx); err != nil {
			return err
		}
		err := j.prepare(ctx)
		if err != nil || j.Excluded {
			return err
		}
		j.Prepared = true
	}
	j.runSteps(ctx)
	return j.comeBack(ctx)
}

func (j *job) trackTasks(ctx workflow.Context) {
	listings := make([]ledger.ListedTask, len(j.Steps))
	for i, step := range j.Steps {
		listings[i].Task = step.Task
		if !step.Stored {
			listings[i].Origin = ledger.Origin{Desired: j.Run.Desired, Credentials: j.Run.Credentials, Task: step.Index, Content: step.Content}
		}
		// Only a run that works on a task has its secrets and its profile.
		known := j.server.Entry(step.Task).Origin
		if (j.Excluded || step.Operation == "") && known.Desired != "" {
			listings[i].Origin = known
		}
		if step.RenamedFrom != "" {
			j.server.Rename(step.RenamedFrom, step.Task, j.cause(ctx))
		}
	}
	j.server.TrackTasks(listings)
	if j.server.Host.Hetzner != nil && j.server.CloudName == "" {
		j.server.ProviderState = protocol.ProviderAbsent
	}
}

// prepare gets the server ready for its steps. They go through the gate as soon as the machine
// is known not to have been replaced, so that a host that is down holds up no other.
func (j *job) prepare(ctx workflow.Context) (err error) {
	builds := j.Run.Operation != cluster.Task && !j.Excluded
	j.server.SetupIncomplete = j.server.SetupIncomplete || builds
	switch {
	case j.Excluded:
	case j.server.NeedsRecovery && j.Changes.Create == nil:
		err = failure.Permanent.Errorf("what the server has installed is unknown; run slipway state recover first")
	case j.server.Host.Hetzner == nil:
	case builds:
		err = j.provision(ctx)
	case j.server.HostKey == "":
		err = failure.Permanent.Errorf("the server has not been made yet; run slipway apply first")
	}
	j.tellAddress()
	for i := range j.Steps {
		j.decide(i)
	}
	j.joinRollout()
	if j.Excluded {
		j.followBastion(ctx)
	}
	if err != nil || j.Excluded {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return err
	}
	if builds {
		if err := j.equip(ctx); err != nil {
			return err
		}
		j.server.SetupIncomplete = false
	}
	return j.settle(ctx, protocol.AttachAttempt)
}

func (j *job) tellAddress() {
	j.AddressStatus = dag.NotRun
	if j.server.PublicIP != "" || j.server.PrivateIP != "" {
		j.AddressStatus = dag.Completed
	}
}

// wrapUp gives every step a final status.
func (j *job) wrapUp(ctx workflow.Context) {
	for _, entry := range j.server.Entries {
		if entry.Last.State == ledger.Running {
			j.server.MarkOutcomeUnknown(entry.Task, "the run ended before its outcome was read", j.cause(ctx))
		}
	}
	for i, status := range j.Statuses {
		entry := j.server.Entry(j.Steps[i].Task)
		switch {
		case status.IsFinal():
		case entry.HasOpenAttempt():
			j.Statuses[i] = dag.Unknown
		case status == dag.Paused:
			j.Statuses[i] = dag.Failed
		// A completed task that a lost host kept from being compared must not hold up other servers.
		case j.StepStates[i].Op == "" && entry.State == ledger.Completed && j.StopReason == "" && !j.Control.Cancelled:
			j.Statuses[i] = dag.Skipped
		}
	}
	if !j.Excluded && !j.Control.Cancelled {
		j.block(ctx)
	}
	for i, status := range j.Statuses {
		if !status.IsFinal() {
			j.Statuses[i] = dag.NotRun
		}
	}
	if j.Run.Operation == cluster.Apply && j.Prepared && len(j.Steps) > 0 && j.Totals().FailedServers == 0 {
		j.server.InService = true
	}
	j.WaitingFor, j.Done = "", true
}

// hear takes the run's news.
func (j *job) hear(ctx workflow.Context, news protocol.RunUpdate) {
	if news.Nonce != j.Run.Nonce || j.Done {
		return
	}
	j.BarrierResults.Add(news.BarrierResults...)
	if j.Slot.Requested && news.Batch > j.Slot.Batch {
		j.Slot.Requested, j.Slot.Held, j.Slot.Batch = false, true, news.Batch
		if j.Run.GuardsRollout && j.server.UnverifiedRun == 0 {
			j.server.UnverifiedRun = j.Run.Number
		}
	}
	if news.Control.Seq <= j.Control.Seq {
		return
	}
	for i, status := range j.Statuses {
		if status == dag.Paused && news.Control.Resumes > j.Control.Resumes {
			j.Statuses[i], j.StepStates[i].Failures = dag.Waiting, 0
			j.server.LogServerEvent("resumed by "+news.Control.By, j.cause(ctx))
		}
	}
	j.Control = news.Control
	if j.Control.Cancelled {
		j.halt()
	}
}

// awaitUnpaused returns an error only if the job is halted.
func (j *job) awaitUnpaused(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return !j.Control.Paused }); err != nil {
		return err
	}
	return ctx.Err()
}

func (j *job) cause(ctx workflow.Context) ledger.Cause {
	return ledger.Cause{Time: workflow.Now(ctx), Run: j.Run.Number, RequestedBy: j.Run.RequestedBy, Source: ledger.FromRun}
}

func (j *job) retryPolicy(subject string) wf.RetryPolicy {
	return wf.RetryPolicy{Subject: subject, Timeout: time.Duration(j.server.Host.SSH.ConnectTimeout), WaitingFor: &j.WaitingFor}
}

func (j *job) warn(message string) {
	message = text.Line(message, ledger.MaxReason)
	if !slices.Contains(j.Warnings, message) {
		j.Warnings = append(j.Warnings, message)
	}
}
