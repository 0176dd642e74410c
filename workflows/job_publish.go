package workflows

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
	"github.com/slipway/slipway/internal/text"
)

func (j *job) errand(chore protocol.Chore, forGood bool) protocol.Errand {
	mark := publish.Mark{Server: j.server.Name, Formerly: j.server.Host.RenamedFrom, Nonce: j.Run.Nonce, ForGood: forGood}
	return protocol.Errand{Chore: chore, Owner: j.Run.Owner, Mark: mark}
}

// leave takes the server out of its balancers and records, and gives its clients time to finish.
func (j *job) leave(ctx workflow.Context, forGood bool) error {
	if !j.Run.Publishes || j.Withdrawn {
		return nil
	}
	var done protocol.ErrandDone
	err := j.poll(ctx, func() (wait publish.Wait, err error) {
		if done, err = askPublisher(ctx, "withdraw "+j.server.Name, j.errand(protocol.DrainChore, forGood)); len(done.Withdrawal.Stuck) > 0 {
			wait = publish.Wait{Reason: "its removal from load balancer " + strings.Join(done.Withdrawal.Stuck, ", and "), Limit: briefTimeout}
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
	if left := done.Withdrawal.Drained.Sub(workflow.Now(ctx)); left > 0 {
		j.WaitingFor = "its clients to finish"
		err = workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "drain " + j.server.Name}).Get(ctx, nil)
	}
	j.WaitingFor, j.Withdrawn = "", err == nil
	return err
}

// rejoin waits until the server is healthy and gets clients again, so that the next one does not leave too early.
// A server on which something has failed stays out until the run ends, and is then judged like any other.
func (j *job) rejoin(ctx workflow.Context) error {
	failed := slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return s == dag.Failed || s == dag.Unknown })
	if failed || j.Stopped != "" {
		return nil
	}
	all := j.mustBeHealthy()
	if (j.Withdrawn || all) && !j.onlyTakesDown() {
		if err := j.awaitHealth(ctx, all); err != nil {
			return err
		}
	}
	if j.Withdrawn {
		if err := j.republish(ctx); err != nil {
			return err
		}
	}
	if j.canProve() {
		j.server.UnprovenRun = 0
	}
	return nil
}

// republish puts the server back into its balancers and records.
func (j *job) republish(ctx workflow.Context) error {
	errand := j.errand(protocol.ReturnChore, false)
	err := j.poll(ctx, func() (publish.Wait, error) {
		done, err := askPublisher(ctx, "publish "+j.server.Name+" again", errand)
		j.notePublication(ctx, done.Report)
		return done.Wait, err
	})
	j.Withdrawn = err != nil
	return err
}

// onlyTakesDown reports whether a service that does not come back is what was asked for.
func (j *job) onlyTakesDown() bool {
	down := func(e protocol.Effort) bool { return e.Op.Undoes() }
	return slices.ContainsFunc(j.Efforts, down) && !slices.ContainsFunc(j.Efforts, func(e protocol.Effort) bool { return e.Op != "" && !down(e) })
}

// goesOn stops the job's steps if leaving or rejoining has failed.
func (j *job) goesOn(ctx workflow.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		j.Error = text.Line(protocol.Message(err), 1000)
		j.Stopped = cmp.Or(j.Stopped, j.Error)
	}
	return err == nil
}

// stepAside reports whether a step that has its turn may start.
func (j *job) stepAside(ctx workflow.Context, i int) bool {
	leave := j.leave
	if j.Steps[i].Drain && j.server.HasJoined() {
		leave = j.vacate
	}
	return !j.rolls(i) || j.Stopped == "" && j.goesOn(ctx, leave(ctx, false))
}

// poll counts only the time between tries, like patience. A limit of zero does not wait at all.
func (j *job) poll(ctx workflow.Context, try func() (publish.Wait, error)) error {
	defer func() { j.WaitingFor = "" }()
	var waited time.Duration
	for pause := 250 * time.Millisecond; ; {
		began := workflow.Now(ctx)
		wait, err := try()
		if err != nil || wait.Reason == "" || wait.Limit == 0 {
			return err
		}
		if waited += min(workflow.Now(ctx).Sub(began), time.Minute); waited >= wait.Limit {
			return protocol.Refused.Errorf("gave up after %s of waiting for %s", text.Duration(wait.Limit), wait.Reason)
		}
		j.WaitingFor = text.Line(wait.Reason, ledger.MaxReason)
		if err := workflow.NewTimerWithOptions(ctx, pause, workflow.TimerOptions{Summary: text.Line("wait for "+wait.Reason, 150)}).Get(ctx, nil); err != nil {
			return err
		}
		waited, pause = waited+pause, min(2*pause, max(3*time.Second, wait.Limit/40))
	}
}

func (j *job) notePublication(ctx workflow.Context, report publish.Report) {
	for _, line := range report.Lines() {
		j.server.Note(text.Line(line, ledger.MaxReason), j.cause(ctx))
	}
}
