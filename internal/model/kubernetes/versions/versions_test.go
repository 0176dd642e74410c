package versions

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

func date(t *testing.T, written string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.DateOnly, written)
	require.NoError(t, err)
	return parsed
}

func TestTheTableIsWellFormed(t *testing.T) {
	for _, component := range Table() {
		_, err := semver.StrictNewVersion(component.Default)
		assert.NoError(t, err, component.Name)
		assert.NotEmpty(t, component.Source, component.Name)
		assert.True(t, slices.IsSortedFunc(component.EndsOfLife, func(a, b EndOfLife) int {
			return semver.MustParse(a.Series).Compare(semver.MustParse(b.Series))
		}), component.Name)

		for _, defect := range component.Defects {
			_, err := semver.NewConstraint(defect.Versions + " " + defect.With)
			assert.NoError(t, err, component.Name)
			assert.NotEmpty(t, defect.Source, component.Name)
		}
	}
}

func TestTheDefaultsGoTogetherAndWereSupportedWhenTheyWereChecked(t *testing.T) {
	for _, component := range Table() {
		pin := Pin{Component: component.Name, Version: component.Default, Kubernetes: Default(Kubernetes)}
		_, hasDefect := pin.Defect()
		assert.False(t, hasDefect, component.Name)
		assert.Empty(t, EndOfLifeWarnings([]Pin{pin}, date(t, "2027-01-01")))
	}
}

func TestTheManualListsEveryDefault(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/recipes.md")
	require.NoError(t, err)
	for _, component := range Table() {
		assert.Contains(t, string(page), fmt.Sprintf("| %s | %s |", component.Name, component.Default))
	}
}

func TestDefects(t *testing.T) {
	for pin, want := range map[Pin]bool{
		{Kubernetes, "1.35.0", ""}:         true,
		{Kubernetes, "1.35.1", ""}:         false,
		{"containerd", "1.6.20", "1.34.3"}: false,
		{"containerd", "1.7.27", "1.35.1"}: true,
		{"containerd", "1.7.28", "1.35.1"}: false,
		{"containerd", "2.1.4", "1.35.1"}:  true,
		{"containerd", "2.1.5", "1.35.1"}:  false,
		{"containerd", "2.1.9", "1.36.0"}:  true,
		{"containerd", "2.2.0", "1.36.0"}:  false,
		{"containerd", "2.2.0", "1.38.0"}:  true,
		{"containerd", "1.6.20", ""}:       false,
		{"Flux", "2.9.5", "1.32.13"}:       true,
		{"Flux", "2.9.5", "1.33.0"}:        false,
		{"hetzner-ccm", "v1.30.0", ""}:     true,
		{"hetzner-ccm", "1.29.0-rc.1", ""}: true,
		{"hetzner-ccm", "1.30.1", ""}:      false,
		{"hetzner-ccm", "latest", ""}:      false,
	} {
		_, hasDefect := pin.Defect()
		assert.Equal(t, want, hasDefect, pin)
	}
}

func TestEndOfLifeWarnings(t *testing.T) {
	for _, c := range []struct {
		name         string
		component    Name
		version, now string
		want         string
	}{
		{"more than 90 days before", Kubernetes, "1.35.4", "2026-11-29", ""},
		{"90 days before", Kubernetes, "1.35.4", "2026-11-30", "reaches its end of life on 2027-02-28"},
		{"on the last day", Kubernetes, "1.35.4", "2027-02-28", "reaches"},
		{"after it", Kubernetes, "1.35.4", "2027-03-01", "reached its end of life on 2027-02-28; upgrade to 1.36.8, one"},
		{"a default that ends too", Kubernetes, "1.35.4", "2027-06-01", "upgrade to a supported version"},
		{"newer than the default", "containerd", "2.4.3", "2027-06-01", "upgrade to a supported version"},
		{"older than the table", "runc", "1.1.5", "2027-01-01", "runc 1.1.5 is past its end of life; upgrade to 1.5.4"},
		{"newer than the table", Kubernetes, "1.40.0", "2030-01-01", ""},
		{"a series that starts like another", "containerd", "2.10.0", "2030-01-01", ""},
		{"a component with no dates", "Flannel", "0.1.0", "2030-01-01", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			pin := Pin{Component: c.component, Version: c.version}
			warnings := EndOfLifeWarnings([]Pin{pin, pin}, date(t, c.now))
			if c.want == "" {
				assert.Empty(t, warnings)
				return
			}
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], c.want)
		})
	}
}

func TestOnlyTheRecipeAndItsCopyAreTakenForTraefik(t *testing.T) {
	for folder, want := range map[string]int{
		"(built in)/tasks/addons/ingress": 1,
		"tasks/addons/ingress":            1,
		"tasks/ingress":                   0,
		"tasks/my-addons/ingress":         0,
	} {
		cluster := &desired.Cluster{Tasks: []desired.Task{{
			Name:   "ingress",
			Parts:  []desired.Part{{Folder: folder}},
			Params: []desired.Param{{Name: "version", Value: "1.11.0"}},
		}}}
		assert.Len(t, InTasks(cluster), want, folder)
	}
}
