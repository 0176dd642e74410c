package hetzner

import (
	"context"
	"strings"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// applyStoredStep applies one of the setup or removal steps of a stored change set.
func (a *activities) applyStoredStep(ctx context.Context, ref protocol.StepRef) (protocol.AppliedStep, error) {
	stored, err := a.blobs.ChangeSet(ctx, ref.Owner.Cluster, ref.ChangeSet)
	if err != nil {
		return protocol.AppliedStep{}, err
	}
	step := stored.Work.StepAt(ref.Index)
	if step.SkipAfterFailure && ref.AfterFailure {
		return protocol.AppliedStep{}, nil
	}

	applied, err := a.applyStep(ctx, protocol.ApplyStepRequest{Account: ref.Account, Step: step})
	return protocol.AppliedStep{Resource: applied, Note: step.DoneMessage()}, err
}

// applyStep returns the step's resource with its ID and its address. It reads the resource each time, so it can be
// repeated, and never writes to a resource whose owner has changed since the plan.
func (a *activities) applyStep(ctx context.Context, request protocol.ApplyStepRequest) (cluster.Resource, error) {
	step := request.Step
	api, err := a.open(request.Account)
	if err != nil {
		return step.Resource, err
	}

	found, err := api.resourceFor(ctx, step)
	if err != nil {
		return step.Resource, classifyStepError(step, err)
	}
	if found == nil {
		if step.NeedsResource() {
			return step.Resource, deletedError(titleOf(step))
		}
		return step.Resource, nil
	}

	step.ID = found.Base().ID
	step.Address = found.address()
	err = api.apply(ctx, step, found)
	return step.Resource, classifyStepError(step, err)
}

// resourceFor gets a step's resource, or creates it if the step has no ID. It returns nil if the resource is gone.
func (p project) resourceFor(ctx context.Context, step changeset.Step) (resource, error) {
	switch step.Kind {
	case inventory.KindSSHKey:
		return p.sshKeyFor(ctx, step)
	case inventory.KindNetwork:
		return p.networkFor(ctx, step)
	case inventory.KindFirewall:
		return p.firewallFor(ctx, step)
	case inventory.KindPlacementGroup:
		return p.placementGroupFor(ctx, step)
	case inventory.KindVolume:
		return p.volumeFor(ctx, step)
	case inventory.KindFloatingIP:
		return p.floatingIPFor(ctx, step)
	case inventory.KindImage:
		return p.imageFor(ctx, step)
	case inventory.KindServer:
		return p.serverFor(ctx, step)
	case inventory.KindLoadBalancer:
		return p.loadBalancerFor(ctx, step)
	default:
		return nil, failure.Permanent.Errorf("this worker does not know what a %s is; upgrade it", step.Kind)
	}
}

func (p project) apply(ctx context.Context, step changeset.Step, r resource) error {
	// It is enough that a login key exists. One that someone else has uploaded is used as it is.
	if step.Kind == inventory.KindSSHKey && step.Verb == changeset.VerbEnsure {
		return nil
	}

	if step.IsProvisioned {
		return p.applyToProvisioned(ctx, step, r)
	}

	actual := r.Base()
	if err := p.checkOwner(titleOf(step), actual.Labels, step.AllowAdoption); err != nil {
		return err
	}

	switch step.Verb {
	case changeset.VerbDelete:
		return hetznerapi.IgnoreNotFound(r.delete(ctx, step))
	case changeset.VerbRelabel:
		labels := p.Owner.Labels(actual.Labels, nil, step.Labels)
		return ensureMetadata(ctx, r, actual.Name, labels)
	case changeset.VerbEnsure:
		return p.ensure(ctx, step, r)
	default:
		return r.reconcile(ctx, step)
	}
}

// ensure brings a resource in line with a step: first its name, labels and protection, and then the rest.
func (p project) ensure(ctx context.Context, step changeset.Step, r resource) error {
	labels := p.Owner.Labels(r.Base().Labels, ownership.OptionalLabels(), step.Labels)

	var err error
	if withProtection, isProtectable := r.(protectable); isProtectable {
		err = ensureMetadataAndProtection(ctx, withProtection, step.Name, labels, step.Protect)
	} else {
		err = ensureMetadata(ctx, r, step.Name, labels)
	}
	if err != nil {
		return err
	}
	return r.reconcile(ctx, step)
}

// classifyStepError makes sure that a refusal names the resource, which the error of a failed action does not.
func classifyStepError(step changeset.Step, err error) error {
	kind := failure.KindOf(err)
	isRefusal := kind == failure.Permanent || kind == failure.Transient
	if isRefusal && !strings.Contains(failure.Message(err), step.Name) {
		return kind.Errorf("%s: %s", titleOf(step), failure.Message(err))
	}
	return hetznerapi.Classify(titleOf(step), err)
}
