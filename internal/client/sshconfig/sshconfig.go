// Package sshconfig reads what the operator's ssh_config says about a host. Start reading at [Read].
//
// It runs ssh -G rather than parsing the files, because no other parser gets Include, Match and the order of
// precedence all right.
package sshconfig

import (
	"cmp"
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

// unsetValue is given to every host as a last resort, for the options whose default must be told from a configured
// value. ssh -G prints both in the same way.
const unsetValue = "slipway-unset"

// readTimeout ends an ssh that hangs, on an Include of a pipe or on a Match exec.
const readTimeout = 30 * time.Second

// Destination is what ssh would be given on its command line. Only Host is required.
type Destination struct {
	Host string
	User string
	Port int
	// ProxyJump replaces the host's own. It has the hosts that come before this one in another host's ProxyJump.
	ProxyJump string
	// DefaultUser logs in if neither User nor the configuration names one.
	DefaultUser string
}

// Host is what the configuration says about one host. Its zero value is a host that has no configuration.
type Host struct {
	HostName string
	Port     int
	User     string
	HostKeys HostKeys

	options options
	tokens  tokens
}

// Read returns what the files say about a destination. Earlier files win, as in ssh.
func Read(ctx context.Context, destination Destination, configFiles ...string) (Host, error) {
	opts, err := evaluate(ctx, destination, configFiles, "IdentityFile /"+unsetValue)
	if err != nil {
		return Host{}, err
	}

	// If ssh names the local user, that may be only its own default. This is asked apart, because a user that is given
	// as a last resort would win over one in a Match final.
	remoteUser := opts.first("user")
	mayBeUnset := destination.User == "" && remoteUser == localAccount().Username
	if mayBeUnset && remoteUser != destination.DefaultUser {
		withLastResort, err := evaluate(ctx, destination, configFiles, "User "+unsetValue)
		if err != nil {
			return Host{}, err
		}
		remoteUser = cmp.Or(withLastResort.first("user"), destination.DefaultUser)
	}
	return newHost(opts, destination, remoteUser), nil
}

func newHost(opts options, destination Destination, remoteUser string) Host {
	values := newTokens(opts, destination, remoteUser)
	port, _ := strconv.Atoi(opts.first("port")) // ssh always prints a number.
	return Host{
		HostName: opts.first("hostname"),
		Port:     port,
		User:     remoteUser,
		HostKeys: parseHostKeys(opts, values),
		options:  opts,
		tokens:   values,
	}
}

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
		fmt.Fprintf(&content, "Include \"%s\"\n", absolute)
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

// options is the output of ssh -G: the values of each option, by its name in lower case.
type options map[string][]string

func parseOptions(output string) options {
	parsed := options{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasSuffix(value, unsetValue) {
			parsed[name] = append(parsed[name], value)
		}
	}
	return parsed
}

// first returns an option's first value, or "" if it is unset or switched off with "none".
func (o options) first(name string) string {
	value := cmp.Or(o[name]...)
	if value == "none" {
		return ""
	}
	return value
}

// list returns the elements of an option whose value is separated by commas.
func (o options) list(name string) []string {
	return strings.FieldsFunc(o.first(name), func(r rune) bool { return r == ',' })
}
