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

	"github.com/slipway/slipway/internal/text"
)

// unset is what the fallback file gives every host, to tell a configured value from OpenSSH's default.
const unset = "slipway-unset"

// Host is what the configuration says. Whatever it leaves open is zero.
type Host struct {
	HostName, User string
	Port           int
	// The first of each that exists.
	IdentityFile, CertificateFile string
	KnownHosts                    []string
	IdentitiesOnly                bool
	// KeyAlias is the name to look up in known_hosts.
	KeyAlias string
	// Jump is the bastion, as [user@]host[:port].
	Jump string
	// Proxied is true for a ProxyCommand.
	Proxied bool
}

// Read asks about a destination, which may be [user@]host[:port] if it comes from Jump.
func Read(ctx context.Context, configFile, destination string) (Host, error) {
	fallback, err := os.CreateTemp("", "slipway-ssh-config-")
	if err != nil {
		return Host{}, err
	}
	defer os.Remove(fallback.Name())
	absolute, _ := filepath.Abs(configFile)
	_, err = fmt.Fprintf(fallback, "Include \"%s\"\nHost *\nUser %s\nIdentityFile /%[2]s\nUserKnownHostsFile /%[2]s\n", absolute, unset)
	if err := errors.Join(err, fallback.Close()); err != nil {
		return Host{}, err
	}
	if _, err := netip.ParseAddr(destination); err != nil && strings.ContainsAny(destination, "@:") {
		destination = "ssh://" + strings.TrimPrefix(destination, "ssh://")
	}
	output, err := exec.CommandContext(ctx, "ssh", "-G", "-F", fallback.Name(), "--", destination).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(text.Line(string(exit.Stderr), 300))
	}
	if err != nil {
		return Host{}, fmt.Errorf("ssh cannot read %s (%w); mend that, or set ssh.config to /dev/null", configFile, err)
	}
	return parse(string(output), destination), nil
}

func parse(output, alias string) (host Host) {
	values := map[string][]string{}
	for line := range strings.Lines(output) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.HasSuffix(value, unset) && value != "none" {
			values[key] = append(values[key], value)
		}
	}
	first := func(key string) string { return cmp.Or(values[key]...) }
	host = Host{HostName: first("hostname"), User: first("user"), KeyAlias: first("hostkeyalias"), Jump: first("proxyjump"), Proxied: first("proxycommand") != ""}
	host.IdentitiesOnly = first("identitiesonly") == "yes"
	host.Port, _ = strconv.Atoi(first("port"))
	home, _ := os.UserHomeDir()
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", host.HostName, "%n", alias, "%r", cmp.Or(host.User, "root"), "%p", first("port"))
	existing := func(paths []string) (found []string) {
		for _, path := range paths {
			if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
				path = "%d/" + rest
			}
			if _, err := os.Stat(tokens.Replace(path)); err == nil {
				found = append(found, tokens.Replace(path))
			}
		}
		return found
	}
	host.IdentityFile, host.CertificateFile = cmp.Or(existing(values["identityfile"])...), cmp.Or(existing(values["certificatefile"])...)
	host.KnownHosts = existing(append(strings.Fields(first("userknownhostsfile")), values["userknownhostsfile"]...))
	return host
}
