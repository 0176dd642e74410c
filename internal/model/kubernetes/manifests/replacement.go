package manifests

import (
	"encoding/json"
	"fmt"
	"slices"
)

// ReplaceAnnotation lets an object be deleted and created again when an immutable field changes, if it is "true".
const ReplaceAnnotation = "slipway/replace"

// canBeReplaced is false for the kinds whose deletion deletes other objects, which no plan would list.
func canBeReplaced(kind string) bool { return kind != KindNamespace && kind != KindCRD }

func validateReplaceAnnotation(annotations map[string]string) error {
	value, isSet := annotations[ReplaceAnnotation]
	if isSet && value != "true" && value != "false" {
		return fmt.Errorf(`the annotation %s must be "true" or "false"`, ReplaceAnnotation)
	}
	return nil
}

// MayBeReplaced reports whether the manifest allows its object to be replaced.
func (o Object) MayBeReplaced() bool {
	var header objectHeader
	_ = json.Unmarshal(o.JSON, &header) // It has been decoded in the same way before.
	return canBeReplaced(o.Kind) && header.Metadata.Annotations[ReplaceAnnotation] == "true"
}

// Replacement is an object that a plan allows to be deleted and created again.
type Replacement struct {
	Ref
	// LosesData is true if the deletion loses what no spec restores.
	LosesData bool `json:"loses_data,omitempty"`
}

// NewReplacement returns the replacement of the object that has this JSON.
func NewReplacement(ref Ref, encoded []byte) Replacement {
	var object struct {
		Spec struct {
			Type                                 string
			PersistentVolumeClaimRetentionPolicy struct{ WhenDeleted string }
		}
	}
	_ = json.Unmarshal(encoded, &object) // Other kinds may have fields of these names, and of other types.

	deletesClaims := ref.Kind == "StatefulSet.apps" &&
		object.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == "Delete"
	losesAddress := ref.Kind == "Service" && object.Spec.Type == "LoadBalancer"
	return Replacement{Ref: ref, LosesData: HoldsData(ref.Kind) || deletesClaims || losesAddress}
}

// Allows reports whether the plan has listed a replacement, and any loss that comes with it.
func (d Diff) Allows(needed Replacement) bool {
	return slices.ContainsFunc(d.Replace, func(planned Replacement) bool {
		return planned.Ref == needed.Ref && (planned.LosesData || !needed.LosesData)
	})
}

// Finding is what a plan has learned about an object that cannot, or perhaps cannot, be changed in place.
type Finding struct {
	Replacement
	// Fields are the immutable fields that would change. It is empty if the API could not tell.
	Fields []string
	// Refusal, if set, says why the object cannot be replaced either.
	Refusal string
}

// PossibleReplacements returns the findings for objects that the API has said nothing about. The plan has to allow
// the replacement of those that have changed and have the annotation, or the run could not make it.
func (d Diff) PossibleReplacements(objects ...Object) []Finding {
	var findings []Finding
	for _, object := range objects {
		if slices.Contains(d.Change, object.Ref) && object.MayBeReplaced() {
			findings = append(findings, Finding{Replacement: NewReplacement(object.Ref, object.JSON)})
		}
	}
	return findings
}

// ChangesDefinitionOf reports whether the CustomResourceDefinition of a kind changes, and with it perhaps its rules.
func (d Diff) ChangesDefinitionOf(kind string) bool {
	return slices.ContainsFunc(d.Wanted, func(item Item) bool {
		return item.DefinedKind == kind && slices.Contains(d.Change, item.Ref)
	})
}
