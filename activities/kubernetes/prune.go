package kubernetes

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (s *shipment) removeDropped(ctx context.Context) (err error) {
	for _, item := range s.releases.Work.Remove {
		if item.Kind == manifests.KindRelease {
			var results []manifests.Result
			results, err = s.releases.Uninstall(ctx, item.Ref)
			s.progress.Add(results...)
		} else {
			err = s.prune(ctx, item)
		}
		if err != nil {
			return s.failure(item.String(), err)
		}
	}
	return nil
}

// prune deletes an object of the inventory, if it still has the cluster's label and the spec has no more use for it.
func (s *shipment) prune(ctx context.Context, item manifests.Item) error {
	ref := item.Ref
	collection, err := s.objects.Of(ctx, schema.ParseGroupKind(ref.Kind).WithVersion(""), ref.Namespace)
	if errors.Is(err, kubeclient.ErrNotServed) {
		return nil // It went with its definition.
	} else if err != nil {
		return err
	}
	live, err := collection.Find(ctx, ref.Name)
	if err != nil || live == nil {
		return err
	}
	item.Namespace = live.GetNamespace()
	use, err := s.releases.UseOf(ctx, item)
	if err != nil {
		return err
	}
	if use.Reason != "" {
		s.progress.Add(manifests.Result{Action: manifests.Kept, Ref: ref, Detail: use.Reason})
		return nil
	}
	if !s.Owner.Owns(live.GetLabels()) {
		s.progress.Add(manifests.Result{Action: manifests.Kept, Ref: ref, Detail: "it does not carry the cluster's label"})
		return nil
	}
	if err := s.Owner.Check("it", live.GetLabels()); err != nil {
		return err
	}
	if live.GetDeletionTimestamp() == nil {
		options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground)}
		err := collection.Delete(ctx, ref.Name, options)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		s.progress.Add(manifests.Result{Action: manifests.Deleted, Ref: ref})
	}
	// Its controller may be the next to go. Nothing comes after the kinds that hold data, which can take long.
	if len(live.GetFinalizers()) == 0 || manifests.HoldsData(ref.Kind) {
		return nil
	}
	return failure.NotReady.Errorf("it is held by the finalizer %s", strings.Join(live.GetFinalizers(), ", "))
}
