package helm

import (
	"errors"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// isTemporary reports whether Helm deletes a hook's objects once the hook has succeeded.
func isTemporary(hook *release.Hook) bool {
	return slices.Contains(hook.DeletePolicies, release.HookSucceeded)
}

// leavesObjects reports whether a hook runs on an install or an upgrade, and its objects stay afterwards.
func leavesObjects(hook *release.Hook) bool {
	deployEvents := []release.HookEvent{
		release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
	}
	runsOnDeploy := slices.ContainsFunc(hook.Events, func(event release.HookEvent) bool {
		return slices.Contains(deployEvents, event)
	})
	return runsOnDeploy && !isTemporary(hook)
}

func (o chartObject) isHook() bool { return o.rendered.GetAnnotations()[release.HookAnnotation] != "" }

// isPersistentHookData reports whether a hook creates this object to stay, and deleting it can lose data.
// Helm would delete and recreate it whenever the hook runs, even for a release that has only been renamed.
func (o chartObject) isPersistentHookData() bool {
	policies := o.rendered.GetAnnotations()[release.HookDeleteAnnotation]
	isDeletedOnSuccess := strings.Contains(policies, string(release.HookSucceeded))
	return o.isHook() && !isDeletedOnSuccess && manifests.HoldsData(o.Kind)
}

// prepareHook deals with an object that an earlier run of a hook has left, and reports whether it is to be created.
// Helm could not create it again, so a hook that has failed once would fail for ever.
func (r *review) prepareHook(hook chartObject) (shouldCreate bool, err error) {
	live, err := hook.findLive(r.ctx)
	if err != nil {
		return false, err
	}

	switch {
	case live == nil || live.GetDeletionTimestamp() != nil:
		return true, nil
	case hook.isPersistentHookData() && hook.Kind != manifests.KindCRD:
		return false, nil
	case live.GetAnnotations()[release.HookAnnotation] == "":
		// It is someone else's. The API refuses to create it, but a CRD that exists is all that the hook is for.
		return hook.Kind != manifests.KindCRD, nil
	case manifests.RunsToCompletion(hook.Kind):
		return true, r.release.deleteAndWait(kube.ResourceList{hook.info})
	default:
		return false, r.update(hook)
	}
}

// deleteInterruptedHooks deletes the objects of temporary hooks that have started, as Helm would have done had it not
// been interrupted. Like Helm, it never deletes a CRD.
func (r *storedRelease) deleteInterruptedHooks(interrupted *release.Release) error {
	for _, hook := range interrupted.Hooks {
		hasStarted := !hook.LastRun.StartedAt.IsZero()
		if !hasStarted || !isTemporary(hook) || hook.Kind == "CustomResourceDefinition" || hook.Name == "" {
			continue
		}
		objects, _, err := r.buildStored(hook.Manifest)
		if err != nil {
			return err
		}
		if err := r.deleteAndWait(objects); err != nil {
			return err
		}
	}
	return nil
}

func (r *storedRelease) deleteAndWait(objects kube.ResourceList) error {
	if len(objects) == 0 {
		return nil
	}
	_, errs := r.kube.Delete(objects, metav1.DeletePropagationBackground)
	if len(errs) > 0 {
		return errors.Join(errs...)
	}

	poller, err := r.kube.GetWaiter(kube.LegacyStrategy)
	if err != nil {
		return err
	}
	// The waiter replaces each entry's object with the live one, which could not be created again.
	var copies kube.ResourceList
	for _, info := range objects {
		copies.Append(new(*info))
	}
	return poller.WaitForDelete(copies, uninstallTimeout)
}
