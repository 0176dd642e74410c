// Package crdchange decides whether a chart's CustomResourceDefinition may replace the one in the cluster.
//
// A CRD is shared by the whole cluster, and the API drops every field of an object that its schema does not have. So a
// chart may only add to one. An older chart, or a second release, then cannot undo what a newer one has added.
package crdchange

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Change is how a chart's CRD differs from the live one.
type Change struct {
	// Adds is true if the chart has a version, a field or an allowed value that the cluster lacks.
	Adds bool
	// Obstacle says why the chart's versions must not replace the live ones. It is empty if they may.
	Obstacle string
}

// Compare ignores descriptions, defaults and rules of validation, since they decide nothing about what is stored.
func Compare(live, wanted apiextensionsv1.CustomResourceDefinitionSpec) Change {
	liveFeatures := featuresOf(live)
	wantedFeatures := featuresOf(wanted)
	change := Change{Adds: !liveFeatures.IsSuperset(wantedFeatures)}

	removed := sets.List(liveFeatures.Difference(wantedFeatures))
	hasWebhook := convertsByWebhook(live) || convertsByWebhook(wanted)
	hasSameVersions := slices.EqualFunc(live.Versions, wanted.Versions, isSameVersion)
	switch {
	case len(removed) > 0:
		change.Obstacle = "also removes " + removed[0]
	case hasWebhook && !hasSameVersions:
		// The webhook that is running does not know the new version, so objects could be neither read nor written.
		change.Obstacle = "its new version needs a conversion webhook"
	}
	return change
}

func convertsByWebhook(spec apiextensionsv1.CustomResourceDefinitionSpec) bool {
	return spec.Conversion != nil && spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func isSameVersion(a, b apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return a.Name == b.Name && a.Storage == b.Storage
}

// featuresOf describes everything of a CRD that stored objects or their clients may depend on.
func featuresOf(spec apiextensionsv1.CustomResourceDefinitionSpec) sets.Set[string] {
	features := sets.New(fmt.Sprintf("the scope %s", spec.Scope), "the kind "+spec.Names.Kind)
	for _, version := range spec.Versions {
		features.Insert("the version " + version.Name)
		if version.Served {
			features.Insert("access to the version " + version.Name)
		}
		if version.Subresources != nil && version.Subresources.Status != nil {
			features.Insert("the subresource status of " + version.Name)
		}
		if version.Subresources != nil && version.Subresources.Scale != nil {
			features.Insert("the subresource scale of " + version.Name)
		}
		if version.Schema != nil {
			addFields(features, version.Name, version.Schema.OpenAPIV3Schema)
		}
	}
	return features
}

func addFields(features sets.Set[string], path string, field *apiextensionsv1.JSONSchemaProps) {
	if field == nil {
		return
	}
	features.Insert(fmt.Sprintf("the field %s of type %q", path, field.Type))
	if field.XPreserveUnknownFields != nil && *field.XPreserveUnknownFields {
		features.Insert("the unknown fields of " + path)
	}
	if len(field.Enum) == 0 {
		features.Insert("the other values of " + path)
	}
	for _, value := range field.Enum {
		features.Insert(fmt.Sprintf("the value %s of %s", value.Raw, path))
	}

	for name, property := range field.Properties {
		addFields(features, path+"."+name, &property)
	}
	if field.Items != nil {
		addFields(features, path+"[]", field.Items.Schema)
	}
	if field.AdditionalProperties != nil && field.AdditionalProperties.Allows {
		features.Insert("the keys of " + path)
		addFields(features, path+".*", field.AdditionalProperties.Schema)
	}
}
