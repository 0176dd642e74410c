package server

import (
	"cmp"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/publisher"
)

func (j *job) errand(chore protocol.PublisherOp, forGood bool) protocol.PublisherRequest {
	mark := publish.DrainMark{Server: j.server.Name, FormerName: j.server.Host.RenamedFrom, Nonce: j.Run.Nonce, Permanent: forGood}
	return protocol.PublisherRequest{Op: chore, Owner: j.Run.Owner, Mark: mark}
}

// leave takes the server out of its balancers and records, and gives its clients time to finish.
func (j *job) leave(ctx workflow.Context, forGood bool) error {
	if !j.Run.Publishes || j.Deregistered {
		return nil
	}
	var done protocol.PublisherResponse
	err := wf.Poll(ctx, &j.WaitingFor, func() (wait publish.Wait, err error) {
		done, err = publisher.Request(ctx, "withdraw "+j.server.Name, j.errand(protocol.PublisherDeregister, forGood))
		if len(done.Deregistration.Stuck) > 0 {
			wait = publish.Wait{Reason: "its removal from load balancer " + strings.Join(done.Deregistration.Stuck, ", and "), Limit: wf.BriefTimeout}
		}
		return wait, err
	})
	if err != nil {
		return err
	}
	j.notePublication(ctx, done.Report)
	// Any error that is left is DNS's or another service's, and holds up no server.
	for _, line := range done.Report.Errors[:min(3, len(done.Report.Errors))] {
		j.warn(line)
	}
	left := done.Deregistration.DrainedAt.Sub(workflow.Now(ctx))
	if left > 0 {
		j.WaitingFor = "its clients to finish"
		err = workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "drain " + j.server.Name}).Get(ctx, nil)
	}
	j.WaitingFor, j.Deregistered = "", err == nil
	return err
}

// rejoin waits until the server is healthy and gets clients again, so that the next one does not leave too early.
// A server on which something has failed stays out until the run ends, and is then judged like any other.
func (j *job) rejoin(ctx workflow.Context) error {
	failed := slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return s == dag.Failed || s == dag.Unknown })
	if failed || j.StopReason != "" {
		return nil
	}
	all := j.mustBeHealthy()
	if (j.Deregistered || all) && !j.onlyTakesDown() {
		if err := j.awaitHealth(ctx, all); err != nil {
			return err
		}
	}
	if j.Deregistered {
		if err := j.republish(ctx); err != nil {
			return err
		}
	}
	if j.canProve() {
		j.server.UnverifiedRun = 0
	}
	return nil
}

// republish puts the server back into its balancers and records.
func (j *job) republish(ctx workflow.Context) error {
	errand := j.errand(protocol.PublisherRegister, false)
	err := wf.Poll(ctx, &j.WaitingFor, func() (publish.Wait, error) {
		done, err := publisher.Request(ctx, "publish "+j.server.Name+" again", errand)
		j.notePublication(ctx, done.Report)
		return done.Wait, err
	})
	j.Deregistered = err != nil
	return err
}

// onlyTakesDown reports whether a service that does not come back is what was asked for.
func (j *job) onlyTakesDown() bool {
	down := func(e protocol.StepState) bool { return e.Op.Uninstalls() }
	return slices.ContainsFunc(j.StepStates, down) && !slices.ContainsFunc(j.StepStates, func(e protocol.StepState) bool { return e.Op != "" && !down(e) })
}

// goesOn stops the job's steps if leaving or rejoining has failed.
func (j *job) goesOn(ctx workflow.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		j.Error = text.Line(failure.Message(err), 1000)
		j.StopReason = cmp.Or(j.StopReason, j.Error)
	}
	return err == nil
}

// stepAside reports whether a step that has its turn may start.
func (j *job) stepAside(ctx workflow.Context, i int) bool {
	leave := j.leave
	if j.Steps[i].Drain && j.server.HasJoined() {
		leave = j.vacate
	}
	return !j.rolls(i) || j.StopReason == "" && j.goesOn(ctx, leave(ctx, false))
}

func (j *job) notePublication(ctx workflow.Context, report publish.Report) {
	for _, line := range report.Lines() {
		j.server.LogServerEvent(text.Line(line, ledger.MaxReason), j.cause(ctx))
	}
}
