package hetzner

import (
	"context"
	"maps"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// resource is a resource of any kind, as it has just been read or created.
// Its methods do not check who owns it, and return errors that may still need to be classified.
type resource interface {
	// Base returns what all kinds have, as it was read.
	Base() inventory.Resource
	// address returns what the state records about it: an IP address, an IP range or a device path, if it has one.
	address() string
	setMetadata(ctx context.Context, name string, labels map[string]string) error
	// reconcile does the part of a step that is particular to the kind.
	reconcile(ctx context.Context, step changeset.Step) error
	delete(ctx context.Context, step changeset.Step) error
}

// protectable is a resource whose delete protection Slipway manages.
type protectable interface {
	resource
	setProtection(ctx context.Context, protect bool) error
}

// These assertions make a misspelled method a compile error, where it would otherwise leave a resource unprotected.
var (
	_ protectable = server{}
	_ protectable = volume{}
	_ protectable = floatingIP{}
)

// metadataOnly is embedded by the kinds that have no address, and nothing to reconcile beyond their metadata.
type metadataOnly struct{}

func (metadataOnly) address() string { return "" }

func (metadataOnly) reconcile(context.Context, changeset.Step) error { return nil }

// ensureMetadata sends no request if the name and the labels are as wanted.
func ensureMetadata(ctx context.Context, r resource, name string, labels map[string]string) error {
	actual := r.Base()
	if name == actual.Name && maps.Equal(labels, actual.Labels) {
		return nil
	}
	return r.setMetadata(ctx, name, labels)
}

// ensureMetadataAndProtection orders its writes so that a crash never leaves a protection that Slipway has set without
// the label that says so. Such a protection would look as if it had been set by hand, and would never be lifted.
func ensureMetadataAndProtection(
	ctx context.Context, r protectable, name string, labels map[string]string, protect bool,
) error {
	actual := r.Base()
	if !protect && ownership.IsProtectedBySlipway(actual.Protected, actual.Labels) {
		if err := r.setProtection(ctx, false); err != nil {
			return err
		}
	}
	if err := ensureMetadata(ctx, r, name, labels); err != nil {
		return err
	}
	if protect && !actual.Protected {
		return r.setProtection(ctx, true)
	}
	return nil
}

// getter is one of the library's lookups. It returns nil and no error if the API says that there is no such resource.
type getter[Key, T any] func(context.Context, Key) (*T, *hcloud.Response, error)

// getOrCreate returns a step's resource, or nil if the step has an ID and that resource is gone.
// For a step without an ID it looks up the name before it creates anything, which finds the result of an earlier
// request whose response was lost.
func getOrCreate[T any](
	ctx context.Context, step changeset.Step, getByID getter[int64, T], getByName getter[string, T],
	create func(context.Context, changeset.Step) (*T, error),
) (*T, error) {
	if step.ID != 0 {
		found, _, err := getByID(ctx, step.ID)
		return found, err
	}

	found, _, err := getByName(ctx, step.Name)
	if err != nil || found != nil {
		return found, err
	}

	created, createErr := create(ctx, step)
	if !hcloud.IsError(createErr, hcloud.ErrorCodeUniquenessError) {
		return created, createErr
	}

	// An earlier request may have arrived between the lookup and this one.
	found, _, err = getByName(ctx, step.Name)
	if err != nil || found != nil {
		return found, err
	}
	return nil, createErr
}
