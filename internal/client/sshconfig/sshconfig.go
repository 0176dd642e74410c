// Package sshconfig reads what ~/.ssh/config says of a host. It asks OpenSSH's own client,
// since no other parser gets Include, Match and the order of precedence all right.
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

// unset is what the fallback file gives every host, to tell a configured value from OpenSSH's default.
const unset = "slipway-unset"

// readTimeout is for an Include of a pipe, or a Match exec that hangs.
const readTimeout = 30 * time.Second

// Host is what the configuration says. Whatever it leaves open is zero.
type Host struct {
	HostName, User string
	Port           int
	// The first of each that exists.
	IdentityFile, CertificateFile string
	IdentitiesOnly                bool
	HostKeys                      HostKeys
	// ProxyJump is the bastion, as [user@]host[:port].
	ProxyJump string
	// HasProxyCommand is true for a ProxyCommand.
	HasProxyCommand bool
}

// Read asks about a destination, which may be [user@]host[:port] if it comes from Jump. Earlier files win, as in ssh.
func Read(ctx context.Context, destination string, configFiles ...string) (Host, error) {
	var content strings.Builder
	for _, path := range configFiles {
		// A pipe could be read for only one host, and a device might never end.
		if _, err := fileio.ReadRegular(path, fileio.MaxConfigBytes); err != nil {
			return Host{}, fmt.Errorf("cannot read the SSH configuration: %w", err)
		}
		absolute, _ := filepath.Abs(path)
		fmt.Fprintf(&content, "Include \"%s\"\n", absolute)
	}
	fmt.Fprintf(&content, "Host *\nUser %s\nIdentityFile /%[1]s\n", unset)
	fmt.Fprintf(&content, "UserKnownHostsFile /%s\nGlobalKnownHostsFile /%[1]s\n", unset)
	fallback, err := os.CreateTemp("", "slipway-ssh-config-")
	if err != nil {
		return Host{}, err
	}
	defer os.Remove(fallback.Name())
	_, err = fallback.WriteString(content.String())
	if err := errors.Join(err, fallback.Close()); err != nil {
		return Host{}, err
	}
	if _, err := netip.ParseAddr(destination); err != nil && strings.ContainsAny(destination, "@:") {
		destination = "ssh://" + strings.TrimPrefix(destination, "ssh://")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "ssh", "-G", "-F", fallback.Name(), "--", destination)
	command.WaitDelay = time.Second
	output, err := command.Output()
	if errors.Is(err, exec.ErrWaitDelay) {
		// What a Match exec has left running holds the pipe. The answer is whole.
		err = nil
	} else if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it gave no answer within %s", readTimeout)
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(text.Line(string(exit.Stderr), 300))
	}
	if err != nil {
		return Host{}, fmt.Errorf("ssh cannot read %s (%w); mend that, or set ssh.config to /dev/null", text.List(configFiles), err)
	}
	return parse(string(output), destination), nil
}

func parse(output, alias string) (host Host) {
	values := map[string][]string{}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasSuffix(value, unset) {
			values[key] = append(values[key], value)
		}
	}
	first := func(key string) string { return firstValue(values, key) }
	host = Host{HostName: first("hostname"), User: first("user"), ProxyJump: first("proxyjump"), HasProxyCommand: first("proxycommand") != ""}
	host.IdentitiesOnly = first("identitiesonly") == "yes"
	host.Port, _ = strconv.Atoi(first("port"))
	home, _ := os.UserHomeDir()
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", host.HostName, "%n", alias, "%r", cmp.Or(host.User, "root"), "%p", first("port"))
	expand := func(path string) string {
		rest, inHome := strings.CutPrefix(path, "~/")
		if inHome {
			path = "%d/" + rest
		}
		return tokens.Replace(path)
	}
	existing := func(paths []string) (found []string) {
		for _, path := range paths {
			_, err := os.Stat(expand(path))
			if err == nil && path != "none" {
				found = append(found, expand(path))
			}
		}
		return found
	}
	host.IdentityFile, host.CertificateFile = cmp.Or(existing(values["identityfile"])...), cmp.Or(existing(values["certificatefile"])...)
	host.HostKeys = parseHostKeys(values, expand)
	return host
}

// firstValue returns "" for an option that is switched off.
func firstValue(values map[string][]string, key string) string {
	value := cmp.Or(values[key]...)
	if value != "none" {
		return value
	}
	return ""
}
