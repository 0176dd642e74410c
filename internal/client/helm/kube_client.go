package helm

import (
	"errors"
	"fmt"
	"io"

	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reviewedKubeClient is the Kubernetes client that Helm is given. It shows the rendered chart to a review, moves in the
// objects that the review has admitted, and hides from Helm those that must not be deleted.
// Each of its exported methods overrides one of kube.Client.
//
// Helm's own methods fail on an empty list, so they are not called with one.
type reviewedKubeClient struct {
	*kube.Client
	review *review
}

// Build is asked to validate whatever Helm is about to write, and first of all the rendered chart. A post-renderer
// could not take its place: Helm rewrites the YAML for one, and does not call it for a chart that renders nothing.
func (c reviewedKubeClient) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
	if !validate {
		manifest, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		list, _, err := c.review.release.buildStored(string(manifest))
		return list, err
	}

	list, err := c.Client.Build(reader, validate)
	if c.review.isDone {
		return list, err
	}
	c.review.isDone = true
	if err != nil {
		c.review.err = fmt.Errorf("the chart's objects cannot be read: %w", err)
	} else {
		c.review.err = c.review.reviewDeploy(list)
	}
	return list, c.review.err
}

// Update is how Helm upgrades, and how it installs if some of the objects exist already. Like Helm, it goes on after an
// object that is refused, since a later one may repair the webhook that has refused it.
func (c reviewedKubeClient) Update(_, target kube.ResourceList, _ ...kube.ClientUpdateOption) (*kube.Result, error) {
	// Helm reads the result only to clean up after a failure, which is turned off.
	result := &kube.Result{}
	if err := c.moveIn(target); err != nil {
		return result, err
	}

	var errs []error
	for _, wanted := range c.review.client.chartObjects(target) {
		errs = append(errs, c.review.update(wanted))
	}
	if err := errors.Join(errs...); err != nil {
		return result, err
	}
	return result, c.review.deleteDropped()
}

// Create is how Helm creates a namespace, how it runs a hook, and how it installs if none of the objects exist.
func (c reviewedKubeClient) Create(list kube.ResourceList, _ ...kube.ClientCreateOption) (*kube.Result, error) {
	var missing kube.ResourceList
	for _, wanted := range c.review.client.chartObjects(list) {
		shouldCreate, err := c.prepareCreate(wanted)
		if err != nil {
			return nil, err
		}
		if shouldCreate {
			missing.Append(wanted.info)
		}
	}

	if len(missing) == 0 {
		return &kube.Result{}, nil
	}
	// Helm would apply the hooks of an uninstall server-side, whichever way the release was made.
	return c.Client.Create(missing, kube.ClientCreateOptionServerSideApply(false, false))
}

// prepareCreate deals with an object that may exist already, and reports whether it is still to be created.
func (c reviewedKubeClient) prepareCreate(wanted chartObject) (shouldCreate bool, err error) {
	namespace := c.review.namespace
	switch {
	case wanted.isHook():
		return c.review.prepareHook(wanted)
	case namespace != nil && wanted.Ref == namespace.Ref:
		// Helm would create a bare namespace to store the release in, and then fail to create the chart's.
		return false, c.review.update(*namespace)
	default:
		return true, nil
	}
}

// Delete is how Helm uninstalls, and how it removes the objects of a hook.
func (c reviewedKubeClient) Delete(list kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	var deletable kube.ResourceList
	for _, object := range c.review.client.chartObjects(list) {
		if c.review.mayDelete(object) {
			deletable.Append(object.info)
		}
	}
	if len(deletable) == 0 {
		return &kube.Result{}, nil
	}

	result, errs := c.Client.Delete(deletable, policy)
	c.review.deleteErr = errors.Join(c.review.deleteErr, errors.Join(errs...))
	return result, errs
}

// GetWaiterWithOptions is how Helm gets the means to wait for hooks and objects.
func (c reviewedKubeClient) GetWaiterWithOptions(
	strategy kube.WaitStrategy, _ ...kube.WaitOption,
) (kube.Waiter, error) {
	poller, err := c.GetWaiter(kube.LegacyStrategy)
	return waiter{Waiter: poller, review: c.review, isForHooksOnly: strategy == kube.HookOnlyStrategy}, err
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
