package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
	"github.com/slipway/slipway/internal/text"
)

// openPublication comes before the servers' work. An apply orders its new balancers. A destroy unpublishes,
// and goes no further if it cannot: a name must not outlive an address that Hetzner gives to someone else.
func (r *run) openPublication(ctx workflow.Context) error {
	switch {
	case !r.Publishes:
	case r.Operation == cluster.Apply:
		return r.askPublisher(ctx, "new load balancers", protocol.PrepareChore)
	case r.Operation == cluster.Destroy && r.request.IsZero():
		if err := r.askPublisher(ctx, "the services to be unpublished", protocol.UnpublishChore); err != nil || r.Publication.Err() == nil {
			return err
		}
		return protocol.Refused.Errorf("no server was deleted, since not all could be unpublished; destroy again, or give up on a resource with slipway publish --forget NAME")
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
	chore := protocol.SwitchChore
	if r.Totals.FailedServers > 0 {
		chore = protocol.SalvageChore
	}
	err := r.askPublisher(ctx, "the services to be published", chore)
	for err == nil && r.Publication.Starting {
		if err = workflow.NewTimerWithOptions(ctx, time.Second, workflow.TimerOptions{Summary: "wait for new instances"}).Get(ctx, nil); err == nil {
			err = r.askPublisher(ctx, "new instances to start", protocol.RefreshChore)
		}
	}
	return err
}

// closePublication lifts the drain marks that are left, and returns what is still not published.
func (r *run) closePublication(ctx workflow.Context) error {
	if !r.Publishes {
		return nil
	}
	errand := protocol.Errand{Chore: protocol.ReleaseChore, Owner: r.Owner, Mark: publish.Mark{Nonce: r.Nonce}}
	done, err := askPublisher(ctx, "lift the drain marks", errand)
	r.notePublication(done.Report)
	if len(r.Publication.Errors) == 0 {
		r.Publication.Warnings = append(r.Publication.Warnings, done.Report.Errors...)
	}
	if failed := len(r.Publication.Errors); failed > 0 && r.Totals.FailedServers == 0 {
		err = cmp.Or(err, protocol.Refused.Errorf("publication ended with %s; it is tried again by every sync, and by slipway publish", text.Count(failed, "error")))
	}
	return err
}

func (r *run) askPublisher(ctx workflow.Context, subject string, chore protocol.Chore) error {
	r.WaitingFor = subject
	done, err := askPublisher(ctx, "wait for "+subject, protocol.Errand{Chore: chore, Owner: r.Owner, Source: publish.Source{Plan: r.Plan, Credentials: r.request.Credentials}})
	if r.WaitingFor = ""; err == nil {
		r.Publication = r.Publication.Then(done.Report)
		r.notePublication(done.Report)
	}
	return err
}

func (r *run) notePublication(report publish.Report) {
	for _, line := range report.Lines() {
		r.note(line)
	}
}
