package objectmerge

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// ErrMerge means that a manifest is malformed. It gives no details, since the library's errors quote whole objects.
var ErrMerge = errors.New("the manifest does not fit its kind")

// Merge returns the live object as kubectl apply would leave it. Where kubectl reads its annotation to learn what the
// last file had, this uses the fields that Slipway holds or would take over.
func (m Manifest) Merge(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live = live.DeepCopy()
	entries, err := m.TakeOver(live)
	if err != nil {
		return nil, err
	}
	if entries != nil {
		live.SetManagedFields(entries)
	}
	original, err := heldPart(live)
	if err != nil {
		return nil, err
	}

	// Without these maps, the last annotation or label to leave the manifest would take those of others with it.
	wanted := m.Wanted.DeepCopy()
	metadata, _ := wanted.Object["metadata"].(map[string]any)
	for _, name := range []string{"annotations", "labels"} {
		if metadata[name] == nil {
			metadata[name] = map[string]any{}
		}
	}

	clearRollingUpdate(wanted)

	encoded, err := versions{original, wanted.Object, live.Object}.merge(wanted.GroupVersionKind())
	merged := &unstructured.Unstructured{}
	if err != nil || merged.UnmarshalJSON(encoded) != nil {
		return nil, ErrMerge
	}
	return merged, nil
}

// clearRollingUpdate removes the default that a StatefulSet may not keep with the strategy OnDelete. Unlike that of a
// Deployment, its schema does not tell a merge to do so.
func clearRollingUpdate(wanted *unstructured.Unstructured) {
	spec, _ := wanted.Object["spec"].(map[string]any)
	strategy, _ := spec["updateStrategy"].(map[string]any)
	if wanted.GetKind() == "StatefulSet" && strategy["type"] == "OnDelete" && strategy["rollingUpdate"] == nil {
		strategy["rollingUpdate"] = nil
	}
}

// heldPart returns a copy of the fields that Slipway holds.
func heldPart(live *unstructured.Unstructured) (map[string]any, error) {
	held, managers, err := readManagers(live)
	if err != nil || held.Empty() {
		return map[string]any{}, err
	}
	others := &fieldpath.Set{}
	for _, other := range managers {
		others = others.Union(other.fields)
	}
	part, _ := extract(live.DeepCopy().Object, held, others).(map[string]any)
	return part, nil
}

// versions are the three sides of a merge, for an object or for a map within it.
type versions struct {
	original, wanted, live map[string]any
}

func (v versions) encode() (original, wanted, live []byte) {
	// All three have been decoded from JSON.
	original, _ = json.Marshal(v.original)
	wanted, _ = json.Marshal(v.wanted)
	live, _ = json.Marshal(v.live)
	return original, wanted, live
}

// merge merges the lists of a built-in kind item by item, and replaces those of any other kind.
func (v versions) merge(kind apischema.GroupVersionKind) ([]byte, error) {
	if !scheme.Scheme.Recognizes(kind) {
		return v.mergeCustom()
	}
	builtIn, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, err
	}
	return v.mergeBuiltIn(builtIn)
}

func (v versions) mergeCustom() ([]byte, error) {
	original, wanted, live := v.encode()
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, live)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}

func (v versions) mergeBuiltIn(kind runtime.Object) ([]byte, error) {
	schema, err := strategicpatch.NewPatchMetaFromStruct(kind)
	if err != nil {
		return nil, err
	}
	v.replaceAmbiguousLists(schema)

	const overwrite = true
	original, wanted, live := v.encode()
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, live, schema, overwrite)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, schema)
}

// replaceAmbiguousLists puts the wanted list into the live object wherever two items have one key, such as a port
// for TCP and for UDP. A strategic merge would mix those items up, or drop both when one is removed.
func (v versions) replaceAmbiguousLists(schema strategicpatch.LookupPatchMeta) {
	for name, child := range v.wanted {
		switch child := child.(type) {
		case map[string]any:
			original, _ := v.original[name].(map[string]any)
			live, isLive := v.live[name].(map[string]any)
			childSchema, _, err := schema.LookupPatchMetadataForStruct(name)
			if isLive && err == nil {
				versions{original, child, live}.replaceAmbiguousLists(childSchema)
			}
		case []any:
			v.replaceIfAmbiguous(name, schema)
		}
	}
}

func (v versions) replaceIfAmbiguous(name string, schema strategicpatch.LookupPatchMeta) {
	itemSchema, listSchema, err := schema.LookupPatchMetadataForSlice(name)
	key := listSchema.GetPatchMergeKey()
	if err != nil || key == "" {
		return
	}
	original, _ := itemsByKey(v.original[name], key)
	wanted, isWantedUnique := itemsByKey(v.wanted[name], key)
	live, isLiveUnique := itemsByKey(v.live[name], key)

	if !isWantedUnique || !isLiveUnique {
		v.live[name] = v.wanted[name]
		delete(v.original, name)
		return
	}
	for id, item := range wanted {
		if live[id] != nil {
			versions{original[id], item, live[id]}.replaceAmbiguousLists(itemSchema)
		}
	}
}

func itemsByKey(list any, key string) (byKey map[string]map[string]any, isUnique bool) {
	items, _ := list.([]any)
	byKey = map[string]map[string]any{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		byKey[fmt.Sprint(fields[key])] = fields
	}
	return byKey, len(byKey) == len(items)
}

// HasNullForEmptyMap reports whether the result of a server-side apply has null where the manifest has {}. That happens
// in a custom object when the last key of a map is removed, and applying the manifest again repairs it.
func HasNullForEmptyMap(wanted, applied map[string]any) bool {
	for name, child := range wanted {
		wantedMap, isMap := child.(map[string]any)
		result, isSet := applied[name]
		appliedMap, _ := result.(map[string]any)
		if isMap && isSet && (result == nil || HasNullForEmptyMap(wantedMap, appliedMap)) {
			return true
		}
	}
	return false
}
