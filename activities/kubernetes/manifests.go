package kubernetes

import (
	"context"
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
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// applyManifests goes on past an object that has to wait, since what it waits for may come later in the list.
func (s *shipment) applyManifests(ctx context.Context) error {
	var waiting error
	for _, object := range s.releases.Content.ObjectsInApplyOrder() {
		err := s.apply(ctx, object)
		if err == nil {
			continue
		}
		err = s.failure(fmt.Sprintf("%s (%s)", object.Ref, object.Source), err, object.SecretValues()...)
		if failure.KindOf(err) != failure.NotReady {
			return err
		}
		s.progress.Deferred++
		if waiting == nil && !s.MayDefer {
			waiting = err
		}
	}
	return waiting
}

func (s *shipment) apply(ctx context.Context, object manifests.Object) error {
	wanted := &unstructured.Unstructured{}
	if err := wanted.UnmarshalJSON(object.JSON); err != nil {
		return failure.Permanent.Errorf("it cannot be read as an object")
	}
	collection, err := s.objects.Of(ctx, wanted.GroupVersionKind(), object.Namespace)
	if err != nil {
		return err
	}
	// What kubectl get prints has these, and the API would take them for conditions.
	for _, field := range []string{"namespace", "resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"} {
		unstructured.RemoveNestedField(wanted.Object, "metadata", field)
	}
	before, err := collection.Find(ctx, object.Name)
	if err != nil {
		return err
	}
	moved, err := s.releases.MoveToManifests(ctx, collection, before)
	if err != nil && s.MayDefer {
		// A chart may not render until other manifests or releases are in place.
		return failure.NotReady.Wrap(err)
	} else if err != nil {
		return err
	}
	own, err := s.claim(wanted, before, moved)
	if err != nil {
		return err
	}
	encoded, err := wanted.MarshalJSON()
	if err != nil {
		return err
	}
	after, err := collection.Patch(ctx, object.Name, types.ApplyPatchType, encoded, metav1.PatchOptions{FieldManager: manifests.FieldManager, Force: &own, FieldValidation: metav1.FieldValidationStrict})
	switch {
	case apierrors.IsConflict(err) && !own:
		return fmt.Errorf("it was not made by Slipway, and %w; leave those fields out or, to hand it over, label it %s", err, s.Owner.Selector())
	case apierrors.IsNotFound(err), err != nil && kubeclient.IsWebhookDown(err):
		return failure.NotReady.Wrap(err)
	case err != nil:
		return err
	case before == nil:
		s.progress.Add(manifests.Result{Action: manifests.Created, Ref: object.Ref})
	case !reflect.DeepEqual(substance(before), substance(after)):
		s.progress.Add(manifests.Result{Action: manifests.Changed, Ref: object.Ref})
	}
	if object.Kind == manifests.KindCRD {
		return awaitEstablished(ctx, collection, after)
	}
	return nil
}

// claim labels an object that Slipway makes, has made or has moved out of a release.
// One that was there before gets no label, and so is never pruned.
func (s *shipment) claim(wanted, live *unstructured.Unstructured, moved bool) (own bool, err error) {
	switch {
	case live == nil:
	case live.GetDeletionTimestamp() != nil:
		return false, failure.NotReady.Errorf("it is being deleted, and can be made again once it has gone")
	case moved:
	case live.GetLabels()[ownership.LabelUID] == "":
		return false, nil
	case !s.Owner.Owns(live.GetLabels()):
		return false, failure.Permanent.Errorf("it belongs to another state's cluster %s; take it out of one spec or, to hand it over, label it %s", live.GetLabels()[ownership.LabelCluster], s.Owner.Selector())
	default:
		err = s.Owner.Check("it", live.GetLabels())
	}
	labels, _, _ := unstructured.NestedNullCoercingStringMap(wanted.Object, "metadata", "labels") // The spec has checked their type.
	wanted.SetLabels(s.Owner.Labels(labels, nil, nil))
	return true, err
}

// substance leaves out what changes with no help from an apply.
func substance(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	return object
}

// awaitEstablished waits the moment that a new definition takes, and leaves a longer wait to the workflow.
func awaitEstablished(ctx context.Context, collection kubeclient.Collection, definition *unstructured.Unstructured) error {
	reason := "it has no status yet"
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 5*time.Second, true, func(context.Context) (bool, error) {
		verdict, err := status.Compute(definition)
		if err != nil || verdict.Status == status.CurrentStatus {
			return true, err
		}
		reason = verdict.Message
		definition, err = collection.Get(ctx, definition.GetName(), metav1.GetOptions{})
		return false, err
	})
	if wait.Interrupted(err) {
		return failure.NotReady.Errorf("it is not established: %s", reason)
	}
	return err
}
