// Package consoletest gives a test a console whose output it can read. That console has no terminal.
package consoletest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/console"
)

// Console is a console whose streams are temporary files.
type Console struct {
	*console.Console
	t *testing.T
}

// New returns a console with an empty stdin.
func New(t *testing.T) Console {
	t.Helper()
	dir := t.TempDir()
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(dir, name))
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	streams := &console.Console{Stdin: create("stdin"), Stdout: create("stdout"), Stderr: create("stderr")}
	return Console{Console: streams, t: t}
}

// StdoutText returns all that has been written to stdout.
func (c Console) StdoutText() string { return c.read(c.Stdout) }

// StderrText returns all that has been written to stderr.
func (c Console) StderrText() string { return c.read(c.Stderr) }

func (c Console) read(file *os.File) string {
	content, err := os.ReadFile(file.Name())
	require.NoError(c.t, err)
	return string(content)
}
