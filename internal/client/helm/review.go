package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// review decides about each object of one Helm action, before Helm runs a hook or writes a revision. Left to itself,
// Helm would refuse an object that moves into the release, and delete one that moves out.
// A reviewedKubeClient carries out the decisions.
type review struct {
	// ctx is kept because Helm passes none to its Kubernetes client.
	ctx     context.Context
	client  *Client
	release *storedRelease

	// isDone is true once the objects have been reviewed.
	isDone bool
	// namespace is the release's own, if the chart has that among its objects.
	namespace *chartObject
	// earlier has the objects of the revisions that are in effect.
	earlier []earlierObject
	// movesIn has the objects that the release takes from the manifests or from another release.
	movesIn map[manifests.Ref]move
	// dropped has the objects that are to be deleted, and kept those that the release drops but that must stay.
	dropped kube.ResourceList
	kept    []manifests.Result
	// hasMovedOut is true if the spec has any of the dropped objects elsewhere.
	hasMovedOut bool
	// err is why the review of an install or an upgrade has failed, without the words that Helm puts before it.
	err error
	// deleteErr is why a deletion has failed, which Helm leaves out of the error of an uninstall.
	deleteErr error
}

// startReview makes the release's next Helm action obey a new review.
func (c *Client) startReview(ctx context.Context, stored *storedRelease) *review {
	r := &review{ctx: ctx, client: c, release: stored, movesIn: map[manifests.Ref]move{}}
	stored.kube.WaitContext = ctx //nolint:staticcheck // The polling waiter ignores the option that replaces this.
	stored.config.KubeClient = reviewedKubeClient{Client: stored.kube, review: r}
	return r
}

// reviewDeploy reviews an install or an upgrade, given the objects that the chart has rendered.
func (r *review) reviewDeploy(target kube.ResourceList) error {
	if err := r.readEarlier(); err != nil {
		return err
	}

	var refs []manifests.Ref
	for _, wanted := range r.client.chartObjects(target) {
		refs = append(refs, wanted.Ref)
		if wanted.Kind == manifests.KindNamespace && wanted.Name == r.release.Namespace {
			r.namespace = &wanted
		}
		if err := r.reviewWanted(wanted, r.findEarlier(wanted.Ref).wasDeployed); err != nil {
			return err
		}
	}
	// This saves rendering the chart again when the dropped objects are looked for in the spec's releases.
	r.client.objects[r.release.Ref] = refs

	for _, object := range r.earlier {
		if target.Contains(object.info) {
			continue
		}
		if err := r.reviewDropped(object, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *review) reviewUninstall() error {
	r.isDone = true
	if err := r.readEarlier(); err != nil {
		return err
	}
	for _, object := range r.earlier {
		if err := r.reviewDropped(object, true); err != nil {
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
func (r *review) reviewDropped(dropped earlierObject, isUninstall bool) error {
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

	reason := cmp.Or(use.Reason, r.keepReason(dropped, live, isUninstall))
	if reason == "" {
		r.dropped.Append(dropped.info)
	} else {
		r.kept = append(r.kept, manifests.Result{Action: manifests.Kept, Ref: dropped.Ref, Detail: reason})
	}
	return nil
}

// keepReason says why an object that the spec has no use for must stay, or returns "" if it may be deleted.
func (r *review) keepReason(dropped earlierObject, live *unstructured.Unstructured, isUninstall bool) string {
	if hasKeepPolicy(live) || (isUninstall && hasKeepPolicy(dropped.rendered)) {
		return "it has the annotation " + kube.ResourcePolicyAnno + ": " + kube.KeepPolicy
	}

	holder := annotatedRelease(live)
	if !dropped.wasDeployed && holder.Name == "" {
		return "only a failed revision had it, and did not create it"
	}
	return r.client.target.Diff.KeepReason(manifests.DroppedObject{
		Ref:         dropped.Ref,
		Release:     r.release.Ref,
		Holder:      holder,
		Labels:      live.GetLabels(),
		IsUninstall: isUninstall,
	})
}

func hasKeepPolicy(object *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[kube.ResourcePolicyAnno]), kube.KeepPolicy)
}

// mayDelete reports whether Helm may delete an object of a hook, or of a release that it uninstalls.
func (r *review) mayDelete(object chartObject) bool {
	if object.Name == "" {
		return false // The name that the API has generated is not known.
	}
	if object.isHook() {
		return !object.isPersistentHookData()
	}
	return !slices.ContainsFunc(r.kept, func(kept manifests.Result) bool { return kept.Ref == object.Ref })
}

// deleteDropped deletes the dropped objects that still exist. It does nothing when it is called again.
func (r *review) deleteDropped() error {
	_, err := r.release.kube.Update(r.dropped, nil)
	r.dropped = nil
	return err
}

// findMissingObject returns an object of the latest revision that has been deleted since.
func (r *review) findMissingObject() (missing manifests.Ref, isMissing bool, err error) {
	list, unserved, err := r.release.buildStored(r.release.history.latest().Manifest)
	if err != nil {
		return manifests.Ref{}, false, err
	}
	if len(unserved) > 0 {
		return unserved[0], true, nil
	}

	for _, expected := range r.client.chartObjects(list) {
		if manifests.RunsToCompletion(expected.Kind) || expected.Name == "" {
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
