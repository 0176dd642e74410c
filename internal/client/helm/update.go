package helm

import (
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/internal/model/kubernetes/objectmerge"
)

// update creates or patches one object. Helm does that, except where its patch would be wrong: if a failed revision has
// set other fields than the deployed one, or if two entries of a list have the same merge key.
func (r *review) update(wanted chartObject) error {
	originals := r.findEarlier(wanted.Ref).renderings
	if len(originals) == 0 {
		originals = []chartObject{wanted}
	}

	hasDuplicateKeys := objectmerge.HasDuplicateKeys(wanted.rendered) ||
		objectmerge.HasDuplicateKeys(originals[0].rendered)
	if len(originals) > 1 || hasDuplicateKeys {
		exists, err := r.patch(originals, wanted)
		if err != nil {
			return fmt.Errorf("cannot patch %s: %w", wanted.Ref, err)
		}
		if exists {
			return nil
		}
	}

	_, err := r.release.kube.Update(kube.ResourceList{originals[0].info}, kube.ResourceList{wanted.info},
		kube.ClientUpdateOptionServerSideApply(false, false),
		// Without this, Helm would not look at a live custom object, and so not undo a change to it.
		kube.ClientUpdateOptionThreeWayMergeForUnstructured(true),
	)
	return err
}

// patch makes the whole change in one write, so that a workload is rolled out only once.
func (r *review) patch(originals []chartObject, wanted chartObject) (exists bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := wanted.findLive(r.ctx)
		exists = live != nil
		if !exists {
			return err
		}
		merged := live
		for _, original := range originals {
			merged, err = objectmerge.ThreeWay(original.rendered, wanted.rendered, merged)
			if err != nil {
				return err
			}
		}
		patch, err := mergePatch(live, merged)
		if err != nil {
			return err
		}

		options := metav1.PatchOptions{FieldManager: patchFieldManager}
		patched, err := wanted.resource.Patch(r.ctx, wanted.Name, types.MergePatchType, patch, options)
		if err != nil {
			return err
		}
		return wanted.info.Refresh(patched, true)
	})
	return exists, err
}

// mergePatch returns a JSON merge patch, which the API refuses if the object has changed since it was read.
func mergePatch(live, merged *unstructured.Unstructured) ([]byte, error) {
	// Only the merged object has the resource version then, which so becomes part of the patch.
	unversioned := live.DeepCopy()
	unversioned.SetResourceVersion("")
	before, err := json.Marshal(unversioned)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}
