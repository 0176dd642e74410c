package run

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/publisher"
)

// openPublication comes before the servers' work. An apply orders its new balancers. A destroy unpublishes,
// and goes no further if it cannot: a name must not outlive an address that Hetzner gives to someone else.
func (r *run) openPublication(ctx workflow.Context) error {
	switch {
	case !r.Publishes:
	case r.Operation == cluster.Apply:
		return r.awaitErrand(ctx, "any new load balancers", protocol.PublisherPrepare)
	case r.Operation == cluster.Destroy && r.request.SelectsAll():
		err := r.awaitErrand(ctx, "the services to be unpublished", protocol.PublisherUnpublish)
		if err != nil || r.Publication.Err() == nil {
			return err
		}
		return failure.Permanent.Errorf("no server was deleted, since not all could be unpublished; destroy again, or give up on a resource with slipway publish --forget NAME")
	}
	return nil
}

// publish makes an apply's plan the published one. One service's error stops nothing, and fails the run at its end.
func (r *run) publish(ctx workflow.Context) error {
	if !r.Publishes || r.Operation != cluster.Apply || r.Control.Cancelled && r.Totals.FailedServers > 0 {
		return nil
	}
	if err := r.awaitUnpaused(ctx); err != nil {
		return err
	}
	chore := protocol.PublisherSwitch
	if r.Totals.FailedServers > 0 {
		chore = protocol.PublisherSwitchIfUnpublished
	} else if err := r.awaitHandover(ctx); err != nil {
		return err
	}
	err := r.awaitErrand(ctx, "the services to be published", chore)
	for err == nil && r.Publication.Starting {
		err = workflow.NewTimerWithOptions(ctx, time.Second, workflow.TimerOptions{Summary: "wait for new instances"}).Get(ctx, nil)
		if err == nil {
			err = r.awaitErrand(ctx, "new instances to start", protocol.PublisherRefresh)
		}
	}
	return err
}

// awaitHandover keeps an apply from trading a service's last healthy instances for ones that do not work.
func (r *run) awaitHandover(ctx workflow.Context) error {
	if !r.GuardsRollout {
		return nil
	}
	defer func() { r.WaitingFor = "" }()
	for waited := time.Duration(0); ; {
		began := workflow.Now(ctx)
		wait, err := wf.Execute(ctx, wf.Options("probe the services as the plan has them"), protocol.CheckCutover, r.ref())
		if err != nil {
			return err
		}
		if wait.Reason == "" {
			return r.awaitUnpaused(ctx)
		}
		// A longer try has had no worker, which says nothing about the service.
		waited += min(workflow.Now(ctx).Sub(began), wf.BriefTimeout)
		if waited >= wait.Limit {
			return failure.Permanent.Errorf("gave up after %s of waiting for %s; the services stay as they were published, and no server is removed; "+
				"fix or revert the change, and apply again", text.Duration(wait.Limit), wait.Reason)
		}
		r.WaitingFor = text.Line(wait.Reason, ledger.MaxReason)
		pause := max(time.Second, wait.Limit/40)
		timer := workflow.TimerOptions{Summary: "wait for a healthy instance"}
		if err := workflow.NewTimerWithOptions(ctx, pause, timer).Get(ctx, nil); err != nil {
			return err
		}
		waited += pause
	}
}

// keepPublishing repeats passes until the returned function is called: what the gates wait for may only just be coming up.
// The pauses grow with the wait, so that the longest one takes a few hundred passes.
func (r *run) keepPublishing(ctx workflow.Context) (stop func()) {
	if !r.Publishes {
		return func() {}
	}
	began, stopped, passes := workflow.Now(ctx), false, workflow.NewWaitGroup(ctx)
	passes.Go(ctx, func(ctx workflow.Context) {
		for last := false; !last; {
			pause := max(2*time.Second, workflow.Now(ctx).Sub(began)/20)
			last, _ = workflow.AwaitWithTimeout(ctx, pause, func() bool { return stopped }) // Nothing cancels it.
			// An old error must not fail a run without another try.
			if r.Control.Paused || r.Control.Cancelled || last && len(r.Publication.Errors) == 0 {
				continue
			}
			if err := r.runErrand(ctx, "publish while the gates wait", protocol.PublisherRefresh); err != nil {
				r.Publication.Errors = []string{failure.Message(err)}
			}
		}
	})
	return func() {
		stopped = true
		passes.Wait(ctx)
	}
}

// closePublication lifts the drain marks that are left, and returns what is still not published.
func (r *run) closePublication(ctx workflow.Context) error {
	if !r.Publishes {
		return nil
	}
	errand := protocol.PublisherRequest{Op: protocol.PublisherReleaseMarks, Owner: r.Owner, Mark: publish.DrainMark{Nonce: r.Nonce}}
	errand.Cancelled = r.Control.Cancelled
	done, err := publisher.Request(ctx, "lift the drain marks", errand)
	r.notePublication(done.Report)
	if len(r.Publication.Errors) == 0 {
		r.Publication.Warnings = append(r.Publication.Warnings, done.Report.Errors...)
	}
	kept := r.Publication.Unapproved
	if kept > 0 && r.Totals.FailedServers == 0 && err == nil {
		return failure.Permanent.Errorf("the approved plan lacked %s, now left undone; run slipway apply again to see and approve the rest",
			text.Count(kept, "deletion"))
	}
	failed := len(r.Publication.Errors)
	if failed > 0 && r.Totals.FailedServers == 0 {
		err = cmp.Or(err, failure.Permanent.Errorf("publication ended with %s; it is tried again by every sync, and by slipway publish", text.Count(failed, "error")))
	}
	return err
}

func (r *run) awaitErrand(ctx workflow.Context, subject string, chore protocol.PublisherOp) error {
	r.WaitingFor = subject
	defer func() { r.WaitingFor = "" }()
	return r.runErrand(ctx, "wait for "+subject, chore)
}

func (r *run) runErrand(ctx workflow.Context, summary string, chore protocol.PublisherOp) error {
	errand := protocol.PublisherRequest{Op: chore, Owner: r.Owner, Source: publish.Source{Desired: r.Desired, Credentials: r.request.Credentials}}
	errand.RunWorkflowID = r.WorkflowID
	if chore != protocol.PublisherRefresh {
		// A run that nobody had to approve goes by its own preview, which then deletes nothing.
		errand.ApprovedChangeSet = cmp.Or(r.request.Approved, r.PlanSummary.ChangeSet)
	}
	done, err := publisher.RequestWithRetry(ctx, summary, errand)
	if err == nil {
		r.Publication = r.Publication.Merge(done.Report)
		r.notePublication(done.Report)
	}
	return err
}

func (r *run) notePublication(report publish.Report) {
	for _, line := range report.Lines() {
		r.note(line)
	}
}
