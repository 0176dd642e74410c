package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// Use says why the spec still needs an object.
type Use struct {
	// Reason is empty if the spec does not need the object.
	Reason string
	// IsMoved is true if the spec wants the object itself, and false if it only wants something inside it.
	IsMoved bool
}

// FindUse must be called before any object is deleted. It looks for the object, and for anything that would be deleted
// along with it, in the manifests and in every release as that will be once it is up to date.
func (c *Client) FindUse(ctx context.Context, live manifests.Item) (Use, error) {
	if c.target.Content.HasObject(live.Ref) {
		return Use{Reason: "the manifests have it now", IsMoved: true}, nil
	}
	release, isWanted, err := c.findReleaseThatWants(ctx, live.Ref)
	if err != nil {
		return Use{}, err
	}
	if isWanted {
		return Use{Reason: release.String() + " has it now", IsMoved: true}, nil
	}

	dependent, hasDependent, err := c.findDependent(ctx, live)
	if err != nil || !hasDependent {
		return Use{}, err
	}
	return Use{Reason: "deleting it would delete " + dependent.String() + ", which the spec still has"}, nil
}

// findDependent returns a wanted object that would be deleted along with a namespace or a CRD.
func (c *Client) findDependent(ctx context.Context, live manifests.Item) (manifests.Ref, bool, error) {
	dependent, found := c.target.Diff.WantedDependent(live)
	if found {
		return dependent, true, nil
	}

	for _, release := range c.target.Content.Releases {
		objects, err := c.wantedObjects(ctx, release)
		if err != nil {
			return manifests.Ref{}, false, err
		}
		index := slices.IndexFunc(objects, live.Contains)
		if index >= 0 {
			return objects[index], true, nil
		}
	}
	return manifests.Ref{}, false, nil
}

// findReleaseThatWants returns a release of the spec that has the object. A release that cannot be rendered is an error
// only if no other has the object.
func (c *Client) findReleaseThatWants(ctx context.Context, live manifests.Ref) (manifests.Ref, bool, error) {
	var errs []error
	for _, release := range c.target.Content.Releases {
		wants, err := c.releaseWants(ctx, release.Ref, live)
		if wants {
			return release.Ref, true, nil
		}
		errs = append(errs, err)
	}
	return manifests.Ref{}, false, errors.Join(errs...)
}

// releaseWants reports whether the spec has the release, and that release has the object.
func (c *Client) releaseWants(ctx context.Context, release, live manifests.Ref) (bool, error) {
	releases := c.target.Content.Releases
	index := slices.IndexFunc(releases, func(wanted manifests.Release) bool { return wanted.Ref == release })
	if index < 0 {
		return false, nil
	}

	hasObject, err := c.chartHas(ctx, releases[index], live)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %s has %s; fix that release or, if it needs this change first, "+
			"change it in a later apply: %w", release, live, err)
	}
	return hasObject, nil
}

func (c *Client) chartHas(ctx context.Context, wanted manifests.Release, live manifests.Ref) (bool, error) {
	objects, err := c.wantedObjects(ctx, wanted)
	if err != nil {
		return false, err
	}
	if containsMatch(objects, live) {
		return true, nil
	}
	if live.Kind != manifests.KindCRD {
		return false, nil
	}

	crds, err := c.wantedCRDs(ctx, wanted)
	return containsMatch(crds, live), err
}
