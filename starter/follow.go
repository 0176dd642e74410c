package starter

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// participants returns the names of the servers that a run may involve.
func (t *target) participants(ctx context.Context, request protocol.Request) ([]string, error) {
	if request.Operation == cluster.Converge {
		return nil, nil
	}
	if !request.Operation.WorksFromDesired() {
		return cluster.Names(t.state.Roster), nil
	}
	p, err := t.blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		// The run is about to fail for the same reason, and says it better.
		return nil, ctx.Err()
	}
	if request.Operation != cluster.Apply {
		return p.ServerNames(), nil
	}
	state := t.state.UnlessDestroyed()
	roster, _, _ := state.NextRoster(p) // Whatever is wrong with it, the run says.
	return cluster.Names(roster), nil
}

// follow carries a run out if nothing else does, and shows its progress until it ends. inspect, if set, gets each view.
func (t *target) follow(
	ctx context.Context, request protocol.Request, workflowID string, inspect func(watch.View) error,
) (render.Result, error) {
	names, err := t.participants(ctx, request)
	if err == nil {
		err = t.session.Drive(ctx, request.Cluster)
	}
	var view watch.View
	if err == nil {
		display := t.display()
		view, err = watch.New(t.session, request.Cluster, workflowID, names).Follow(ctx, func(view watch.View) error {
			display.Show(view, time.Now())
			if inspect != nil {
				if err := inspect(view); err != nil {
					return err
				}
			}
			return t.session.Drive(ctx, request.Cluster)
		})
	}
	if ctx.Err() != nil {
		return render.Result{}, t.interrupted(ctx, request, workflowID, view.Run.Control.Cancelled)
	}
	return render.NewResult(view), err
}

func (t *target) interrupted(ctx context.Context, request protocol.Request, workflowID string, cancelled bool) error {
	if cancelled {
		t.say("\nInterrupted. %s is cancelled, but has yet to end; slipway cancel sees that through.", workflowID)
		return context.Canceled
	}
	t.say("\nInterrupted. %s is not cancelled.", workflowID)
	if t.session.HasPersistentWorker() {
		t.say("It goes on without this command.")
	} else {
		t.warnOfRollback(t.drain(ctx, t.session, func(attempts []string) {
			t.say("Waiting to confirm %s, which would otherwise be rolled back. Press Ctrl-C again to leave at once.",
				text.List(attempts))
		}))
		t.say("Scripts that have started go on on their hosts. Nothing new starts until a command picks the run up.")
	}
	t.say("  To pick it up:  %s\n  To stop it:     slipway cancel --cluster %s", pickUp(request), request.Cluster)
	return context.Canceled
}

// pickUp returns the command that attaches to an unfinished run. A task operation is not
// repeated for that: should the run have ended meanwhile, it would be done twice.
func pickUp(request protocol.Request) string {
	if request.Operation == cluster.Apply || request.Operation == cluster.Destroy {
		return "slipway " + string(request.Operation) + ", with the same flags"
	}
	return "slipway resume --cluster " + request.Cluster
}

// nextStep is the hint after a run that has succeeded.
func nextStep(request protocol.Request, result render.Result) string {
	switch {
	case request.Operation == cluster.Destroy && request.SelectsAll():
		return "slipway apply would build the cluster afresh"
	case request.Operation == cluster.Converge:
		return "slipway status"
	case request.Operation == cluster.Adopt:
		return "slipway sync --confirm, to complete the tasks that probe ready; then slipway plan"
	case request.Operation == cluster.Recover:
		return "slipway status, then slipway plan"
	case request.Operation == cluster.BuildImage:
		return "name the image in a class, pool or server, and run slipway plan"
	case request.Operation == cluster.PruneImages:
		return "slipway image list"
	case request.Operation == cluster.Node, request.Operation == cluster.Restore:
		return "slipway node list"
	case len(result.SpecEdits) > 0:
		return "edit the spec, or the next apply makes the server again"
	case request.Operation == cluster.MoveFloatingIP:
		return "slipway fip list"
	case result.Totals.Outdated > 0:
		return "slipway apply, which updates the outdated tasks or says why it cannot"
	case request.Correction.State == ledger.Pending, strings.HasPrefix(request.Detail, string(op.Reinstall)):
		return "slipway apply, to install what is now pending"
	case strings.HasPrefix(request.Detail, string(op.Delete)):
		return "take it out of the spec if it is still there, or the next apply installs it again"
	}
	return "slipway status, or slipway logs"
}

// finish sees a run through, or leaves it to the server, and prints how that went.
func (t *target) finish(ctx context.Context, wanted application, workflowID string, detach bool) error {
	request := wanted.request
	// The link lets its holder in, so it stays out of logs.
	url := t.session.WebURL(workflowID)
	if url != "" && isTerminal(t.progress) {
		t.say("Temporal Web: %s", url)
	}
	if detach {
		return t.print(detached{Cluster: request.Cluster, WorkflowID: workflowID, Number: protocol.RunNumber(request.Cluster, workflowID)})
	}
	result, err := t.follow(ctx, request, workflowID, nil)
	if result.State == cluster.Succeeded {
		result.SpecEdits = wanted.specEdits
	}
	if err == nil {
		err = t.print(result)
	}
	if err == nil {
		err = t.saveFetched(ctx, wanted.saveDirs, result)
	}
	if err == nil && request.Operation == cluster.Apply {
		t.warnOfIdleSchedule(ctx, request)
	}
	switch {
	case err != nil:
		return err
	case result.State == cluster.Succeeded:
		t.hint(nextStep(request, result))
		return nil
	case result.Totals.FailedServers > 0 && request.Operation == cluster.Apply:
		t.hint("mend the cause and run slipway apply again; what is done is not done twice")
	case result.Totals.FailedServers > 0 && request.Operation.HasChangeSet():
		t.hint("mend the cause and run the command again")
	case result.Totals.FailedServers > 0:
		t.hint("mend the cause and run the command again, with --server for those that failed")
	case !isTerminal(t.out):
		t.say("slipway: %s", result.Error)
	}
	return toldError{}
}

// checkDetach refuses to leave a run with nothing to carry it out.
func (t *target) checkDetach(detach bool) error {
	if detach && !t.session.HasPersistentWorker() {
		return usagef("with --detach the run would not run, since nothing outlasts this command; start slipway server first, or leave out --detach")
	}
	return nil
}

type detached struct {
	Cluster    string `json:"cluster"`
	Number     int    `json:"run"`
	WorkflowID string `json:"workflow_id"`
}

func (d detached) Write(out io.Writer) {
	fmt.Fprintf(out, "%s goes on in the background; see slipway status, or slipway logs --follow.\n", d.WorkflowID)
}
