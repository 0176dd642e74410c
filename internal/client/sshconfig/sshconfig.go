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
	"net/netip"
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

// Host is what the configuration says about one host.
type Host struct {
	// HostName and Port have OpenSSH's defaults if they are not configured. The other fields are zero then.
	HostName string
	Port     int
	User     string
	// IdentityFile and CertificateFile are the first of the configured files that exist.
	IdentityFile    string
	CertificateFile string
	IdentitiesOnly  bool
	HostKeys        HostKeys
	// ProxyJump is the bastion, as [user@]host[:port].
	ProxyJump       string
	HasProxyCommand bool
}

// Read returns what the files say about a destination. Earlier files win, as in ssh.
// The destination is a host, or the [user@]host[:port] of a ProxyJump.
func Read(ctx context.Context, destination string, configFiles ...string) (Host, error) {
	combined, err := writeCombinedConfig(configFiles)
	if err != nil {
		return Host{}, err
	}
	defer os.Remove(combined)

	destination = asSSHArgument(destination)
	output, err := runSSH(ctx, combined, destination)
	if err != nil {
		return Host{}, fmt.Errorf("ssh cannot read %s (%w); fix that, or set ssh.config to /dev/null",
			text.List(configFiles), err)
	}
	return parse(output, destination), nil
}

// writeCombinedConfig writes a temporary file that includes the given ones, and returns its path.
func writeCombinedConfig(configFiles []string) (string, error) {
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
	fmt.Fprintf(&content, "Host *\nUser %s\n", unsetValue)
	for _, option := range []string{"IdentityFile", "UserKnownHostsFile", "GlobalKnownHostsFile"} {
		fmt.Fprintf(&content, "%s /%s\n", option, unsetValue)
	}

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

// asSSHArgument turns a destination with a user or a port into a URL, the only form in which ssh takes a port.
func asSSHArgument(destination string) string {
	_, err := netip.ParseAddr(destination)
	isIPAddress := err == nil
	if isIPAddress || !strings.ContainsAny(destination, "@:") {
		return destination
	}
	return "ssh://" + strings.TrimPrefix(destination, "ssh://")
}

// runSSH returns the configuration that ssh would use for the destination. It makes no connection.
func runSSH(ctx context.Context, configFile, destination string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "ssh", "-G", "-F", configFile, "--", destination)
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

func parse(output, alias string) Host {
	opts := parseOptions(output)
	paths := newPathExpander(opts, alias)
	port, _ := strconv.Atoi(opts.first("port")) // ssh always prints a number.
	return Host{
		HostName:        opts.first("hostname"),
		Port:            port,
		User:            opts.first("user"),
		IdentityFile:    paths.firstExisting(opts["identityfile"]),
		CertificateFile: paths.firstExisting(opts["certificatefile"]),
		IdentitiesOnly:  opts.first("identitiesonly") == "yes",
		HostKeys:        parseHostKeys(opts, paths),
		ProxyJump:       opts.first("proxyjump"),
		HasProxyCommand: opts.first("proxycommand") != "",
	}
}
