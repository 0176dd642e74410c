// Package sshconfig reads what the operator's ssh_config says about a host. Start reading at [Read].
//
// It runs ssh -G rather than parsing the files, because no other parser gets Include, Match and the order of
// precedence all right.
package sshconfig

import (
	"cmp"
	"context"
	"strconv"
	"strings"
)

// unsetValue is given to every host as a last resort, for the options whose default must be told from a configured
// value. ssh -G prints both in the same way.
const unsetValue = "slipway-unset"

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
