package helm

import (
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reviewedKubeClient is the Kubernetes client that Helm is given. It moves in the objects that a review has admitted,
// and hides from Helm those that must not be deleted. Each of its methods overrides one of kube.Client.
//
// Helm's own methods fail on an empty list, so they are not called with one.
type reviewedKubeClient struct {
	*kube.Client
	review *review
}

// Update is how Helm upgrades. It deletes the objects that only the original list has.
func (c reviewedKubeClient) Update(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	if err := c.moveIn(target); err != nil {
		return &kube.Result{}, err
	}
	return c.Client.Update(c.without(original, c.review.isKept), target, force)
}

// UpdateThreeWayMerge is how Helm installs if some of the objects exist already.
func (c reviewedKubeClient) UpdateThreeWayMerge(existing, target kube.ResourceList, force bool) (*kube.Result, error) {
	if err := c.moveIn(target); err != nil {
		return &kube.Result{}, err
	}
	return c.Client.UpdateThreeWayMerge(existing, target, force)
}

// DeleteWithPropagationPolicy is how Helm uninstalls.
func (c reviewedKubeClient) DeleteWithPropagationPolicy(
	list kube.ResourceList, policy metav1.DeletionPropagation,
) (*kube.Result, []error) {
	deletable := c.without(list, c.review.isKept)
	if len(deletable) == 0 {
		return &kube.Result{}, nil
	}
	return c.Client.DeleteWithPropagationPolicy(deletable, policy)
}

// Delete is how Helm removes the objects of a hook.
func (c reviewedKubeClient) Delete(list kube.ResourceList) (*kube.Result, []error) {
	deletable := c.without(list, chartObject.isPersistentHookData)
	if len(deletable) == 0 {
		return &kube.Result{}, nil
	}
	return c.Client.Delete(deletable)
}

// WaitForDelete waits only for what Delete has deleted.
func (c reviewedKubeClient) WaitForDelete(list kube.ResourceList, timeout time.Duration) error {
	return c.Client.WaitForDelete(c.without(list, chartObject.isPersistentHookData), timeout)
}

// Create skips the objects that Delete has kept.
func (c reviewedKubeClient) Create(list kube.ResourceList) (*kube.Result, error) {
	var missing kube.ResourceList
	for _, wanted := range c.review.client.chartObjects(list) {
		if wanted.isPersistentHookData() {
			live, err := wanted.findLive(c.review.ctx)
			if err != nil {
				return nil, err
			}
			if live != nil && live.GetDeletionTimestamp() == nil {
				continue
			}
		}
		missing.Append(wanted.info)
	}

	if len(missing) == 0 {
		return &kube.Result{}, nil
	}
	return c.Client.Create(missing)
}

// moveIn runs after the chart's pre-install or pre-upgrade hooks, like any other change to the chart's objects.
func (c reviewedKubeClient) moveIn(target kube.ResourceList) error {
	for _, wanted := range c.review.client.chartObjects(target) {
		move, movesIn := c.review.movesIn[wanted.Ref]
		if !movesIn {
			continue
		}
		if err := move.apply(c.review.ctx, wanted); err != nil {
			return fmt.Errorf("%s cannot be moved into the release: %w", wanted.Ref, err)
		}
	}
	return nil
}

func (c reviewedKubeClient) without(list kube.ResourceList, exclude func(chartObject) bool) kube.ResourceList {
	var remaining kube.ResourceList
	for _, object := range c.review.client.chartObjects(list) {
		if !exclude(object) {
			remaining.Append(object.info)
		}
	}
	return remaining
}
