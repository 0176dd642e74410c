package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// preview has a worker work out what a stored request would do.
func (t *target) preview(ctx context.Context, request protocol.Request) (digest.Digest, *changeset.Result, error) {
	options := client.StartWorkflowOptions{
		ID: "preview/" + request.Cluster + "/" + uuid.NewString(), TaskQueue: protocol.MainQueue, WorkflowExecutionTimeout: time.Hour,
	}
	run, err := t.session.ExecuteWorkflow(ctx, options, protocol.PlanWorkflow, request)
	if err != nil {
		return "", nil, err
	}
	waiting, stop := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() { t.tellWaits(waiting, options.ID) })
	var outline protocol.PlanSummary
	err = run.Get(ctx, &outline)
	stop()
	telling.Wait()
	if ctx.Err() != nil {
		_ = t.session.CancelWorkflow(context.WithoutCancel(ctx), options.ID, "") // It would time out anyway.
		return "", nil, ctx.Err()
	}
	if err != nil {
		return "", nil, errors.New(failure.Message(err))
	}
	result, err := t.blobs.ChangeSet(ctx, request.Cluster, outline.ChangeSet)
	return outline.ChangeSet, result, err
}

// tellWaits says what a workflow is waiting for, and what keeps failing in it, until ctx ends.
func (t *target) tellWaits(ctx context.Context, workflowID string) {
	defer t.watchFailures(ctx, workflowID)()
	for told := ""; sleep(ctx, time.Second) == nil; {
		reason, err := entity.WaitReason(ctx, t.session, workflowID)
		if err == nil && reason != "" && reason != told {
			t.say("waiting for %s", reason)
			told = reason
		}
	}
}

// consent is how a command gets its plan approved.
type consent struct {
	// question is empty for a command that says all there is to say, unless its plan destroys something.
	question string
	// guardsData is true if losing data, an address or a safeguard takes more than a yes.
	guardsData bool
	// checksHosts is true if --yes is worth a run even when the plan is empty.
	checksHosts bool
	// converges is true if an empty plan says nothing of whether the cluster serves.
	converges bool
}

// nothingToDo ends a command whose plan is empty.
type nothingToDo struct{}

func (nothingToDo) Error() string { return "there is nothing to do" }

// carryOut shows a request's plan, gets it approved, and sees the run through.
func (t *target) carryOut(ctx context.Context, wanted application, detach bool, c consent) error {
	wanted.review = func() error { return t.review(ctx, wanted, c) }
	err := t.run(ctx, wanted, detach, func(request *protocol.Request) error { return t.approve(ctx, request, c) })
	if errors.Is(err, nothingToDo{}) {
		return t.print(notice{Cluster: wanted.request.Cluster, Message: "Nothing was done, since nothing needs to change."})
	}
	return err
}

// review shows the plan for which another run would be superseded. One that will be refused or declined must not cost that run.
func (t *target) review(ctx context.Context, wanted application, c consent) error {
	request := wanted.request
	if err := t.store(ctx, wanted, &request); err != nil {
		return err
	}
	_, result, err := t.preview(ctx, request)
	if err != nil {
		return err
	}
	if err := result.Err(); err != nil {
		return err
	}
	// With --yes nobody reads it now, and the plan that counts follows the cancel.
	if !t.yes {
		render.Plan{ChangeSet: result.ChangeSet, Operation: request.Operation}.Write(t.progress)
	}
	if err := c.check(&result.ChangeSet); err != nil {
		return err
	}
	// Without --supersede, the next question is this one anyway.
	if t.queue.supersede && (c.question != "" || slices.ContainsFunc(result.Changes, changeset.Change.IsDestructive)) {
		return t.confirm(ctx, fmt.Sprintf("Supersede run %d for this?", t.active.Progress.Number))
	}
	return nil
}

func (c consent) check(p *changeset.ChangeSet) error {
	if len(p.Refusals) == 0 && c.guardsData {
		return p.CheckLosses()
	}
	return p.Err()
}

// approve ties the answer to the plan that was shown.
func (t *target) approve(ctx context.Context, request *protocol.Request, c consent) error {
	stored, result, err := t.preview(ctx, *request)
	if err != nil {
		return err
	}
	if err := result.Err(); err != nil {
		return err
	}
	render.Plan{ChangeSet: result.ChangeSet, Operation: request.Operation}.Write(t.progress)
	if err := c.check(&result.ChangeSet); err != nil {
		return err
	}
	request.Approved = stored
	switch {
	case result.HasOnlyOutdatedTasks() && !t.yes && !t.interactive():
		return changeset.OutdatedError(result.OutdatedCount())
	case result.IsEmpty() && len(result.Unreachable) > 0:
		// Nothing is known of those servers, so the run has to try them, and fails if they still do not answer.
	case result.IsEmpty() && c.converges:
		c.question = "Wait for Kubernetes to converge?"
	case result.IsEmpty() && request.Operation != cluster.Destroy && !request.Force && (!t.yes || !c.checksHosts):
		return nothingToDo{}
	case c.question == "" && !slices.ContainsFunc(result.Changes, changeset.Change.IsDestructive):
		return nil
	}
	return t.confirm(ctx, cmp.Or(c.question, "Go ahead?"))
}
