package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/render"
	"github.com/slipway/slipway/internal/text"
	"github.com/slipway/slipway/internal/watch"
)

// sameWork reports whether two requests would do the same, whoever asked.
func sameWork(a, b protocol.Request) bool {
	sameNames := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return a.Operation == b.Operation && a.Plan == b.Plan && a.Flags == b.Flags && a.Correction == b.Correction &&
		sameNames(a.Servers, b.Servers) && sameNames(a.Exclude, b.Exclude)
}

// launch returns the workflow ID of a run that does what is asked: the unfinished one if that
// does, or else a new one. complete supplies the rest of the request, once it is needed.
func (t *target) launch(ctx context.Context, request protocol.Request, complete func(*protocol.Request) error) (string, error) {
	completed := false
	for number := 0; ; {
		if t.active != nil && sameWork(t.active.Request, request) && !t.active.Progress.Control.Cancelled && t.active.Progress.Nonce != t.staleSecrets {
			t.say("Attaching to run %d, which %s started %s.", t.active.Progress.Number, t.active.Progress.RequestedBy, render.Timestamp(t.active.Progress.StartedAt))
			return t.active.Progress.WorkflowID, nil
		}
		if t.active != nil {
			if err := t.supersede(ctx, request); err != nil {
				return "", err
			}
			continue
		}
		if !completed {
			if err := complete(&request); err != nil {
				return "", err
			}
		}
		completed, number = true, max(number+1, t.state.NextNumber())
		if started, err := t.start(ctx, request, number); started || err != nil {
			return protocol.RunID(request.Cluster, number), err
		}
	}
}

// start fails to start if another command has just taken the same number. That one then is the active run.
func (t *target) start(ctx context.Context, request protocol.Request, number int) (started bool, err error) {
	options := client.StartWorkflowOptions{
		ID: protocol.RunID(request.Cluster, number), TaskQueue: protocol.Queue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		StaticSummary: text.Line(request.Title()+" of "+request.Cluster, 200),
	}
	_, err = t.session.ExecuteWorkflow(ctx, options, protocol.RunWorkflow, protocol.RunInput{Request: request})
	if _, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); !taken {
		if err == nil {
			t.say("Started run %d, %s of %s.", number, request.Title(), request.Cluster)
		}
		return err == nil, err
	}
	if open, err := entity.IsOpen(ctx, t.session, options.ID); err != nil || !open {
		return false, errors.Join(err, t.refresh(ctx))
	}
	run, err := entity.Run(ctx, t.session, options.ID)
	t.active = &run
	return false, err
}

func (t *target) supersede(ctx context.Context, request protocol.Request) error {
	run := t.active.Progress
	if !run.Control.Cancelled {
		difference := "It was started with other flags."
		switch {
		case run.Title() != request.Title():
			difference = "The cluster admits one run at a time."
		case run.Nonce == t.staleSecrets:
			difference = "A secret has changed since."
		case run.Plan != request.Plan:
			difference = "The spec or its scripts have changed since."
		}
		t.say("Run %d, %s by %s, is unfinished. %s", run.Number, run.Title(), run.RequestedBy, difference)
		t.say("Superseding it kills its running scripts; what it has completed stays completed.")
		if err := t.confirm(ctx, fmt.Sprintf("Supersede run %d?", run.Number)); err != nil {
			return err
		}
	}
	t.say("Cancelling run %d.", run.Number)
	if _, err := t.cancelActive(ctx); err != nil {
		return err
	}
	return t.refresh(ctx)
}

// participants returns the names of the servers that a run may involve.
func (t *target) participants(ctx context.Context, request protocol.Request) ([]string, error) {
	if !request.Operation.Planned() {
		return cluster.Names(t.state.Roster), nil
	}
	p, err := t.blobs.Plan(ctx, request.Cluster, request.Plan)
	if err != nil {
		// The run is about to fail for the same reason, and says it better.
		return nil, ctx.Err()
	}
	return p.ServerNames(), nil
}

// follow carries a run out if nothing else does, and shows its progress until it ends.
func (t *target) follow(ctx context.Context, request protocol.Request, workflowID string) (render.Result, error) {
	names, err := t.participants(ctx, request)
	if err == nil {
		err = t.session.Drive(ctx)
	}
	var view watch.View
	if err == nil {
		display := t.display()
		view, err = watch.New(t.session, request.Cluster, workflowID, names).Follow(ctx, func(view watch.View) error {
			display.Show(view, time.Now())
			return t.session.Drive(ctx)
		})
	}
	if ctx.Err() != nil {
		return render.Result{}, t.interrupted(request, workflowID)
	}
	return render.NewResult(view), err
}

func (t *target) interrupted(request protocol.Request, workflowID string) error {
	t.say("\nInterrupted. %s is not cancelled, and nothing is lost.", workflowID)
	if t.session.Lasting() {
		t.say("It goes on without this command.")
	} else {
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
	case request.Operation == cluster.Destroy && request.Filter.IsZero():
		return "slipway apply would build the cluster afresh"
	case result.Totals.Outdated > 0:
		return "give the outdated tasks an update.sh or on_change: install, or run slipway task reinstall TASK"
	case request.Correction.State == ledger.Pending, strings.HasPrefix(request.Detail, string(op.Reinstall)):
		return "slipway apply, to install what is now pending"
	case strings.HasPrefix(request.Detail, string(op.Delete)):
		return "take it out of the spec if it is still there, or the next apply installs it again"
	}
	return "slipway status, or slipway logs"
}

// finish sees a run through, or leaves it to the server, and prints how that went.
func (t *target) finish(ctx context.Context, request protocol.Request, workflowID string, detach bool) error {
	if url := t.session.WebURL(workflowID); url != "" {
		t.say("Temporal Web: %s", url)
	}
	if detach {
		return t.print(detached{Cluster: request.Cluster, WorkflowID: workflowID, Number: protocol.RunNumber(request.Cluster, workflowID)})
	}
	result, err := t.follow(ctx, request, workflowID)
	if err == nil {
		err = t.print(result)
	}
	if err == nil && t.afterRun != nil {
		err = t.afterRun(result)
	}
	switch {
	case err != nil:
		return err
	case result.State == cluster.Succeeded:
		t.hint(nextStep(request, result))
		return nil
	case result.Totals.FailedServers > 0 && request.Operation == cluster.Apply:
		t.hint("mend the cause and run slipway apply again; what is done is not done twice")
	case result.Totals.FailedServers > 0:
		t.hint("mend the cause and run the command again, with --server for those that failed")
	case !isTerminal(t.out):
		t.say("slipway: %s", result.Error)
	}
	return toldError{}
}

// checkDetach refuses to leave a run with nothing to carry it out.
func (t *target) checkDetach(detach bool) error {
	if detach && !t.session.Lasting() {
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
