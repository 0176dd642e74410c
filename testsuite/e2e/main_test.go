// Package e2e tests the built binary as a user runs it, against real OpenSSH, real Temporal and the Hetzner stand-in.
//
// Start with workstation_test.go, which has the fixture of every test, and then read tasks_test.go.
//
// A test gets its Temporal in one of four ways:
//
//   - w.serve gives it a worker and a namespace in a Temporal that the tests share. Use this one if you can.
//   - w.serveEmbedded starts slipway server, for a test that kills it, or that needs the state directory.
//   - w.externalTemporal starts a Temporal for this test alone, for a test that needs special settings.
//   - With none of these, each command starts an embedded server and is its own worker. That is what users get by
//     default, and what the tests of interrupts, of SSH agents and of the manual need.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// binVariable names a folder with the binaries. Without it, they are built once for all tests.
const binVariable = "SLIPWAY_TEST_BIN"

func TestMain(m *testing.M) {
	if os.Getenv(binVariable) == "" {
		dir, err := build()
		defer os.RemoveAll(dir)
		if err != nil {
			panic(err)
		}
	}
	defer shared.stop()
	m.Run()
}

func build() (string, error) {
	dir, err := os.MkdirTemp("", "slipway-bin-")
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(context.Background(),
		"go", "build", "-ldflags=-s -w", "-o", dir, "../../cmd/slipway", "../cmd/testcloud", "../cmd/testtemporal",
	)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	if err != nil {
		return dir, fmt.Errorf("%w: %s", err, output)
	}
	return dir, os.Setenv(binVariable, dir)
}
