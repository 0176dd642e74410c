package starter

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/render"
	"github.com/slipway/slipway/internal/text"
)

// sameWork reports whether two requests would do the same, whoever asked.
func sameWork(a, b protocol.Request) bool {
	sameNames := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	// How carefully a run was planned does not change what it is for.
	a.NoRefresh, b.NoRefresh = false, false
	return reflect.DeepEqual(a.Options, b.Options) && a.Operation == b.Operation && a.Plan == b.Plan && a.Flags == b.Flags && a.Correction == b.Correction &&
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
