package helm

import (
	"errors"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// deleteInterruptedHooks deletes what Helm would have deleted had it got further. Such a hook cannot run while that exists.
func deleteInterruptedHooks(c *action.Configuration, interrupted *release.Release) error {
	for _, hook := range interrupted.Hooks {
		if hook.LastRun.StartedAt.IsZero() || !isTemporary(hook) || hook.Kind == "CustomResourceDefinition" {
			continue
		}
		objects, err := c.KubeClient.Build(strings.NewReader(hook.Manifest), false)
		if err != nil {
			return err
		}
		_, failures := c.KubeClient.Delete(objects)
		if len(failures) > 0 {
			return errors.Join(failures...)
		}
		waiter, waits := c.KubeClient.(kube.InterfaceExt)
		if !waits {
			continue
		}
		if err := waiter.WaitForDelete(objects, uninstallTimeout); err != nil {
			return err
		}
	}
	return nil
}

func isTemporary(hook *release.Hook) bool {
	return slices.Contains(hook.DeletePolicies, release.HookSucceeded)
}

// isLastingData reports whether a hook makes this object to stay, and deleting it can lose data.
// Helm would delete it and make it anew whenever the hook runs, also for a release that has only been renamed.
func (o object) isLastingData() bool {
	marks := o.rendered.GetAnnotations()
	temporary := strings.Contains(marks[release.HookDeleteAnnotation], string(release.HookSucceeded))
	return manifests.HoldsData(o.Kind) && marks[release.HookAnnotation] != "" && !temporary
}

// Delete is how Helm removes a hook's objects.
func (g *guard) Delete(list kube.ResourceList) (*kube.Result, []error) {
	rest := g.without(list, object.isLastingData)
	if len(rest) == 0 {
		return &kube.Result{}, nil
	}
	return g.Client.Delete(rest)
}

// WaitForDelete waits for what Delete has deleted.
func (g *guard) WaitForDelete(list kube.ResourceList, timeout time.Duration) error {
	return g.Client.WaitForDelete(g.without(list, object.isLastingData), timeout)
}

// Create passes over the objects that Delete has kept.
func (g *guard) Create(list kube.ResourceList) (*kube.Result, error) {
	var rest kube.ResourceList
	for i, wanted := range g.describe(list) {
		if wanted.isLastingData() {
			live, err := wanted.collection.Find(g.ctx, wanted.Name)
			if err != nil {
				return nil, err
			}
			if live != nil && live.GetDeletionTimestamp() == nil {
				continue
			}
		}
		rest.Append(list[i])
	}
	if len(rest) == 0 {
		return &kube.Result{}, nil
	}
	return g.Client.Create(rest)
}
