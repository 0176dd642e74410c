package helm

import (
	"context"
	"errors"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// uninstallTimeout bounds each delete hook. A release that has left the spec has no timeout of its own any more.
const uninstallTimeout = 5 * time.Minute

// Uninstall removes a release if it exists and is this cluster's. Objects that the spec still needs are kept.
// The results name those objects, followed by the release.
func (c *Client) Uninstall(ctx context.Context, ref manifests.Ref) ([]manifests.Result, error) {
	stored, err := c.readRelease(ref)
	if err != nil || !stored.history.exists() {
		return nil, err
	}
	latest := stored.history.latest()
	if !c.target.Owner.Owns(latest.Labels) {
		return []manifests.Result{{Action: manifests.Kept, Ref: ref, Detail: manifests.NotOwnedDetail}}, nil
	}
	if _, err := c.prepareExisting(stored); err != nil {
		return nil, err
	}

	review := c.startReview(ctx, stored)
	if err := review.reviewUninstall(); err != nil {
		return nil, err
	}

	result := manifests.Result{Action: manifests.Uninstalled, Ref: ref}
	uninstall := action.NewUninstall(stored.config)
	uninstall.Timeout = uninstallTimeout
	uninstall.WaitStrategy = kube.HookOnlyStrategy
	uninstall.DeletionPropagation = "background"
	// A delete hook commonly erases the chart's data, which has moved along with the objects.
	if review.hasMovedOut && len(latest.Hooks) > 0 {
		uninstall.DisableHooks = true
		result.Detail = "its delete hooks were skipped, since some of its objects have moved"
	}
	if _, err := uninstall.Run(ref.Name); err != nil {
		return nil, errors.Join(err, review.deleteErr)
	}
	// Helm has deleted only the objects of the latest revision, and only those that still have its label.
	if err := review.deleteDropped(); err != nil {
		return nil, err
	}
	return append(review.kept, result), nil
}
