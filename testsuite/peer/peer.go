// Package peer finds the real programs that tests run against, and has the helpers to skip tests and to wait in them.
package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Find returns a program's path, or skips the test.
func Find(t testing.TB, program string) string {
	t.Helper()
	for _, candidate := range []string{program, "/usr/sbin/" + program} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			path, err = filepath.Abs(path)
			if err == nil {
				return path
			}
		}
	}
	Skip(t, program+" is not installed")
	return ""
}

// Skip skips the test, and adds it to the list that make test prints. Under CI=true it fails the test.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and nothing may be skipped in CI", reason)
	}
	list, err := os.OpenFile(os.Getenv("SLIPWAY_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		fmt.Fprintf(list, "%s: %s\n", t.Name(), reason)
		_ = list.Close()
	}
	t.Skip(reason)
}

// Slow skips the test under -short, so that make test stays within 25 minutes on two cores. make test-all runs it.
// Do not use it for the test of a central guarantee, however slow that is.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("make test-all runs this")
	}
}

// Await polls until a condition holds. The deadline is generous, and only ends a test that would otherwise hang.
func Await(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(5 * time.Minute)
	for asked := time.Now(); !happened(); asked = time.Now() {
		if asked.After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		// An expensive check is repeated less often, to leave CPU for the work that it waits for.
		time.Sleep(min(max(25*time.Millisecond, 2*time.Since(asked)), time.Second))
	}
}
