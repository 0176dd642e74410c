package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// Use says why the spec still needs an object. Its Reason is empty if it does not.
type Use struct {
	Reason string
	// Moved is true if the object itself is wanted, and false if only something in it is.
	Moved bool
}

// UseOf is asked before any object is deleted. It looks at the manifests, and at every release as the spec has it.
func (c *Client) UseOf(ctx context.Context, live manifests.Item) (Use, error) {
	if c.inManifests(live.Ref) {
		return Use{Reason: "the manifests have it now", Moved: true}, nil
	}
	release, found, err := c.releaseWanting(ctx, live.Ref)
	if err != nil {
		return Use{}, err
	}
	if found {
		return Use{Reason: release.String() + " has it now", Moved: true}, nil
	}
	dependent, found := c.Work.WantedDependent(live)
	if found {
		return neededBy(dependent), nil
	}
	for _, wanted := range c.Content.Releases {
		objects, err := c.templatesOf(ctx, wanted)
		if err != nil {
			return Use{}, err
		}
		i := slices.IndexFunc(objects, live.Contains)
		if i >= 0 {
			return neededBy(objects[i]), nil
		}
	}
	return Use{}, nil
}

func neededBy(dependent manifests.Ref) Use {
	return Use{Reason: "deleting it would delete " + dependent.String() + ", which the spec still has"}
}

func (c *Client) inManifests(live manifests.Ref) bool {
	return slices.ContainsFunc(c.Content.Objects, func(object manifests.Object) bool { return object.Matches(live) })
}

// releaseWanting returns a release of the spec that has the object. One that cannot be rendered matters only if no other has it.
func (c *Client) releaseWanting(ctx context.Context, live manifests.Ref) (release manifests.Ref, found bool, err error) {
	var failures []error
	for _, wanted := range c.Content.Releases {
		wants, err := c.wants(ctx, wanted.Ref, live)
		if wants {
			return wanted.Ref, true, nil
		}
		failures = append(failures, err)
	}
	return manifests.Ref{}, false, errors.Join(failures...)
}

// wants reports whether the spec has the release, and that has the object.
func (c *Client) wants(ctx context.Context, release, live manifests.Ref) (bool, error) {
	i := slices.IndexFunc(c.Content.Releases, func(wanted manifests.Release) bool { return wanted.Ref == release })
	if i < 0 {
		return false, nil
	}
	wanted := c.Content.Releases[i]
	objects, err := c.templatesOf(ctx, wanted)
	if err == nil && !anyNames(objects, live) && live.Kind == manifests.KindCRD {
		objects, err = c.definitionsOf(ctx, wanted)
	}
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %s has %s; mend that release or, if it needs this change first, "+
			"change it in a later apply: %w", release, live, err)
	}
	return anyNames(objects, live), nil
}

func anyNames(wanted []manifests.Ref, live manifests.Ref) bool {
	return slices.ContainsFunc(wanted, func(ref manifests.Ref) bool { return ref.Matches(live) })
}
