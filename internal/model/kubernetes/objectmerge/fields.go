package objectmerge

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// manager is an entry of an object's managed fields, with those fields decoded.
type manager struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

// readManagers returns the fields that Slipway has applied, and the other managers.
func readManagers(live *unstructured.Unstructured) (held *fieldpath.Set, others []manager, err error) {
	held = &fieldpath.Set{}
	for _, entry := range live.GetManagedFields() {
		fields := &fieldpath.Set{}
		if entry.FieldsV1 != nil {
			if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
				return nil, nil, fmt.Errorf("the managed fields of %s cannot be read: %w", entry.Manager, err)
			}
		}

		isApplied := entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		if isApplied && entry.Manager == manifests.FieldManager {
			held = fields
		} else {
			others = append(others, manager{ManagedFieldsEntry: entry, fields: fields})
		}
	}
	return held, others, nil
}

func withFields(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) (metav1.ManagedFieldsEntry, error) {
	encoded, err := fields.ToJSON()
	entry.FieldsV1 = &metav1.FieldsV1{}
	entry.FieldsV1.SetRawBytes(encoded)
	return entry, err
}

func filter(fields *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := &fieldpath.Set{}
	for path := range fields.All() {
		if keep(path) {
			kept.Insert(path)
		}
	}
	return kept
}

// holds reports whether the set has the field, or any below it.
func holds(fields *fieldpath.Set, path fieldpath.Path) bool {
	below := fields
	for _, element := range path {
		below = below.WithPrefix(element)
	}
	return fields.Has(path) || !below.Empty()
}

// mentions reports whether a manifest sets a field. A null counts for all that is below it, since it asks for that to
// be removed. Labels and annotations are the exception, because templates often leave those empty.
func mentions(node any, path fieldpath.Path) bool {
	if len(path) == 0 {
		return true
	}
	element := path[0]

	if element.FieldName == nil {
		items, _ := node.([]any)
		return slices.ContainsFunc(items, func(item any) bool { return selects(element, item) && mentions(item, path[1:]) })
	}
	fields, _ := node.(map[string]any)
	child, isSet := fields[*element.FieldName]
	if isSet && child == nil {
		return *element.FieldName != "labels" && *element.FieldName != "annotations"
	}
	return isSet && mentions(child, path[1:])
}

// selects reports whether an element of a path stands for this item of a list.
func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, isMap := item.(map[string]any)
	if element.Key == nil || !isMap {
		return false
	}

	for _, key := range *element.Key {
		written, isSet := fields[key.Name]
		// The protocol is part of a port's key, but manifests rarely give it.
		if !isSet && key.Name == "protocol" {
			written = "TCP"
		}
		if !value.Equals(key.Value, value.NewValueInterface(written)) {
			return false
		}
	}
	return true
}

// extract returns the part of a live value that is in held. others has the fields of the other managers.
func extract(live any, held, others *fieldpath.Set) any {
	// A map or a list that nobody holds any part of is managed as a whole.
	if held.Empty() && others.Empty() {
		return live
	}

	switch live := live.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, child := range live {
			element := fieldpath.FieldNameElement(name)
			if holds(held, fieldpath.Path{element}) {
				part[name] = extract(child, held.WithPrefix(element), others.WithPrefix(element))
			}
		}
		return part
	case []any:
		return extractItems(live, held, others)
	default:
		return live
	}
}

func extractItems(items []any, held, others *fieldpath.Set) []any {
	part := []any{}
	for _, item := range items {
		for element := range held.Members.All() {
			if !selects(element, item) {
				continue
			}
			itemPart := extract(item, held.WithPrefix(element), others.WithPrefix(element))
			fields, isMap := itemPart.(map[string]any)
			if isMap && element.Key != nil {
				for _, key := range *element.Key {
					fields[key.Name] = key.Value.Unstructured()
				}
			}
			part = append(part, itemPart)
			break
		}
	}
	return part
}
