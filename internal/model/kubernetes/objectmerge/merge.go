package objectmerge

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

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
	return ThreeWay(&unstructured.Unstructured{Object: original}, wanted, live)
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
