// Package addons refuses versions of Kubernetes add-ons that are known to do harm.
//
// An add-on can be installed by a recipe or by its maker's Helm chart, so there is CheckRecipe and CheckChart.
package addons

import (
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// addOn is a program whose versions below minimum do harm. Its chart has the same version as the program.
type addOn struct {
	recipe  string
	chart   string
	minimum string
	harm    string
}

func knownAddOns() []addOn {
	return []addOn{
		{
			recipe:  "hetzner-ccm",
			chart:   "hcloud-cloud-controller-manager",
			minimum: "1.30.1",
			harm:    "crashes on today's Hetzner API",
		},
		{
			recipe:  "hetzner-csi",
			chart:   "hcloud-csi",
			minimum: "2.21.2",
			harm:    "can format a volume that holds data",
		},
	}
}

// CheckRecipe checks the version parameter of a task. It goes by the name of the task's folder, so that it also covers
// an ejected recipe and a task that has another name.
func CheckRecipe(folder, version string, at document.Position, problems *document.Problems) {
	name := taskdir.NormalizeName(path.Base(folder))
	for _, addOn := range knownAddOns() {
		if name == taskdir.NormalizeName(addOn.recipe) {
			addOn.check(addOn.recipe, version, at, problems)
		}
	}
}

// CheckChart checks the version of a chart, which is given by its name or its oci:// address.
func CheckChart(chart, version string, at document.Position, problems *document.Problems) {
	for _, addOn := range knownAddOns() {
		if path.Base(chart) == addOn.chart {
			addOn.check(addOn.chart, version, at, problems)
		}
	}
}

// check ignores text that is not a version. The recipe, or the check of the release, reports that.
func (a addOn) check(name, written string, at document.Position, problems *document.Problems) {
	version, err := semver.StrictNewVersion(strings.TrimPrefix(written, "v"))
	if err == nil && version.LessThan(semver.MustParse(a.minimum)) {
		problems.Add(at, "%s %s %s; use version %s or later", name, written, a.harm, a.minimum)
	}
}
