package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/kube"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// review decides about each object of one Helm action, before Helm runs a hook or writes a revision. Left to itself,
// Helm would refuse an object that moves into the release, and delete one that moves out.
// A reviewedKubeClient carries out the decisions.
type review struct {
	// ctx is kept because Helm passes none to a post-renderer or to its Kubernetes client.
	ctx     context.Context
	client  *Client
	release *storedRelease
	kube    *kube.Client

	// movesIn has the objects that the release takes from the manifests or from another release.
	movesIn map[manifests.Ref]move
	// kept has the objects that the release drops, but that Helm must not delete.
	kept []manifests.Result
	// hasMovedOut is true if the spec has any of the dropped objects elsewhere.
	hasMovedOut bool
	// err is why the review of an install or an upgrade has failed, without the words that Helm puts before it.
	err error
}

// startReview makes the release's next Helm action obey a new review.
func (c *Client) startReview(ctx context.Context, stored *storedRelease) (*review, error) {
	plain, isPlain := stored.config.KubeClient.(*kube.Client)
	if !isPlain {
		return nil, errors.New("the release has been changed already in this step")
	}

	r := &review{ctx: ctx, client: c, release: stored, kube: plain, movesIn: map[manifests.Ref]move{}}
	stored.config.KubeClient = reviewedKubeClient{Client: plain, review: r}
	return r, nil
}

// Run implements Helm's PostRenderer. That is how a review sees the rendered chart, which it does not change.
func (r *review) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	r.err = r.reviewDeploy(rendered.String())
	return rendered, r.err
}

func (r *review) reviewDeploy(manifest string) error {
	base, err := r.parse(r.release.history.baseManifest())
	if err != nil {
		return err
	}
	target, err := r.parse(manifest)
	if err != nil {
		return err
	}

	var refs []manifests.Ref
	for _, wanted := range r.client.chartObjects(target) {
		refs = append(refs, wanted.Ref)
		if err := r.reviewWanted(wanted, base.Contains(wanted.info)); err != nil {
			return err
		}
	}
	// This saves rendering the chart again when the dropped objects are looked for in the spec's releases.
	r.client.objects[r.release.Ref] = refs

	for _, dropped := range r.client.chartObjects(base.Difference(target)) {
		if err := r.reviewDropped(dropped, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *review) reviewUninstall() error {
	objects, err := r.latestObjects()
	if err != nil {
		return err
	}
	for _, dropped := range objects {
		if err := r.reviewDropped(dropped, true); err != nil {
			return err
		}
	}
	return nil
}

// reviewWanted lets the release have an object that is new, that is its own already, or that the manifests or another
// of the cluster's releases have dropped.
func (r *review) reviewWanted(wanted chartObject, wasInRelease bool) error {
	live, err := wanted.findLive(r.ctx)
	if err != nil || live == nil {
		return err
	}

	owner := r.client.target.Owner
	// Only objects that were applied as manifests have the owner's labels. A release has them on its revisions.
	isOwnManifest := owner.Owns(live.GetLabels())
	if isOwnManifest && !r.client.target.Content.HasObject(wanted.Ref) {
		r.movesIn[wanted.Ref] = move{}
		return owner.Check(wanted.String(), live.GetLabels())
	}
	if annotatedRelease(live) == r.release.Ref {
		return nil
	}

	holder, err := r.client.ownHolder(live)
	switch {
	case err != nil:
		return err
	case holder != nil:
		return r.reviewMoveFrom(holder, wanted)
	case wasInRelease:
		return nil
	case isOwnManifest:
		return fmt.Errorf("%s is also in kubernetes.manifests; take it out of one of the two", wanted.Ref)
	default:
		return fmt.Errorf("%s exists and is in none of this cluster's releases, so it is left alone; "+
			"to adopt it, annotate it with %s=%s and %s=%s",
			wanted.Ref, releaseNameAnnotation, r.release.Name, releaseNamespaceAnnotation, r.release.Namespace)
	}
}

func (r *review) reviewMoveFrom(holder *storedRelease, wanted chartObject) error {
	isStillHeld, err := r.client.releaseWants(r.ctx, holder.Ref, wanted.Ref)
	if err != nil {
		return err
	}
	if isStillHeld {
		return fmt.Errorf("%s is also in %s; take it out of one of the two", wanted.Ref, holder.Ref)
	}
	r.movesIn[wanted.Ref] = move{from: holder}
	return nil
}

// reviewDropped keeps an object if the spec still needs it, or if it is not this action's to delete.
func (r *review) reviewDropped(dropped chartObject, isUninstall bool) error {
	live, err := dropped.findLive(r.ctx)
	if err != nil || live == nil {
		return err
	}
	use, err := r.client.FindUse(r.ctx, dropped.Item)
	if err != nil {
		return err
	}
	if use.IsMoved {
		r.hasMovedOut = true
	}

	reason := use.Reason
	if reason == "" {
		reason = r.client.target.Diff.KeepReason(manifests.DroppedObject{
			Ref:         dropped.Ref,
			Release:     r.release.Ref,
			Holder:      annotatedRelease(live),
			Labels:      live.GetLabels(),
			IsUninstall: isUninstall,
		})
	}
	if reason != "" {
		r.kept = append(r.kept, manifests.Result{Action: manifests.Kept, Ref: dropped.Ref, Detail: reason})
	}
	return nil
}

func (r *review) isKept(object chartObject) bool {
	return slices.ContainsFunc(r.kept, func(kept manifests.Result) bool { return kept.Ref == object.Ref })
}

// findMissingObject returns an object of the latest revision that has been deleted since.
func (r *review) findMissingObject() (missing manifests.Ref, isMissing bool, err error) {
	objects, err := r.latestObjects()
	if err != nil {
		return manifests.Ref{}, false, err
	}

	for _, expected := range objects {
		if manifests.RunsToCompletion(expected.Kind) {
			continue
		}
		live, err := expected.findLive(r.ctx)
		if err != nil {
			return manifests.Ref{}, false, err
		}
		if live == nil {
			return expected.Ref, true, nil
		}
	}
	return manifests.Ref{}, false, nil
}

func (r *review) latestObjects() ([]chartObject, error) {
	list, err := r.parse(r.release.history.latest().Manifest)
	if err != nil {
		return nil, err
	}
	return r.client.chartObjects(list), nil
}

func (r *review) parse(manifest string) (kube.ResourceList, error) {
	list, err := r.kube.Build(strings.NewReader(manifest), false)
	if err != nil {
		return nil, fmt.Errorf("the chart's objects cannot be read: %w", err)
	}
	return list, nil
}
