package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// handle is a resource that has just been read or made, and what can be done to it.
type handle struct {
	inventory.Resource
	address string
	update  func(name string, labels map[string]string) error
	// protect is nil for kinds that Slipway never protects.
	protect func(on bool) (*hcloud.Action, *hcloud.Response, error)
	// act does what is particular to the kind and the step's verb, if anything.
	act    func() error
	remove func() error
}

func (a *activities) takeRunStep(ctx context.Context, ref protocol.StepRef) (protocol.AppliedStep, error) {
	stored, err := a.blobs.ChangeSet(ctx, ref.Owner.Cluster, ref.ChangeSet)
	if err != nil {
		return protocol.AppliedStep{}, err
	}
	step := slices.Concat(stored.Work.Setup, stored.Work.Removals)[ref.Index]
	if step.SkipAfterFailure && ref.AfterFailure {
		return protocol.AppliedStep{}, nil
	}
	resource, err := a.takeStep(ctx, protocol.ApplyStepRequest{HetznerAccount: ref.HetznerAccount, Step: step})
	return protocol.AppliedStep{Resource: resource, Note: step.DoneMessage()}, err
}

// takeStep reads the resource afresh, so it can be repeated, and never writes to what has changed hands since the plan.
func (a *activities) takeStep(ctx context.Context, order protocol.ApplyStepRequest) (cluster.Resource, error) {
	step := order.Step
	api, err := a.open(order.HetznerAccount)
	if err != nil {
		return step.Resource, err
	}
	h, err := api.handle(ctx, step)
	switch {
	case err != nil:
	case h != nil:
		step.ID, step.Address = h.ID, h.address
		err = api.carryOut(ctx, step, h)
	case step.Verb != changeset.VerbDelete && step.Verb != changeset.VerbDetach && step.Verb != changeset.VerbRelabel:
		err = failure.Permanent.Errorf("%s %s has just been deleted; apply again to make a new one", step.Kind, step.Name)
	}
	if failure.KindOf(err) == failure.Permanent && !strings.Contains(failure.Message(err), step.Name) {
		err = failure.Permanent.Errorf("%s %s: %s", step.Kind, step.Name, failure.Message(err))
	}
	return step.Resource, hetznerapi.Classify(fmt.Sprintf("%s %s", step.Kind, step.Name), err)
}

// handle finds a step's resource, or makes it if the step has no ID. It returns nil if the resource is gone.
func (p project) handle(ctx context.Context, step changeset.Step) (*handle, error) {
	switch step.Kind {
	case inventory.KindSSHKey:
		return p.sshKey(ctx, step)
	case inventory.KindNetwork:
		return p.network(ctx, step)
	case inventory.KindFirewall:
		return p.firewall(ctx, step)
	case inventory.KindPlacementGroup:
		return p.placementGroup(ctx, step)
	case inventory.KindVolume:
		return p.volume(ctx, step)
	case inventory.KindFloatingIP:
		return p.floatingIP(ctx, step)
	case inventory.KindImage:
		return p.image(ctx, step)
	case inventory.KindServer:
		return p.stray(ctx, step)
	default:
		return nil, failure.Permanent.Errorf("this worker does not know what a %s is; upgrade it", step.Kind)
	}
}

func (p project) carryOut(ctx context.Context, step changeset.Step, h *handle) error {
	// A key that someone else has uploaded is borrowed as it is.
	if step.Kind == inventory.KindSSHKey && step.Verb == changeset.VerbEnsure {
		return nil
	}
	if err := p.mayWrite(string(step.Kind)+" "+step.Name, h.Labels, step.AllowAdoption); err != nil {
		return err
	}
	switch step.Verb {
	case changeset.VerbDelete:
		return hetznerapi.IgnoreNotFound(h.remove())
	case changeset.VerbRelabel:
		return relabel(h, h.Name, p.Owner.Labels(h.Labels, nil, step.Labels))
	case changeset.VerbEnsure:
		if err := p.keepUp(ctx, h, step.Name, p.Owner.Labels(h.Labels, ownership.OptionalLabels(), step.Labels), step.Protect); err != nil {
			return err
		}
	default:
	}
	if h.act == nil {
		return nil
	}
	return h.act()
}

func (p project) mayWrite(resource string, labels map[string]string, takeOver bool) error {
	if takeOver && (p.Owner.Inherits(labels) || labels[ownership.LabelCluster] == "") {
		return nil
	}
	return failure.Permanent.Wrap(p.Owner.Check(resource, labels))
}

func relabel(h *handle, name string, labels map[string]string) error {
	if name == h.Name && maps.Equal(labels, h.Labels) {
		return nil
	}
	return h.update(name, labels)
}

// keepUp orders its writes so that no crash leaves a protection of Slipway's without the label that says so.
func (p project) keepUp(ctx context.Context, h *handle, name string, labels map[string]string, protect bool) error {
	if h.Protected && !protect && h.Labels[ownership.LabelProtect] != "" && h.protect != nil {
		if err := p.finish(ctx)(h.protect(false)); err != nil {
			return err
		}
	}
	err := relabel(h, name, labels)
	if err != nil || h.Protected || !protect {
		return err
	}
	return p.finish(ctx)(h.protect(true))
}

// finish returns a function that takes a call's results, and waits for its action.
func (p project) finish(ctx context.Context) func(*hcloud.Action, *hcloud.Response, error) error {
	return func(action *hcloud.Action, _ *hcloud.Response, err error) error {
		if err != nil {
			return err
		}
		return p.AwaitActions(ctx, action)
	}
}

type getter[Key, T any] func(context.Context, Key) (*T, *hcloud.Response, error)

// fetch looks under the name before it creates, which finds what an order with a lost reply has made.
func fetch[T any](ctx context.Context, step changeset.Step, byID getter[int64, T], byName getter[string, T], create func() (*T, error)) (*T, error) {
	if step.ID != 0 {
		found, _, err := byID(ctx, step.ID)
		return found, err
	}
	found, _, err := byName(ctx, step.Name)
	if err != nil || found != nil {
		return found, err
	}
	found, err = create()
	// The first order has only just got through.
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		raced, _, lookupErr := byName(ctx, step.Name)
		if raced != nil || lookupErr != nil {
			return raced, lookupErr
		}
	}
	return found, err
}

func lastOf[T any](_ T, _ *hcloud.Response, err error) error { return err }

func errorOf(_ *hcloud.Response, err error) error { return err }

// vacant fails while any of the servers exists. Hetzner goes on listing one as a member for a moment after it has gone.
func (p project) vacant(ctx context.Context, step changeset.Step, servers []int64) error {
	for _, id := range servers {
		server, _, err := p.Server.GetByID(ctx, id)
		if err != nil {
			return err
		}
		if server != nil {
			return failure.Permanent.Errorf("%s %s is still used by server %s (ID %d); take that off it, and run this again", step.Kind, step.Name, server.Name, id)
		}
	}
	if len(servers) > 0 {
		return failure.NotReady.Errorf("%s %s still lists servers that are gone", step.Kind, step.Name)
	}
	return nil
}
