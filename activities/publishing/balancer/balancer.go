// Package balancer reads one load balancer, at Hetzner or in nginx, and writes what differs from a request.
//
// Start with Reconciler.Reconcile. Which writes are needed is decided by publish.BalancerGoal, so a back end only reads
// and writes. To add one, implement backend in a file of its own, and add a case to Reconciler.newBackend.
package balancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// backend is one load balancer at one provider. It lives for one request, and read is always called first.
type backend interface {
	// read returns nil if the load balancer does not exist, and a notOwnedError if it is not the cluster's.
	read(ctx context.Context) (*publish.BalancerConfig, error)
	// prepare looks up what the request refers to. It returns the steps on whose result the goal depends, such as the
	// order of a certificate.
	prepare(ctx context.Context) ([]publish.BalancerStep, error)
	// goal returns the request's goal in the provider's terms. In a dry run it assumes that prepare's steps succeed.
	goal() publish.BalancerGoal
	// apply takes the steps in order. Like delete and deleteLeftovers, it is not called in a dry run.
	apply(ctx context.Context, steps []publish.BalancerStep) error

	// leftovers returns the steps that delete what serves only this load balancer, even if that is gone already.
	leftovers(ctx context.Context) ([]publish.BalancerStep, error)
	delete(ctx context.Context) error
	deleteLeftovers(ctx context.Context, steps []publish.BalancerStep) error

	// describe records in the outcome how the load balancer was last seen.
	describe(outcome *publish.Outcome)
	// billing returns the zero value for a load balancer that costs nothing.
	billing() billing
	// verify returns an error if something is wrong with the load balancer that no step can fix.
	verify() error
}

// billing is the monthly price of a load balancer.
type billing struct {
	// id is what the provider bills it under. It is zero while the load balancer does not exist.
	id      int64
	current inventory.Money
	// atGoal is known once prepare has been called.
	atGoal inventory.Money
}

// notOwnedError says why the cluster must leave a load balancer alone.
type notOwnedError struct{ error }

// checkOwnership returns a notOwnedError unless the labels are those of the request's cluster.
func checkOwnership(request publish.BalancerRequest, labels map[string]string) error {
	if err := publish.CheckOwnership(request.Owner, labels, "load_balancer.name"); err != nil {
		return notOwnedError{err}
	}
	return nil
}

// Reconciler carries out requests for load balancers.
type Reconciler struct {
	Credentials credentials.Resolver
	NginxHosts  NginxHosts
}

func (r Reconciler) newBackend(secrets credentials.Set, request publish.BalancerRequest) (backend, error) {
	switch request.Balancer.Provider {
	case desired.ProviderHetzner:
		return newHetznerBackend(secrets, request)
	case desired.ProviderNginx:
		return &nginxBackend{request: request, hosts: r.NginxHosts}, nil
	default:
		return nil, fmt.Errorf("this worker has no load balancer provider %q; upgrade the worker",
			request.Balancer.Provider)
	}
}

// Reconcile reads a load balancer, and writes what differs. The outcome is valid even with an error.
func (r Reconciler) Reconcile(ctx context.Context, request publish.BalancerRequest) (publish.Outcome, error) {
	return r.Credentials.Do(ctx, request.Request, func(secrets credentials.Set, outcome *publish.Outcome) error {
		provider, err := r.newBackend(secrets, request)
		if err != nil {
			return err
		}
		return reconciliation{provider: provider, request: request, outcome: outcome}.run(ctx, secrets.MayBeForeign)
	})
}

// reconciliation is one attempt at a request, with one set of credentials.
type reconciliation struct {
	provider backend
	request  publish.BalancerRequest
	outcome  *publish.Outcome
}

func (r reconciliation) run(ctx context.Context, mayBeForeignProject bool) error {
	actual, err := r.provider.read(ctx)
	_, notOwned := errors.AsType[notOwnedError](err)
	switch {
	case notOwned && r.request.Delete:
		r.outcome.Changes = []publish.Change{r.request.Change(publish.Forget, "it is no longer the cluster's")}
		return nil
	case err != nil:
		return err
	case actual == nil && mayBeForeignProject:
		return credentials.ErrNotVisible
	}

	r.outcome.Found = actual != nil
	r.outcome.Monthly = r.provider.billing().current
	r.provider.describe(r.outcome)

	if r.request.Delete {
		return r.delete(ctx, actual)
	}
	if err := r.update(ctx, actual); err != nil {
		return err
	}

	err = r.provider.verify()
	_, r.outcome.LacksCertificate = errors.AsType[certificateError](err)
	return err
}

func (r reconciliation) delete(ctx context.Context, actual *publish.BalancerConfig) error {
	leftovers, err := r.provider.leftovers(ctx)
	if err != nil {
		return err
	}

	// What a load balancer has left behind needs no approval, so without the load balancer this is only an update.
	change := r.request.Change(publish.Update, "")
	if r.outcome.Found {
		change = r.request.Change(publish.Delete, strings.Join(r.outcome.Addresses, " "))
		change.ID = r.provider.billing().id
		change.Monthly = -r.outcome.Monthly
		if actual.Settings.Protected {
			change.AddDetail("lift its delete protection")
		}
	}

	if r.outcome.Found && !r.request.DryRun {
		if err := r.provider.delete(ctx); err != nil {
			return err
		}
	}
	if !r.request.DryRun {
		err = r.provider.deleteLeftovers(ctx, leftovers)
	}
	if err == nil {
		for _, step := range leftovers {
			change.AddDetail(step.String())
		}
	}

	if r.outcome.Found || change.Detail != "" {
		r.addChange(change)
	}
	return err
}

// update takes the load balancer to its goal. It creates it if actual is nil.
func (r reconciliation) update(ctx context.Context, actual *publish.BalancerConfig) error {
	firstSteps, err := r.provider.prepare(ctx)
	if err != nil {
		return err
	}
	if len(firstSteps) > 0 && !r.request.DryRun {
		if err := r.provider.apply(ctx, firstSteps); err != nil {
			return err
		}
	}
	r.provider.describe(r.outcome)

	goal := r.provider.goal()
	steps := r.request.Steps(goal, actual)
	if len(firstSteps)+len(steps) == 0 {
		return nil
	}

	action := publish.Update
	if actual == nil {
		action = publish.Create
	}
	before := r.provider.billing()
	change := r.request.Change(action, goal.Describe(slices.Concat(firstSteps, steps), actual))
	change.ID = before.id
	change.Monthly = before.atGoal - before.current

	if r.request.DryRun {
		r.request.Predict(goal, actual, r.outcome)
		r.addChange(change)
		return nil
	}

	r.outcome.MayHaveWritten = true
	err = r.provider.apply(ctx, steps)
	r.provider.describe(r.outcome)
	if err == nil {
		r.addChange(change)
		return nil
	}

	if actual != nil {
		return err
	}

	// A load balancer that costs money from now on must be reported, even though a later step has failed.
	change.Detail = goal.Settings.Type
	if r.provider.billing().id != 0 {
		r.addChange(change)
	} else {
		r.outcome.Unconfirmed = &change
	}
	return err
}

func (r reconciliation) addChange(change publish.Change) {
	r.outcome.Changes = append(r.outcome.Changes, change)
}
