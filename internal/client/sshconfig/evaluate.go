package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
)

// readTimeout ends an ssh that hangs, on an Include of a pipe or on a Match exec.
const readTimeout = 30 * time.Second

// evaluate asks ssh. lastResort is a line of configuration that applies after all files.
func evaluate(ctx context.Context, destination Destination, configFiles []string, lastResort string) (options, error) {
	combined, err := writeCombinedConfig(configFiles, lastResort)
	if err != nil {
		return nil, err
	}
	defer os.Remove(combined)

	output, err := runSSH(ctx, combined, destination)
	if err != nil {
		return nil, fmt.Errorf("ssh cannot read %s (%w); fix that, or set ssh.config to /dev/null",
			text.List(configFiles), err)
	}
	return parseOptions(output), nil
}

// writeCombinedConfig writes a temporary file that includes the given ones, and returns its path.
func writeCombinedConfig(configFiles []string, lastResort string) (string, error) {
	var content strings.Builder
	for _, path := range configFiles {
		// Only a regular file will do. A pipe could be read for just one host, and a device might never end.
		if _, err := fileio.ReadRegular(path, fileio.MaxConfigBytes); err != nil {
			return "", fmt.Errorf("cannot read the SSH configuration: %w", err)
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&content, "Include %s\n", quoteForInclude(absolute))
	}
	fmt.Fprintf(&content, "Host *\n%s\n", lastResort)

	file, err := os.CreateTemp("", "slipway-ssh-config-")
	if err != nil {
		return "", err
	}
	_, writeErr := file.WriteString(content.String())
	// The file must be closed even if the write has failed.
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// quoteForInclude escapes a path both for ssh's parser and for the glob that Include applies to it. ssh does not report
// a pattern that matches no file.
func quoteForInclude(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\\\`, `"`, `\"`, `[`, `\[`, `*`, `\*`, `?`, `\?`).Replace(path) + `"`
}

// arguments returns the end of ssh's command line.
func (d Destination) arguments() []string {
	var arguments []string
	if d.User != "" {
		arguments = append(arguments, "-l", d.User)
	}
	if d.Port != 0 {
		arguments = append(arguments, "-p", strconv.Itoa(d.Port))
	}
	if d.ProxyJump != "" {
		arguments = append(arguments, "-J", d.ProxyJump)
	}
	return append(arguments, "--", d.Host)
}

// runSSH returns the configuration that ssh would use for the destination. It makes no connection.
func runSSH(ctx context.Context, configFile string, destination Destination) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	// What the token %C hashes depends on the version of ssh, so it is asked for the value in an option that it expands.
	arguments := append([]string{"-G", "-T", "-F", configFile, "-o", "ControlPath=%C"}, destination.arguments()...)
	command := exec.CommandContext(ctx, "ssh", arguments...)
	command.WaitDelay = time.Second

	output, err := command.Output()
	// ErrWaitDelay means that ssh has succeeded, and that something which a Match exec started still holds the pipe.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return string(output), nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("it gave no answer within %s", readTimeout)
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if ok {
		return "", errors.New(text.Line(string(exit.Stderr), 300))
	}
	return "", err
}
