// Package balancer brings one load balancer to its goal, at Hetzner or in nginx.
package balancer

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// backend is one balancer at one provider, for the length of one order.
type backend interface {
	// read returns nil if there is no such balancer, and a clash if there is another's.
	read(ctx context.Context) (*publish.BalancerConfig, error)
	goal(ctx context.Context) (publish.BalancerGoal, error)
	take(ctx context.Context, steps []publish.BalancerStep) error
	remove(ctx context.Context) error
	// describe says how the balancer stands now.
	describe(outcome *publish.Outcome)
	// bill returns its ID, its price now, and its price at the goal.
	bill() (id int64, now, wanted inventory.Money)
	// verify returns what is wrong with it that no step can cure.
	verify() error
}

// clash is a balancer that is not the cluster's to change.
type clash struct{ error }

// Balancers carries out orders.
type Balancers struct {
	Vault credentials.Vault
	Edges Edges
}

// Balance reads a balancer, and writes what differs. Its outcome counts also if it fails.
func (b Balancers) Balance(ctx context.Context, order publish.BalancerRequest) (publish.Outcome, error) {
	return b.Vault.Carry(ctx, order.Request, func(access credentials.Access, outcome *publish.Outcome) error {
		var chosen backend = &nginx{order: order, edges: b.Edges}
		if order.Balancer.Provider == desired.ProviderHetzner {
			project, err := access.Hetzner(order.Balancer.Hetzner.Token)
			if err != nil {
				return err
			}
			chosen = &hetzner{order: order, api: project}
		}
		actual, err := chosen.read(ctx)
		switch {
		case errors.As(err, new(clash)) && order.Delete:
			outcome.Changes = []publish.Change{change(order, publish.Forget, "it is no longer the cluster's")}
			return nil
		case err != nil:
			return err
		case actual == nil && access.Stopgap:
			return credentials.ErrUnproven
		}
		_, outcome.Monthly, _ = chosen.bill()
		outcome.Found = actual != nil
		chosen.describe(outcome)
		if order.Delete {
			return remove(ctx, chosen, order, outcome)
		}
		return reconcile(ctx, chosen, order, actual, outcome)
	})
}

func change(order publish.BalancerRequest, action publish.Action, detail string) publish.Change {
	title := publish.LoadBalancer{Spec: order.Balancer, Edge: order.Edge.Name}.Title()
	return publish.Change{Kind: publish.KindBalancer, Name: title, Action: action, Detail: detail}
}

func remove(ctx context.Context, b backend, order publish.BalancerRequest, outcome *publish.Outcome) error {
	if !outcome.Found {
		return nil
	}
	removal := change(order, publish.Delete, strings.Join(outcome.Addresses, " "))
	removal.ID, _, _ = b.bill()
	removal.Monthly = -outcome.Monthly
	if !order.DryRun {
		if err := b.remove(ctx); err != nil {
			return err
		}
	}
	outcome.Changes = append(outcome.Changes, removal)
	return nil
}

func reconcile(ctx context.Context, b backend, order publish.BalancerRequest, actual *publish.BalancerConfig, outcome *publish.Outcome) error {
	goal, err := b.goal(ctx)
	if err != nil {
		return err
	}
	steps := goal.Steps(actual)
	if order.CreateOnly {
		steps = slices.DeleteFunc(steps, func(step publish.BalancerStep) bool { return step.Verb != publish.CreateBalancer })
	}
	if len(steps) == 0 {
		return b.verify()
	}
	made := change(order, publish.Update, summary(steps, goal))
	id, now, wanted := b.bill()
	made.ID, made.Monthly = id, wanted-now
	if actual == nil {
		made.Action = publish.Create
	}
	if order.DryRun {
		foresee(order, goal, actual, outcome)
	} else {
		outcome.MayHaveWritten = true
		err = b.take(ctx, steps)
		b.describe(outcome)
	}
	// A balancer that has been bought must be reported, whatever failed after that.
	bought, _, _ := b.bill()
	if err != nil && bought != id {
		made.Detail = goal.Settings.Type
	} else if err != nil {
		return err
	}
	outcome.Changes = append(outcome.Changes, made)
	if err != nil {
		return err
	}
	return b.verify()
}

func summary(steps []publish.BalancerStep, goal publish.BalancerGoal) string {
	var words []string
	for _, step := range steps {
		switch {
		case step.Verb == publish.ChangeType:
			words = append(words, step.String()+" to "+goal.Settings.Type)
		case step.Verb != publish.CreateBalancer:
			words = append(words, step.String())
		case goal.Settings.Type != "":
			words = append(words, goal.Settings.Type)
		}
	}
	return strings.Join(words, "; ")
}

// foresee says how a dry run would have left the balancer.
func foresee(order publish.BalancerRequest, goal publish.BalancerGoal, actual *publish.BalancerConfig, outcome *publish.Outcome) {
	if actual == nil {
		actual = &publish.BalancerConfig{}
	}
	outcome.Servers, outcome.FailingChecks = servers(goal.FinalBackends(actual.Backends)), nil
	if len(outcome.Addresses) == 0 {
		outcome.Addresses = []string{publish.Placeholder(order.Balancer.Name)}
	}
}

func servers(backends []publish.Backend) (names []string) {
	for _, backend := range backends {
		if backend.Server != "" && !backend.Disabled {
			names = append(names, backend.Server)
		}
	}
	slices.Sort(names)
	return names
}
