package kubeadm

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// ParseVersion returns a release as kubeadm's recipes take it, such as 1.34.3.
func ParseVersion(written string) (string, error) {
	version := strings.TrimPrefix(strings.ToLower(written), "v")
	if semver.Canonical("v"+version) != "v"+version || semver.Major("v"+version) != "v1" {
		return "", fmt.Errorf("%q is not one release of Kubernetes; write all three numbers, like 1.34.3", written)
	}
	return version, nil
}

func minor(version string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(semver.MajorMinor("v"+version), "v1."))
	return number
}

// CheckUpgrade refuses a change of version that Kubernetes does not support.
func CheckUpgrade(from, to string) error {
	step := minor(to) - minor(from)
	switch {
	case step > 1:
		return fmt.Errorf("going from Kubernetes %s to %s skips a minor version; apply a 1.%d release first", from, to, minor(from)+1)
	case step < 0:
		return fmt.Errorf("there is no way back from Kubernetes %s to %s; keep to 1.%d or later", from, to, minor(from))
	}
	return nil
}
