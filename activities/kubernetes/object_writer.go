package kubernetes

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/kubernetes/objectmerge"
)

// objectWriter sends one manifest to the API. Its errors are the API's own.
type objectWriter struct {
	objectmerge.Manifest
	resource     kubeclient.Resource
	dryRunOption []string
}

// dryRun returns a writer whose requests change nothing.
func (w *objectWriter) dryRun() *objectWriter {
	dry := *w
	dry.dryRunOption = []string{metav1.DryRunAll}
	return &dry
}

// apply makes the object what the manifest says, and returns it. The live object is nil if it does not exist.
func (w *objectWriter) apply(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live != nil {
		if _, err := w.takeOver(ctx, live); err != nil {
			return nil, err
		}
	}
	applied, err := w.send(ctx)
	if err != nil {
		return nil, err
	}

	// Some managers appear, or turn out to have the same fields, only once the manifest has been sent.
	hasTaken, err := w.takeOver(ctx, applied)
	if err != nil {
		return nil, err
	}
	if hasTaken || objectmerge.HasNullForEmptyMap(w.Wanted.Object, applied.Object) {
		return w.send(ctx)
	}
	return applied, nil
}

// tryApply returns the error that apply would, and changes nothing.
func (w *objectWriter) tryApply(ctx context.Context, live *unstructured.Unstructured) error {
	entries, err := w.TakeOver(live)
	if err != nil {
		return err
	}
	// A server-side apply would not remove the fields that are yet to be taken over.
	if entries != nil {
		_, err = w.dryRun().update(ctx)
	} else {
		_, err = w.dryRun().send(ctx)
	}
	return err
}

// tryCreate returns the error that creating the object would if the live one were gone, and changes nothing.
func (w *objectWriter) tryCreate(ctx context.Context) error {
	_, err := w.dryRun().create(ctx)
	// The API looks for an object of the same name last, after validation and admission.
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// takeOver changes who manages the object's fields, and none of their values.
func (w *objectWriter) takeOver(ctx context.Context, live *unstructured.Unstructured) (hasTaken bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		// A patch has been tried, so this is a retry, and the object has changed since it was read.
		if hasTaken {
			live, err = w.resource.Get(ctx, w.Wanted.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
		}
		entries, err := w.TakeOver(live)
		if err != nil || entries == nil {
			return err
		}

		hasTaken = true
		patch, err := json.Marshal(map[string]metav1.ObjectMeta{
			"metadata": {ResourceVersion: live.GetResourceVersion(), ManagedFields: entries},
		})
		if err != nil {
			return err
		}
		options := metav1.PatchOptions{DryRun: w.dryRunOption, FieldManager: objectmerge.UpdateManager}
		_, err = w.resource.Patch(ctx, live.GetName(), types.MergePatchType, patch, options)
		return err
	})
	return hasTaken, err
}

// send applies the manifest server-side and, if that is refused, merges it as kubectl apply does.
func (w *objectWriter) send(ctx context.Context) (*unstructured.Unstructured, error) {
	encoded, err := w.Wanted.MarshalJSON()
	if err != nil {
		return nil, err
	}
	applied, applyErr := w.resource.Patch(ctx, w.Wanted.GetName(), types.ApplyPatchType, encoded, metav1.PatchOptions{
		DryRun:          w.dryRunOption,
		FieldManager:    manifests.FieldManager,
		Force:           &w.IsOwn,
		FieldValidation: metav1.FieldValidationStrict,
	})

	// An update overwrites the fields of others. The API validates an object only once it has found no such conflict.
	mayUpdate := apierrors.IsInvalid(applyErr) || (w.IsOwn && cannotApplyServerSide(applyErr))
	if !mayUpdate {
		return applied, applyErr
	}
	updated, err := w.update(ctx)
	if errors.Is(err, objectmerge.ErrMerge) {
		return nil, applyErr
	}
	return updated, err
}

// cannotApplyServerSide reports whether the API has failed before it had an object to validate. A list in which two
// items have the same key, for example, gives an internal error.
func cannotApplyServerSide(err error) bool {
	isUnsupported := apierrors.IsUnsupportedMediaType(err) || apierrors.IsMethodNotSupported(err)
	isUnreadable := apierrors.IsInternalError(err) || apierrors.IsBadRequest(err)
	return isUnsupported || (isUnreadable && !kubeclient.IsUnavailable(err))
}

func (w *objectWriter) update(ctx context.Context) (updated *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := w.resource.Find(ctx, w.Wanted.GetName())
		if err != nil {
			return err
		}
		if live == nil {
			updated, err = w.create(ctx)
			return err
		}

		merged, err := w.Merge(live)
		if err != nil {
			return err
		}
		updated, err = w.resource.Update(ctx, merged, metav1.UpdateOptions{
			DryRun:          w.dryRunOption,
			FieldManager:    objectmerge.UpdateManager,
			FieldValidation: metav1.FieldValidationStrict,
		})
		return err
	})
	return updated, err
}

func (w *objectWriter) create(ctx context.Context) (*unstructured.Unstructured, error) {
	return w.resource.Create(ctx, w.Wanted, metav1.CreateOptions{
		DryRun:          w.dryRunOption,
		FieldManager:    objectmerge.UpdateManager,
		FieldValidation: metav1.FieldValidationStrict,
	})
}
