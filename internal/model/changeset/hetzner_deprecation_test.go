package changeset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func lastDay() time.Time { return time.Date(2027, time.March, 4, 0, 0, 0, 0, time.UTC) }

func withDeprecatedType(name, location string) option {
	return func(in *Input) {
		in.Project.FindType(name).UnavailableAfter = map[string]time.Time{location: lastDay()}
	}
}

func withDeprecatedImage(in *Input) { in.Project.Images[0].UnavailableAfter = lastDay() }

func withRetiredImage(in *Input) {
	withDeprecatedImage(in)
	in.Project.Images[0].Retired = true
}

func TestDeprecationsAreWarningsAndNoChanges(t *testing.T) {
	const (
		typeWarning = "pool web: server type cx23 is deprecated in fsn1, and no server can be created with it after " +
			"2027-03-04; choose another"
		imageWarning = "pool web: image debian-12 is deprecated, and no server can be created from it after " +
			"2027-03-04; choose a newer one"
	)
	deprecatedType := []option{withDeprecatedType("cx23", "fsn1")}
	grow := []string{"count: 2", "count: 3"}
	isEmpty := func(t *testing.T, result Result) { assert.True(t, result.IsEmpty()) }

	runCases(t, webSpec, []testCase{
		{name: "the type of running servers", given: deprecatedType, warning: typeWarning, check: isEmpty},
		{name: "the image of running servers", given: []option{withDeprecatedImage}, warning: imageWarning, check: isEmpty},
		{name: "a type that is deprecated elsewhere", given: []option{withDeprecatedType("cx23", "ash")}},
		{
			name:    "the type of new servers",
			isNew:   true,
			given:   deprecatedType,
			changes: []string{created("web-1"), created("web-2")},
			warning: typeWarning,
		},
		{
			name:    "the image of new servers",
			isNew:   true,
			given:   []option{withDeprecatedImage},
			changes: []string{created("web-1"), created("web-2")},
			warning: imageWarning,
		},
		{
			name:    "a type that Hetzner may place where it is deprecated",
			before:  edited(webSpec, "hetzner: {location: fsn1}", "", "count: 2", "count: 1"),
			isNew:   true,
			given:   deprecatedType,
			changes: []string{"create server shop-web-1: cx23, debian-12"},
			warning: typeWarning,
		},
		{
			name:  "the cure ends the warning",
			edits: []string{"type: cx23", "type: cx33, fallback_types: [cx23]"},
			given: deprecatedType,
		},
		{name: "a retired image leaves running servers alone", given: []option{withRetiredImage}, warning: imageWarning},
		{name: "a retired image adds no server", edits: grow, given: []option{withRetiredImage}, refusal: "was retired"},
		{
			name:    "a server is not deleted for a replacement that cannot be created",
			given:   []option{withRetiredImage, replacing("web-1")},
			refusal: "image debian-12 was retired on 2027-03-04",
		},
	})
}
