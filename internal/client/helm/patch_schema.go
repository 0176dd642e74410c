package helm

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patchSchema says how the fields of a built-in kind are merged, except that it has some lists replaced as a whole.
//
// A strategic merge tells the entries of a list apart by one key. It drops or mixes up those that share it, such as one
// port for both TCP and UDP, or a variable that is set twice.
type patchSchema struct {
	strategicpatch.LookupPatchMeta
	// replaced has the field names of those lists.
	replaced sets.Set[string]
}

// LookupPatchMetadataForStruct implements strategicpatch.LookupPatchMeta.
func (s patchSchema) LookupPatchMetadataForStruct(
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, patchMeta, err := s.LookupPatchMeta.LookupPatchMetadataForStruct(key)
	return patchSchema{LookupPatchMeta: inner, replaced: s.replaced}, patchMeta, err
}

// LookupPatchMetadataForSlice implements strategicpatch.LookupPatchMeta.
func (s patchSchema) LookupPatchMetadataForSlice(
	key string,
) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, patchMeta, err := s.LookupPatchMeta.LookupPatchMetadataForSlice(key)
	if s.replaced.Has(key) {
		patchMeta = strategicpatch.PatchMeta{}
	}
	return patchSchema{LookupPatchMeta: inner, replaced: s.replaced}, patchMeta, err
}

// findDuplicateKeys adds the name of each list in which two entries have the same merge key. It skips the fields that
// the schema does not know.
func findDuplicateKeys(object jsonObject, schema strategicpatch.LookupPatchMeta, found sets.Set[string]) {
	for name, field := range object {
		switch field := field.(type) {
		case jsonObject:
			inner, _, err := schema.LookupPatchMetadataForStruct(name)
			if err == nil {
				findDuplicateKeys(field, inner, found)
			}
		case []any:
			inner, patchMeta, err := schema.LookupPatchMetadataForSlice(name)
			if err != nil {
				continue
			}
			mergeKey := patchMeta.GetPatchMergeKey()
			keys := sets.New[string]()
			for _, item := range field {
				entry, _ := item.(jsonObject)
				keys.Insert(fmt.Sprint(entry[mergeKey]))
				findDuplicateKeys(entry, inner, found)
			}
			if mergeKey != "" && keys.Len() < len(field) {
				found.Insert(name)
			}
		}
	}
}
