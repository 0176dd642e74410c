package starter

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// sameWork reports whether two requests would do the same, whoever asked.
func sameWork(a, b protocol.Request) bool {
	sameNames := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	// How carefully a run was planned does not change what it is for.
	a.NoRefresh, b.NoRefresh = false, false
	return reflect.DeepEqual(a.Options, b.Options) && a.Operation == b.Operation && a.Desired == b.Desired && a.Flags == b.Flags && a.Correction == b.Correction &&
		sameNames(a.Servers, b.Servers) && sameNames(a.Exclude, b.Exclude)
}

// launch returns the workflow ID of a run that does what is asked: the unfinished one if that
// does, or else a new one. complete supplies the rest of the request, once it is needed.
// It is called before another run is superseded, so that nothing is cancelled for a request that is then declined.
func (t *target) launch(ctx context.Context, request protocol.Request, complete func(*protocol.Request) error) (string, error) {
	return t.launchReviewed(ctx, request, complete, nil)
}

// launchReviewed is launch for a request with a plan, which a cancel may change. So review shows the plan before
// another run is superseded, and complete makes it afresh afterwards.
func (t *target) launchReviewed(
	ctx context.Context, request protocol.Request, complete func(*protocol.Request) error, review func() error,
) (string, error) {
	completed := false
	completeOnce := func() error {
		if completed {
			return nil
		}
		completed = true
		return complete(&request)
	}
	planned := review != nil
	if !planned {
		review = func() error {
			t.say("In its place, this command would run %s.", request.Title())
			return completeOnce()
		}
	}
	for number := 0; ; {
		if t.canAttach(request) {
			t.say("Attaching to run %d, which %s started %s.", t.active.Progress.Number, t.active.Progress.RequestedBy, render.Timestamp(t.active.Progress.StartedAt))
			return t.active.Progress.WorkflowID, nil
		}
		if t.active != nil {
			if err := t.supersede(ctx, request, review); err != nil {
				return "", err
			}
			completed = completed && !planned
			continue
		}
		if err := completeOnce(); err != nil {
			return "", err
		}
		if err := t.session.IntendToDrive(ctx, request.Cluster); err != nil {
			return "", err
		}
		number = max(number+1, t.state.NextRunNumber())
		started, err := t.start(ctx, request, number)
		if started || err != nil {
			return protocol.RunID(request.Cluster, number), err
		}
	}
}

func (t *target) canAttach(request protocol.Request) bool {
	if t.active == nil || t.activeUnanswered {
		return false
	}
	return sameWork(t.active.Request, request) && !t.active.Progress.Control.Cancelled && t.active.Progress.Nonce != t.staleSecrets
}

// start fails to start if another command has just taken the same number. That one then is the active run.
func (t *target) start(ctx context.Context, request protocol.Request, number int) (started bool, err error) {
	options := client.StartWorkflowOptions{
		ID: protocol.RunID(request.Cluster, number), TaskQueue: protocol.MainQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		StaticSummary: text.Line(request.Title()+" of "+request.Cluster, 200),
	}
	_, err = t.session.ExecuteWorkflow(ctx, options, protocol.RunWorkflow, protocol.RunInput{Request: request})
	_, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
	if !taken {
		if err == nil {
			t.say("Started run %d, %s of %s.", number, request.Title(), request.Cluster)
		}
		return err == nil, err
	}
	if open, err := entity.IsOpen(ctx, t.session, options.ID); err != nil || !open {
		return false, errors.Join(err, t.refresh(ctx))
	}
	run, err := entity.Run(ctx, t.session, options.ID)
	t.active, t.activeUnanswered = &run, false
	return false, err
}
