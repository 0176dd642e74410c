package helm

import (
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/util/retry"
)

// update creates or patches one object. Helm does that, except where its patch would be wrong: if a failed revision has
// set other fields than the deployed one, or if two entries of a list have the same merge key.
func (r *review) update(wanted chartObject) error {
	forms := r.findEarlier(wanted.Ref).forms
	if len(forms) == 0 {
		forms = []chartObject{wanted}
	}
	merge, err := newThreeWayMerge(wanted, forms)
	if err != nil {
		return err
	}

	if len(forms) > 1 || merge.schema.replaced.Len() > 0 {
		exists, err := r.patch(merge)
		if err != nil {
			return fmt.Errorf("cannot patch %s: %w", wanted.Ref, err)
		}
		if exists {
			return nil
		}
	}

	_, err = r.release.kube.Update(kube.ResourceList{forms[0].info}, kube.ResourceList{wanted.info},
		kube.ClientUpdateOptionServerSideApply(false, false),
		// Without this, Helm would not look at a live custom object, and so not undo a change to it.
		kube.ClientUpdateOptionThreeWayMergeForUnstructured(true),
	)
	return err
}

// patch makes the whole change in one write, so that a workload is rolled out only once.
func (r *review) patch(merge threeWayMerge) (exists bool, err error) {
	wanted := merge.wanted
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := wanted.findLive(r.ctx)
		exists = live != nil
		if !exists {
			return err
		}
		patch, err := merge.patchFor(live)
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

// threeWayMerge sets the wanted fields of an object, removes those that only an earlier form has, and keeps the rest.
type threeWayMerge struct {
	wanted  chartObject
	earlier []chartObject
	// schema has no LookupPatchMeta for a custom object, all of whose lists are replaced.
	schema patchSchema
}

func newThreeWayMerge(wanted chartObject, earlier []chartObject) (threeWayMerge, error) {
	merge := threeWayMerge{wanted: wanted, earlier: earlier}
	typed := kube.AsVersioned(wanted.info)
	if _, isCustom := typed.(runtime.Unstructured); isCustom {
		return merge, nil
	}

	patchMeta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return merge, err
	}
	merge.schema = patchSchema{LookupPatchMeta: patchMeta, replaced: sets.New[string]()}
	findDuplicateKeys(wanted.rendered.Object, patchMeta, merge.schema.replaced)
	for _, form := range earlier {
		findDuplicateKeys(form.rendered.Object, patchMeta, merge.schema.replaced)
	}
	return merge, nil
}

// patchFor returns a JSON merge patch, which the API refuses if the object has changed since it was read.
func (m threeWayMerge) patchFor(live *unstructured.Unstructured) ([]byte, error) {
	merged, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	for _, form := range m.earlier {
		merged, err = m.mergeForm(form, merged)
		if err != nil {
			return nil, err
		}
	}

	// Only the merged object has the resource version then, which so becomes part of the patch.
	unversioned := live.DeepCopy()
	unversioned.SetResourceVersion("")
	before, err := json.Marshal(unversioned)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, merged)
}

func (m threeWayMerge) mergeForm(form chartObject, current []byte) ([]byte, error) {
	original, err := json.Marshal(form.rendered)
	if err != nil {
		return nil, err
	}
	wanted, err := json.Marshal(m.wanted.rendered)
	if err != nil {
		return nil, err
	}

	if m.schema.LookupPatchMeta == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, current)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(current, patch)
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, current, m.schema, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, m.schema)
}
