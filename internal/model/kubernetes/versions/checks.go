package versions

import (
	"fmt"
	"time"

	"github.com/Masterminds/semver/v3"
)

const (
	day = 24 * time.Hour
	// endOfLifeNotice leaves time to plan an upgrade.
	endOfLifeNotice = 90 * day
)

// Defect returns the reason not to install a pin, if there is one. Text that is not a version has none, since the
// recipe or the check of the release reports that.
func (p Pin) Defect() (Defect, bool) {
	for _, defect := range find(p.Component).Defects {
		matchesKubernetes := defect.With == "" || satisfies(p.Kubernetes, defect.With)
		if matchesKubernetes && satisfies(p.Version, defect.Versions) {
			return defect, true
		}
	}
	return Defect{}, false
}

// Describe says what is wrong with a pin that has this defect, and what to do.
func (d Defect) Describe(pin Pin) string {
	subject := fmt.Sprintf("%s %s", pin.Component, pin.Version)
	if d.With != "" {
		subject += " with Kubernetes " + pin.Kubernetes
	}
	return fmt.Sprintf("%s %s; %s", subject, d.Harm, d.Cure)
}

func satisfies(version, constraint string) bool {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	constraints, _ := semver.NewConstraint(constraint) // A test parses every constraint in the table.
	constraints.IncludePrerelease = true
	return constraints.Check(parsed)
}

// EndOfLifeWarnings returns a warning for each distinct pin whose series has ended, or ends soon.
func EndOfLifeWarnings(pins []Pin, now time.Time) []string {
	var warnings []string
	isChecked := map[Pin]bool{}
	for _, pin := range pins {
		pin.Kubernetes = ""
		if isChecked[pin] {
			continue
		}
		isChecked[pin] = true

		warning := pin.endOfLifeWarning(now)
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (p Pin) endOfLifeWarning(now time.Time) string {
	component := find(p.Component)
	state := component.describeEndOfLife(p.Version, now)
	if state == "" {
		return ""
	}

	// An old binary may have a default that has ended too, and a version may be newer than the default.
	target := "a supported version"
	isDefaultSupported := component.describeEndOfLife(component.Default, now) == ""
	if isDefaultSupported && satisfies(p.Version, "<"+component.Default) {
		target = component.Default
	}
	if p.Component == Kubernetes {
		target += ", one minor version at a time"
	}
	return fmt.Sprintf("%s %s %s; upgrade to %s", p.Component, p.Version, state, target)
}

// describeEndOfLife returns "" for a version that has no known end, or whose end is not near.
func (c Component) describeEndOfLife(version string, now time.Time) string {
	for i, end := range c.EndsOfLife {
		hasEnded := !now.Before(end.Date.Add(day))
		isInSeries := satisfies(version, end.Series+".x")
		switch {
		case isInSeries && hasEnded:
			return "reached its end of life on " + end.Date.Format(time.DateOnly)
		case isInSeries && end.Date.Sub(now) <= endOfLifeNotice:
			return "reaches its end of life on " + end.Date.Format(time.DateOnly)
		case i == 0 && hasEnded && satisfies(version, "<"+end.Series+".0"):
			return "is past its end of life"
		}
	}
	return ""
}
