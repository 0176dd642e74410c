package helm

import (
	"errors"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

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

// isPersistentHookData reports whether a hook creates this object to stay, and deleting it can lose data.
// Helm would delete and recreate it whenever the hook runs, even for a release that has only been renamed.
func (o chartObject) isPersistentHookData() bool {
	annotations := o.rendered.GetAnnotations()
	isHook := annotations[release.HookAnnotation] != ""
	isDeletedOnSuccess := strings.Contains(annotations[release.HookDeleteAnnotation], string(release.HookSucceeded))
	return isHook && !isDeletedOnSuccess && manifests.HoldsData(o.Kind)
}

// deleteInterruptedHooks deletes the objects of temporary hooks that have started, as Helm would have done had it not
// been interrupted. Such a hook cannot run again while they exist. Like Helm, it never deletes a CRD.
func deleteInterruptedHooks(client kube.Interface, interrupted *release.Release) error {
	for _, hook := range interrupted.Hooks {
		hasStarted := !hook.LastRun.StartedAt.IsZero()
		if !hasStarted || !isTemporary(hook) || hook.Kind == "CustomResourceDefinition" {
			continue
		}
		if err := deleteAndWait(client, hook.Manifest); err != nil {
			return err
		}
	}
	return nil
}

func deleteAndWait(client kube.Interface, manifest string) error {
	objects, err := client.Build(strings.NewReader(manifest), false)
	if err != nil {
		return err
	}
	_, errs := client.Delete(objects)
	if len(errs) > 0 {
		return errors.Join(errs...)
	}

	if waiter, canWait := client.(kube.InterfaceExt); canWait {
		return waiter.WaitForDelete(objects, uninstallTimeout)
	}
	return nil
}
