// Package runner takes a prepared request to its result: it shows the plan, asks for approval, starts the run or
// attaches to it, follows it, and prints how it ended.
//
// Start with Runner.PlanAndRun in approval.go, which is what slipway apply calls, and then Runner.Run. result.go has
// what follows the start of a run, and control.go has pause, resume, approve and cancel. The exchanges with Temporal
// are in package runs.
package runner

import (
	"context"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/interrupt"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/logs"
	"github.com/slipway/slipway/internal/store/runs"
	"github.com/slipway/slipway/internal/store/watch"
)

// Runner runs requests on one cluster. If a run does not succeed, its methods print why and return an
// exit.StatusError.
type Runner struct {
	Cluster    *target.Cluster
	Console    *console.Console
	Interrupts *interrupt.Handler
	// Detach is --detach: the runner returns as soon as the run has started.
	Detach bool
}

// Run runs a request that has no plan to show. confirm may be nil. It is called before a new run starts, and not if the
// command attaches to the active one.
func (r Runner) Run(ctx context.Context, request prepare.Request, confirm func() error) error {
	approve := func(*protocol.Request) error { return callIfSet(confirm) }
	return r.storeAndRun(ctx, request, approve, nil)
}

// RunStored is like Run, for a request that refers only to what is stored already.
func (r Runner) RunStored(ctx context.Context, request protocol.Request, confirm func() error) error {
	if err := r.checkDetach(); err != nil {
		return err
	}
	return r.launch(ctx, prepare.Request{Request: request}, runs.Launch{
		Request: request,
		Prepare: func(*protocol.Request) error { return callIfSet(confirm) },
	})
}

func callIfSet(confirm func() error) error {
	if confirm == nil {
		return nil
	}
	return confirm()
}

// storeAndRun runs a request. Only if a new run is needed does it store the request and call approve with the result.
// review is as in runs.Launch.
func (r Runner) storeAndRun(
	ctx context.Context, request prepare.Request, approve func(*protocol.Request) error, review func() error,
) error {
	if err := r.checkDetach(); err != nil {
		return err
	}
	staleSecretsNonce, err := r.findStaleSecrets(ctx, request)
	if err != nil {
		return err
	}

	storeAndApprove := func(launched *protocol.Request) error {
		stored, err := request.Store(ctx, r.Cluster)
		if err != nil {
			return err
		}
		*launched = stored
		return approve(launched)
	}
	return r.launch(ctx, request, runs.Launch{
		Request:           request.Request,
		Prepare:           storeAndApprove,
		Review:            review,
		StaleSecretsNonce: staleSecretsNonce,
	})
}

func (r Runner) launch(ctx context.Context, request prepare.Request, launch runs.Launch) error {
	workflowID, err := r.Cluster.Launcher.StartOrAttach(ctx, launch)
	if err != nil {
		// The command may have been following a run that it has superseded.
		return r.handleInterrupt(ctx, watch.View{}, err)
	}
	return r.finish(ctx, request, workflowID)
}

// checkDetach refuses to leave a run behind that nothing would execute.
func (r Runner) checkDetach() error {
	if r.Detach && !r.Cluster.Session.Workers.HasPersistentWorker() {
		return exit.Usagef("with --detach the run would not run, since no worker outlasts this command; " +
			"start slipway server first, or leave out --detach")
	}
	return nil
}

// findStaleSecrets returns the active run's nonce if that run does the same work as the request, but with other values
// for its secrets. Secrets are not part of the desired state, so comparing the requests cannot show this.
func (r Runner) findStaleSecrets(ctx context.Context, request prepare.Request) (string, error) {
	active := r.Cluster.Active
	hasSecrets := request.Bundle != nil && len(request.Bundle.SecretValues) > 0
	if active == nil || !hasSecrets || !runs.IsSameWork(active.Request, request.Request) {
		return "", nil
	}

	stored, err := request.Store(ctx, r.Cluster)
	if err != nil {
		return "", err
	}
	channel, err := logs.NewChannel(r.Cluster.Session, r.Cluster.Name())
	if err != nil {
		return "", err
	}
	defer channel.Close(ctx)

	areSame, err := channel.SameSecrets(ctx, active.Request.Credentials, stored.Credentials)
	if err != nil || areSame {
		return "", err
	}
	return active.Nonce, nil
}
