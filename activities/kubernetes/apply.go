package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// A new CRD is established within moments. The activity waits that long, and leaves any longer wait to the workflow.
const (
	crdPollInterval = 50 * time.Millisecond
	crdTimeout      = 5 * time.Second
)

// applyManifests goes on after an object that the API cannot accept yet, since what that waits for may come later in
// the list. Unless mayDefer is set, it then fails as NotReady with the error of the first such object.
func (d *deployer) applyManifests(ctx context.Context, mayDefer bool) error {
	var firstDeferredErr error
	for _, object := range d.target.Content.ObjectsInApplyOrder() {
		err := d.applyObject(ctx, object, mayDefer)
		if err == nil {
			continue
		}

		subject := fmt.Sprintf("%s (%s)", object.Ref, object.Source)
		err = d.failure(subject, err, object.SecretValues()...)
		if failure.KindOf(err) != failure.NotReady {
			return err
		}
		d.progress.Deferred++
		if firstDeferredErr == nil {
			firstDeferredErr = err
		}
	}

	if mayDefer {
		return nil
	}
	return firstDeferredErr
}

func (d *deployer) applyObject(ctx context.Context, object manifests.Object, mayDefer bool) error {
	wanted, err := decodeManifest(object)
	if err != nil {
		return err
	}
	resource, err := d.resources.ForKind(ctx, wanted.GroupVersionKind(), object.Namespace)
	if err != nil {
		return err
	}
	before, err := resource.Find(ctx, object.Name)
	if err != nil {
		return err
	}

	isMoved, err := d.releases.MoveToManifests(ctx, resource, before)
	if err != nil && mayDefer {
		// Deciding on a move renders charts, and one may not render until other manifests or releases are in place.
		return failure.NotReady.Wrap(err)
	}
	if err != nil {
		return err
	}
	isOwn, err := d.shouldOwn(before, isMoved)
	if err != nil {
		return err
	}

	after, err := d.serverSideApply(ctx, resource, wanted, isOwn)
	if err != nil {
		return err
	}
	if before == nil {
		d.progress.Add(manifests.Result{Action: manifests.Created, Ref: object.Ref})
	} else if hasChanged(before, after) {
		d.progress.Add(manifests.Result{Action: manifests.Changed, Ref: object.Ref})
	}

	if object.Kind == manifests.KindCRD {
		return awaitEstablished(ctx, resource, after)
	}
	return nil
}

func decodeManifest(object manifests.Object) (*unstructured.Unstructured, error) {
	decoded := &unstructured.Unstructured{}
	if err := decoded.UnmarshalJSON(object.JSON); err != nil {
		// The decoder's error would quote the manifest, which may be a Secret.
		return nil, failure.Permanent.Errorf("it cannot be read as an object")
	}

	// The output of kubectl get has these fields, and the API would treat them as preconditions.
	serverFields := []string{"namespace", "resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"}
	for _, field := range serverFields {
		unstructured.RemoveNestedField(decoded.Object, "metadata", field)
	}
	return decoded, nil
}

// shouldOwn is manifests.ShouldOwn with classified errors. The live object is nil if it does not exist.
func (d *deployer) shouldOwn(live *unstructured.Unstructured, isMovedFromRelease bool) (bool, error) {
	var summary *manifests.LiveObject
	if live != nil {
		summary = &manifests.LiveObject{
			Labels:             live.GetLabels(),
			IsTerminating:      live.GetDeletionTimestamp() != nil,
			IsMovedFromRelease: isMovedFromRelease,
		}
	}

	isOwn, err := manifests.ShouldOwn(d.target.Owner, summary)
	if errors.Is(err, manifests.ErrTerminating) {
		return false, failure.NotReady.Wrap(err)
	}
	return isOwn, failure.Permanent.Wrap(err)
}

// serverSideApply labels an own object, and takes over its conflicting fields. To any other object it only adds.
func (d *deployer) serverSideApply(
	ctx context.Context, resource kubeclient.Resource, wanted *unstructured.Unstructured, isOwn bool,
) (*unstructured.Unstructured, error) {
	owner := d.target.Owner
	if isOwn {
		// The types of the labels were checked when the spec was loaded.
		labels, _, _ := unstructured.NestedNullCoercingStringMap(wanted.Object, "metadata", "labels")
		wanted.SetLabels(owner.Labels(labels, nil, nil))
	}
	encoded, err := wanted.MarshalJSON()
	if err != nil {
		return nil, err
	}

	applied, err := resource.Patch(ctx, wanted.GetName(), types.ApplyPatchType, encoded, metav1.PatchOptions{
		FieldManager:    manifests.FieldManager,
		Force:           &isOwn,
		FieldValidation: metav1.FieldValidationStrict,
	})
	switch {
	case apierrors.IsConflict(err) && !isOwn:
		return nil, fmt.Errorf("it was not created by Slipway, and %w; "+
			"leave those fields out or, to adopt it, label it %s", err, owner.Selector())
	case apierrors.IsNotFound(err), kubeclient.IsWebhookDown(err):
		// The object's namespace, or the webhook's server, may come with a later manifest or release.
		return nil, failure.NotReady.Wrap(err)
	default:
		return applied, err
	}
}

// hasChanged ignores the fields that can change without an apply.
func hasChanged(before, after *unstructured.Unstructured) bool {
	withoutVolatileFields := func(object *unstructured.Unstructured) *unstructured.Unstructured {
		object = object.DeepCopy()
		delete(object.Object, "status")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
		return object
	}
	return !reflect.DeepEqual(withoutVolatileFields(before), withoutVolatileFields(after))
}

func awaitEstablished(ctx context.Context, resource kubeclient.Resource, crd *unstructured.Unstructured) error {
	reason := "it has no status yet"
	// The request uses ctx and not the poll's context, so that the timeout does not look like a failure of the API.
	isEstablished := func(context.Context) (bool, error) {
		result, err := status.Compute(crd)
		if err != nil {
			return false, err
		}
		if result.Status == status.CurrentStatus {
			return true, nil
		}
		reason = result.Message
		crd, err = resource.Get(ctx, crd.GetName(), metav1.GetOptions{})
		return false, err
	}

	err := wait.PollUntilContextTimeout(ctx, crdPollInterval, crdTimeout, true, isEstablished)
	if wait.Interrupted(err) {
		return failure.NotReady.Errorf("it is not established: %s", reason)
	}
	return err
}
