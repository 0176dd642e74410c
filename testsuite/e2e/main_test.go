// Package e2e tests the built binary as a user runs it, against real OpenSSH, real Temporal and the Hetzner stand-in.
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
	command := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", dir, "../../cmd/slipway", "../cmd/testcloud", "../cmd/testtemporal")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return dir, fmt.Errorf("%w: %s", err, output)
	}
	return dir, os.Setenv(binVariable, dir)
}
