package manifests

import (
	"errors"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway/slipway/internal/base/text"
)

// ImmutableFields returns the fields that the API has refused to change because they are immutable, or nil for any
// other error. It also understands an error of which only the text is left.
func ImmutableFields(err error) []string {
	if err == nil {
		return nil
	}
	// Kubernetes has no code for this, and its kinds and the common webhooks each have their own words.
	isImmutable := regexp.MustCompile(`(?i)(is|are) immutable|immutable field|cannot change roleRef|` +
		`updates to statefulset spec for fields other than|updates to \w+ are forbidden|` +
		`may not (change once set|be changed in an update|change (these )?fields|add or remove containers)`).MatchString

	var fields []string
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil && len(status.Status().Details.Causes) > 0 {
		for _, cause := range status.Status().Details.Causes {
			if isImmutable(cause.Message) {
				fields = append(fields, cause.Field)
			}
		}
	} else if isImmutable(err.Error()) {
		fields = []string{""}
		match := regexp.MustCompile(`(\w[\w.\[\]]*): (Invalid value|Forbidden): `).FindStringSubmatch(err.Error())
		if match != nil {
			fields[0] = match[1]
		}
	}

	for i, field := range fields {
		// A webhook, or a rule for a whole custom object, names no field.
		if field == "" || field == "<nil>" {
			fields[i] = "a field"
		}
	}
	return slices.Compact(fields)
}

// DescribeImmutable returns a clause such as "spec.selector is immutable".
func DescribeImmutable(fields []string) string {
	if len(fields) == 1 {
		return fields[0] + " is immutable"
	}
	return text.List(fields) + " are immutable"
}

// ImmutableCure says what can be done about a change to an immutable field of an object of this kind.
func ImmutableCure(kind string, isOwn bool) string {
	switch {
	case !canBeReplaced(kind):
		return "undo the change or delete it yourself, since Slipway never replaces what has other objects in it"
	case !isOwn:
		return "undo the change, or delete the object yourself, since Slipway did not create it"
	default:
		return "undo the change, rename the object, or let it be deleted and created again with the annotation " +
			ReplaceAnnotation + `: "true"`
	}
}
