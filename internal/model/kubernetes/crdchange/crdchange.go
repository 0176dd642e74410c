// Package crdchange decides whether a chart's CustomResourceDefinition may replace the one in the cluster.
//
// A CRD is shared by the whole cluster, and the API drops every field of an object that its schema does not have. So a
// chart may only add to one, or loosen its rules. An older chart, or a second release, must not undo what a newer one
// has added, be that a field or a rule.
package crdchange

import (
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Chart is one version of a chart. Its zero value stands for an unknown one.
type Chart struct {
	Name, Version string
}

// ParseChart reads the result of Chart.String.
func ParseChart(written string) Chart {
	name, version, _ := strings.Cut(written, "/")
	return Chart{Name: name, Version: version}
}

// String returns NAME/VERSION, which is a stored format.
func (c Chart) String() string { return c.Name + "/" + c.Version }

func (c Chart) isOlderThan(other Chart) bool {
	version, err := semver.NewVersion(c.Version)
	otherVersion, otherErr := semver.NewVersion(other.Version)
	return c.Name == other.Name && err == nil && otherErr == nil && version.LessThan(otherVersion)
}

// Definition is a CRD, and the chart that it comes from.
type Definition struct {
	Spec  apiextensionsv1.CustomResourceDefinitionSpec
	Chart Chart
}

// Change is how a chart's CRD differs from the live one. Its zero value means that there is nothing to do.
type Change struct {
	// Reason says why the chart's versions should replace the live ones.
	Reason string
	// Obstacle says why they must not. It is empty if they may.
	Obstacle string
}

// Compare finds no reason in stricter rules or new descriptions, since the chart's objects are accepted without those.
func Compare(live, wanted Definition) Change {
	liveFeatures := featuresOf(live.Spec)
	wantedFeatures := featuresOf(wanted.Spec)

	var change Change
	switch {
	case wantedFeatures.addsTo(liveFeatures):
		change.Reason = "the chart adds to it"
	case !wantedFeatures.loosens(liveFeatures), wanted.Chart.isOlderThan(live.Chart):
		return Change{}
	default:
		change.Reason = "the chart loosens its rules"
		change.Obstacle = unrelatedChart(live.Chart, wanted.Chart)
	}

	removed := wantedFeatures.removedFrom(liveFeatures)
	hasWebhook := convertsByWebhook(live.Spec) || convertsByWebhook(wanted.Spec)
	hasSameVersions := slices.EqualFunc(live.Spec.Versions, wanted.Spec.Versions, isSameVersion)
	switch {
	case len(removed) > 0:
		change.Obstacle = "also removes " + removed[0]
	case hasWebhook && !hasSameVersions:
		// The webhook that is running does not know the new version, so objects could be neither read nor written.
		change.Obstacle = "its new version needs a conversion webhook"
	}
	return change
}

// HasAllOf reports whether a CRD has every feature and every rule of another.
func HasAllOf(spec, other apiextensionsv1.CustomResourceDefinitionSpec) bool {
	features := featuresOf(spec)
	otherFeatures := featuresOf(other)
	return len(features.removedFrom(otherFeatures)) == 0 && !features.loosens(otherFeatures)
}

// unrelatedChart returns an obstacle if the versions of the two charts cannot be compared. A schema alone does not show
// whether a rule has been dropped, or has yet to be added.
func unrelatedChart(live, wanted Chart) string {
	switch live.Name {
	case wanted.Name:
		return ""
	case "":
		return "they may come from a newer chart"
	default:
		return "they come from the chart " + live.Name
	}
}

func convertsByWebhook(spec apiextensionsv1.CustomResourceDefinitionSpec) bool {
	return spec.Conversion != nil && spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func isSameVersion(a, b apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return a.Name == b.Name && a.Storage == b.Storage
}
