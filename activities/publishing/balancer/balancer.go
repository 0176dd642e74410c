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
	// goal returns the request's goal in the provider's terms. It is called before each apply.
	goal(ctx context.Context) (publish.BalancerGoal, error)
	// apply takes the steps in order. Like delete and deleteLeftovers, it is not called in a dry run.
	apply(ctx context.Context, steps []publish.BalancerStep) error
	delete(ctx context.Context) error
	// deleteLeftovers deletes what has served only this load balancer. It is also called if that was gone already.
	deleteLeftovers(ctx context.Context) error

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
	// atGoal is known once goal has been called.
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
		if err := r.delete(ctx); err != nil {
			return err
		}
		if r.request.DryRun {
			return nil
		}
		return r.provider.deleteLeftovers(ctx)
	}
	if err := r.update(ctx, actual); err != nil {
		return err
	}

	err = r.provider.verify()
	_, r.outcome.LacksCertificate = errors.AsType[certificateError](err)
	return err
}

func (r reconciliation) delete(ctx context.Context) error {
	if !r.outcome.Found {
		return nil
	}

	change := r.request.Change(publish.Delete, strings.Join(r.outcome.Addresses, " "))
	change.ID = r.provider.billing().id
	change.Monthly = -r.outcome.Monthly

	if !r.request.DryRun {
		if err := r.provider.delete(ctx); err != nil {
			return err
		}
	}
	r.addChange(change)
	return nil
}

// update takes the load balancer to its goal. It creates it if actual is nil.
func (r reconciliation) update(ctx context.Context, actual *publish.BalancerConfig) error {
	goal, err := r.provider.goal(ctx)
	if err != nil {
		return err
	}
	r.provider.describe(r.outcome)

	var taken []publish.BalancerStep
	if len(goal.CertificateSteps) > 0 && !r.request.DryRun {
		taken = goal.CertificateSteps
		if err := r.provider.apply(ctx, taken); err != nil {
			return err
		}
		goal, err = r.provider.goal(ctx)
		if err != nil {
			return err
		}
	}
	steps := r.request.Steps(goal, actual)
	if len(taken)+len(steps) == 0 {
		return nil
	}

	action := publish.Update
	if actual == nil {
		action = publish.Create
	}
	before := r.provider.billing()
	change := r.request.Change(action, goal.Describe(slices.Concat(taken, steps), actual))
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

	// A load balancer that costs money from now on must be reported, even though a later step has failed.
	wasCreated := before.id == 0 && r.provider.billing().id != 0
	if wasCreated {
		change.Detail = goal.Settings.Type
		r.addChange(change)
	}
	return err
}

func (r reconciliation) addChange(change publish.Change) {
	r.outcome.Changes = append(r.outcome.Changes, change)
}
