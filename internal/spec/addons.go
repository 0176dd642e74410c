package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// addOn is a program whose early versions do harm. Its maker's chart has the same version as the program.
type addOn struct {
	recipe, chart string
	minimum, harm string
}

func addOns() []addOn {
	return []addOn{
		{"hetzner-ccm", "hcloud-cloud-controller-manager", "1.30.1", "crashes on today's Hetzner API"},
		{"hetzner-csi", "hcloud-csi", "2.21.2", "can format a volume that holds data"},
	}
}

// check leaves what is no version to the recipe, or to the chart's own checks.
func (a addOn) check(name, written string, at document.Position, problems *document.Problems) {
	version, err := semver.StrictNewVersion(strings.TrimPrefix(written, "v"))
	if err == nil && version.LessThan(semver.MustParse(a.minimum)) {
		problems.Add(at, "%s %s %s; use version %s or later", name, written, a.harm, a.minimum)
	}
}

// checkAddOnVersions goes by the folder's name, so it also covers an ejected recipe and a task with another name.
func (b *taskBuilder) checkAddOnVersions() {
	for _, addOn := range addOns() {
		isRecipe := func(part desired.Part) bool {
			return taskdir.NormalizeName(path.Base(part.Folder)) == taskdir.NormalizeName(addOn.recipe)
		}
		for i, task := range b.spec.Desired.Tasks {
			if !slices.ContainsFunc(task.Parts, isRecipe) {
				continue
			}
			for _, param := range b.settings[i].Params {
				if strings.EqualFold(param.Key, "version") {
					addOn.check(addOn.recipe, param.V.value, param.At, b.problems)
				}
			}
		}
	}
}

func (l *loader) checkChartVersion(chart manifests.Chart, at document.Position) {
	for _, addOn := range addOns() {
		if path.Base(chart.Name) == addOn.chart {
			addOn.check(addOn.chart, chart.Version, at, l.problems)
		}
	}
}
