package crdchange

import (
	"cmp"
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// isLooser looks at the rules of one field, and not at those of the fields in it.
func isLooser(wanted, live *apiextensionsv1.JSONSchemaProps) bool {
	return !rulesOf(wanted).IsSuperset(rulesOf(live)) ||
		isRaised(wanted.Maximum, live.Maximum) ||
		isRaised(wanted.MaxLength, live.MaxLength) ||
		isRaised(wanted.MaxItems, live.MaxItems) ||
		isRaised(wanted.MaxProperties, live.MaxProperties) ||
		isLowered(wanted.Minimum, live.Minimum) ||
		isLowered(wanted.MinLength, live.MinLength) ||
		isLowered(wanted.MinItems, live.MinItems) ||
		isLowered(wanted.MinProperties, live.MinProperties)
}

func isRaised[T cmp.Ordered](wanted, live *T) bool {
	return live != nil && (wanted == nil || *wanted > *live)
}

func isLowered[T cmp.Ordered](wanted, live *T) bool {
	return live != nil && (wanted == nil || *wanted < *live)
}

// rule is a keyword of a schema, and its value as JSON.
type rule struct {
	keyword, value string
}

// rulesOf returns the rules that have no order. Nobody can tell whether another pattern or expression is looser, so one
// that is changed counts as one that is dropped.
func rulesOf(field *apiextensionsv1.JSONSchemaProps) sets.Set[rule] {
	rules := sets.New[rule]()
	addRule(rules, "enum", len(field.Enum) > 0)
	addRule(rules, "notNullable", !field.Nullable)
	addRule(rules, "pattern", field.Pattern)
	addRule(rules, "format", field.Format)
	addRule(rules, "multipleOf", ptr.Deref(field.MultipleOf, 0))
	addRule(rules, "exclusiveMaximum", field.ExclusiveMaximum)
	addRule(rules, "exclusiveMinimum", field.ExclusiveMinimum)
	addRule(rules, "not", field.Not)
	if len(field.AllOf)+len(field.AnyOf)+len(field.OneOf) > 0 {
		combined := apiextensionsv1.JSONSchemaProps{AllOf: field.AllOf, AnyOf: field.AnyOf, OneOf: field.OneOf}
		addRule(rules, "subschemas", &combined)
	}
	if ptr.Deref(field.XListType, "atomic") != "atomic" {
		addRule(rules, "uniqueBy", &field.XListMapKeys)
	}
	for _, validation := range field.XValidations {
		addRule(rules, "validation", validation.Rule)
	}
	for _, name := range field.Required {
		if field.Properties[name].Default == nil {
			addRule(rules, "required", name)
		}
	}
	return rules
}

// addRule takes a zero value to mean that there is no such rule.
func addRule[T comparable](rules sets.Set[rule], keyword string, value T) {
	var zero T
	if value == zero {
		return
	}
	encoded, _ := json.Marshal(value) // It has been decoded from JSON.
	rules.Insert(rule{keyword: keyword, value: string(encoded)})
}
