package source

import (
	"os"
	"strings"
	"testing"
)

// ReleaseVariable is set by .ci/run, make dist and make record. See RequireForRelease.
const ReleaseVariable = "SLIPWAY_RELEASE"

// RequireForRelease reports things that have yet to be pinned by a golden file or a recording. It fails the test only
// if ReleaseVariable is set. Until an activity has been released nobody has stored it, and it is free to change.
func RequireForRelease(t testing.TB, missing []string, advice string) {
	t.Helper()
	if len(missing) == 0 {
		return
	}

	report := t.Logf
	if os.Getenv(ReleaseVariable) != "" {
		report = t.Errorf
	}
	report("before a release, %s: %s", advice, strings.Join(missing, ", "))
}
