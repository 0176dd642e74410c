package objectmerge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// ErrMerge means that a manifest is malformed. It gives no details, since the library's errors quote whole objects.
var ErrMerge = errors.New("the manifest does not fit its kind")

// ThreeWay returns a copy of the live object that has the wanted fields, and lacks those that only the original has.
// It merges the lists of a built-in kind item by item, and replaces those of any other kind.
func ThreeWay(original, wanted, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	sides := mergeSides{original: original.DeepCopy().Object, wanted: wanted.Object, live: live.DeepCopy().Object}

	var encoded []byte
	var err error
	schema, isBuiltIn := schemaOf(wanted)
	if isBuiltIn {
		encoded, err = sides.mergeBuiltIn(schema)
	} else {
		encoded, err = sides.mergeCustom()
	}
	if err != nil {
		return nil, ErrMerge
	}

	merged := &unstructured.Unstructured{}
	if err := merged.UnmarshalJSON(encoded); err != nil {
		return nil, ErrMerge
	}
	return merged, nil
}

// HasDuplicateKeys reports whether two items of a list have one merge key, which ThreeWay can merge and Helm cannot.
func HasDuplicateKeys(object *unstructured.Unstructured) bool {
	schema, isBuiltIn := schemaOf(object)
	sides := mergeSides{wanted: object.Object, live: object.DeepCopy().Object}
	return isBuiltIn && sides.replaceAmbiguousLists(schema) > 0
}

func schemaOf(object *unstructured.Unstructured) (schema strategicpatch.LookupPatchMeta, isBuiltIn bool) {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil, false
	}
	schema, err = strategicpatch.NewPatchMetaFromStruct(typed)
	return schema, err == nil
}

// mergeSides are the three sides of a merge, for an object or for a map within it.
type mergeSides struct {
	original, wanted, live map[string]any
}

func (s mergeSides) encode() (original, wanted, live []byte) {
	// All three have been decoded from JSON.
	original, _ = json.Marshal(s.original)
	wanted, _ = json.Marshal(s.wanted)
	live, _ = json.Marshal(s.live)
	return original, wanted, live
}

func (s mergeSides) mergeCustom() ([]byte, error) {
	original, wanted, live := s.encode()
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, live)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}

func (s mergeSides) mergeBuiltIn(schema strategicpatch.LookupPatchMeta) ([]byte, error) {
	s.replaceAmbiguousLists(schema)

	const overwrite = true
	original, wanted, live := s.encode()
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, live, schema, overwrite)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, schema)
}

// replaceAmbiguousLists puts the wanted list into the live object wherever two items have one key, such as a port
// for TCP and for UDP. A strategic merge would mix those items up, or drop both when one is removed.
func (s mergeSides) replaceAmbiguousLists(schema strategicpatch.LookupPatchMeta) (count int) {
	for name, child := range s.wanted {
		switch wanted := child.(type) {
		case map[string]any:
			original, _ := s.original[name].(map[string]any)
			live, isLive := s.live[name].(map[string]any)
			childSchema, _, err := schema.LookupPatchMetadataForStruct(name)
			if isLive && err == nil {
				count += mergeSides{original, wanted, live}.replaceAmbiguousLists(childSchema)
			}
		case []any:
			count += s.replaceIfAmbiguous(name, schema)
		}
	}
	return count
}

func (s mergeSides) replaceIfAmbiguous(name string, schema strategicpatch.LookupPatchMeta) (count int) {
	itemSchema, listSchema, err := schema.LookupPatchMetadataForSlice(name)
	key := listSchema.GetPatchMergeKey()
	if err != nil || key == "" {
		return 0
	}
	original, isOriginalUnique := itemsByKey(s.original[name], key)
	wanted, isWantedUnique := itemsByKey(s.wanted[name], key)
	live, isLiveUnique := itemsByKey(s.live[name], key)

	if !isOriginalUnique || !isWantedUnique || !isLiveUnique {
		s.live[name] = s.wanted[name]
		delete(s.original, name)
		return 1
	}
	for id, item := range wanted {
		if live[id] == nil {
			// There is nothing to remove from an item that is created, and the original may have an ambiguous list in it.
			maps.DeleteFunc(original[id], func(field string, _ any) bool { return field != key })
			continue
		}
		count += mergeSides{original[id], item, live[id]}.replaceAmbiguousLists(itemSchema)
	}
	return count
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
