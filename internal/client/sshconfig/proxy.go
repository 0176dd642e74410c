package sshconfig

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Jump returns the last host of the ProxyJump, through which this one is reached. It is nil if there is none.
func (h Host) Jump() (*Destination, error) {
	jumps, err := h.tokens.expandCommand(h.options.first("proxyjump"))
	if err != nil {
		return nil, fmt.Errorf("in ProxyJump, %w", err)
	}
	if jumps == "" {
		return nil, nil
	}

	comma := strings.LastIndex(jumps, ",")
	jump := parseDestination(jumps[comma+1:])
	jump.ProxyJump = jumps[:max(comma, 0)]
	jump.DefaultUser = localAccount().Username
	return &jump, nil
}

// parseDestination parses [ssh://][USER@]HOST[:PORT]. ssh has checked the syntax.
func parseDestination(written string) Destination {
	var destination Destination
	rest, isURL := strings.CutPrefix(written, "ssh://")
	at := strings.LastIndex(rest, "@")
	destination.User = rest[:max(at, 0)]
	rest = rest[at+1:]
	if isURL {
		name, _, _ := strings.Cut(destination.User, ";")
		destination.User, _ = url.QueryUnescape(name)
		rest = strings.TrimSuffix(rest, "/")
	}

	host, port, err := net.SplitHostPort(rest)
	if err != nil {
		host = strings.Trim(rest, "[]")
	}
	destination.Host = host
	destination.Port, _ = strconv.Atoi(port) // It is zero if there is none.
	return destination
}

// ProxyCommand returns the command that connects to the host at an address, or "".
func (h Host) ProxyCommand(address string) (string, error) {
	command := h.options.first("proxycommand")
	if command == "" {
		return "", nil
	}
	if h.options.first("proxyusefdpass") == "yes" {
		return "", errors.New("ProxyUseFdpass is on, which Slipway does not support; " +
			"use a ProxyCommand that passes the data itself")
	}

	values := maps.Clone(h.tokens)
	values["h"] = address
	command, err := values.expandCommand(command)
	if err != nil {
		return "", fmt.Errorf("in ProxyCommand, %w", err)
	}
	return command, nil
}
