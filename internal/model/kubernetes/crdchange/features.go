package crdchange

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// features is everything of a CRD that stored objects or their clients may depend on.
type features struct {
	// descriptions has all of them but the values of enums, in the words of a message.
	descriptions sets.Set[string]
	// fields has the schema of each field, by its path.
	fields map[string]*apiextensionsv1.JSONSchemaProps
}

func featuresOf(spec apiextensionsv1.CustomResourceDefinitionSpec) features {
	f := features{
		descriptions: sets.New(fmt.Sprintf("the scope %s", spec.Scope), "the kind "+spec.Names.Kind),
		fields:       map[string]*apiextensionsv1.JSONSchemaProps{},
	}
	for _, version := range spec.Versions {
		f.descriptions.Insert("the version " + version.Name)
		if version.Served {
			f.descriptions.Insert("access to the version " + version.Name)
		}
		if version.Subresources != nil && version.Subresources.Status != nil {
			f.descriptions.Insert("the subresource status of " + version.Name)
		}
		if version.Subresources != nil && version.Subresources.Scale != nil {
			f.descriptions.Insert("the subresource scale of " + version.Name)
		}
		if version.Schema != nil {
			f.addField(version.Name, version.Schema.OpenAPIV3Schema)
		}
	}
	return f
}

func (f features) addField(path string, field *apiextensionsv1.JSONSchemaProps) {
	if field == nil {
		return
	}
	f.fields[path] = field
	f.descriptions.Insert(fmt.Sprintf("the field %s of type %q", path, field.Type))
	if ptr.Deref(field.XPreserveUnknownFields, false) {
		f.descriptions.Insert("the unknown fields of " + path)
	}
	if field.XEmbeddedResource {
		f.descriptions.Insert("the kind and metadata of " + path)
	}

	for name, property := range field.Properties {
		f.addField(path+"."+name, &property)
	}
	if field.Items != nil {
		f.addField(path+"[]", field.Items.Schema)
	}
	if field.AdditionalProperties != nil && field.AdditionalProperties.Allows {
		f.descriptions.Insert("the keys of " + path)
		f.addField(path+".*", field.AdditionalProperties.Schema)
	}
}

// addsTo does not count an enum that is dropped altogether, since that is also how an older chart looks.
func (f features) addsTo(live features) bool {
	for path, field := range f.fields {
		liveField, exists := live.fields[path]
		if exists && len(liveField.Enum) > 0 && !enumOf(liveField).IsSuperset(enumOf(field)) {
			return true
		}
	}
	return !live.descriptions.IsSuperset(f.descriptions)
}

// loosens reports whether any field may have a value that the live rules refuse.
func (f features) loosens(live features) bool {
	for path, field := range f.fields {
		liveField, exists := live.fields[path]
		if exists && isLooser(field, liveField) {
			return true
		}
	}
	return false
}

// removedFrom describes what only the live CRD has, in alphabetical order.
func (f features) removedFrom(live features) []string {
	removed := live.descriptions.Difference(f.descriptions)
	for path, field := range f.fields {
		liveField, exists := live.fields[path]
		if !exists {
			continue
		}
		// The API drops a null that the schema does not allow.
		if liveField.Nullable && !field.Nullable {
			removed.Insert("the value null of " + path)
		}
		if len(field.Enum) == 0 {
			continue
		}
		if len(liveField.Enum) == 0 {
			removed.Insert("the other values of " + path)
		}
		for value := range enumOf(liveField).Difference(enumOf(field)) {
			removed.Insert(fmt.Sprintf("the value %s of %s", value, path))
		}
	}
	return sets.List(removed)
}

// enumOf returns the values as JSON.
func enumOf(field *apiextensionsv1.JSONSchemaProps) sets.Set[string] {
	values := sets.New[string]()
	for _, value := range field.Enum {
		values.Insert(string(value.Raw))
	}
	return values
}
