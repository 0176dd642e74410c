package kubernetes

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// removeDropped removes what the plan has listed for removal, in order, and stops at the first error.
func (d *deployer) removeDropped(ctx context.Context) error {
	for _, item := range d.target.Diff.Remove {
		remove := d.pruneObject
		if item.Kind == manifests.KindRelease {
			remove = d.uninstallRelease
		}
		if err := remove(ctx, item); err != nil {
			return d.failure(item.String(), err)
		}
	}
	return nil
}

func (d *deployer) uninstallRelease(ctx context.Context, item manifests.Item) error {
	results, err := d.releases.Uninstall(ctx, item.Ref)
	d.progress.Add(results...)
	return err
}

// pruneObject deletes an object of the inventory, if it still has the cluster's label and the spec has no use for it.
func (d *deployer) pruneObject(ctx context.Context, item manifests.Item) error {
	anyVersion := schema.ParseGroupKind(item.Kind).WithVersion("")
	resource, err := d.resources.ForKind(ctx, anyVersion, item.Namespace)
	if errors.Is(err, kubeclient.ErrNotServed) {
		return nil // The object was deleted along with its CRD.
	}
	if err != nil {
		return err
	}
	live, err := resource.Find(ctx, item.Name)
	if err != nil || live == nil {
		return err
	}

	reason, err := d.reasonToKeep(ctx, item, live)
	if err != nil {
		return err
	}
	if reason != "" {
		d.progress.Add(manifests.Result{Action: manifests.Kept, Ref: item.Ref, Detail: reason})
		return nil
	}

	if live.GetDeletionTimestamp() == nil {
		if err := deleteObject(ctx, resource, live); err != nil {
			return err
		}
		d.progress.Add(manifests.Result{Action: manifests.Deleted, Ref: item.Ref})
	}
	finalizers := live.GetFinalizers()
	if manifests.MustAwaitDeletion(item.Kind, finalizers) {
		return failure.NotReady.Errorf("it is held by the finalizer %s", strings.Join(finalizers, ", "))
	}
	return nil
}

// reasonToKeep returns "" if the object may be deleted.
func (d *deployer) reasonToKeep(
	ctx context.Context, item manifests.Item, live *unstructured.Unstructured,
) (string, error) {
	// The inventory gives a namespace even to a custom object whose kind turns out to be cluster-scoped.
	item.Namespace = live.GetNamespace()
	use, err := d.releases.FindUse(ctx, item)
	if err != nil || use.Reason != "" {
		return use.Reason, err
	}

	if !d.target.Owner.Owns(live.GetLabels()) {
		return manifests.NotOwnedDetail, nil
	}
	return "", d.target.Owner.Check("it", live.GetLabels())
}

// deleteObject never deletes a later object of the same name.
func deleteObject(ctx context.Context, resource kubeclient.Resource, live *unstructured.Unstructured) error {
	err := resource.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
