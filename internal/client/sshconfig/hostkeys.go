package sshconfig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
)

const systemDir = "/etc/ssh"

// HostKeys is what the configuration says about a host's key. Its zero value stands for OpenSSH's defaults.
type HostKeys struct {
	// Policy has the HostKeyAlias as its Principal. That is also the name to look up in known_hosts.
	Policy hostkey.Policy
	// RevokedFile is the value of RevokedHostKeys.
	RevokedFile string

	// userFiles and globalFiles are nil unless they are configured.
	userFiles   []string
	globalFiles []string
}

// UserFiles returns the user's known_hosts files, which need not exist.
func (h HostKeys) UserFiles() []string {
	if h.userFiles != nil {
		return h.userFiles
	}
	home, _ := os.UserHomeDir() // Without a home folder, the files are simply not found.
	return []string{filepath.Join(home, ".ssh", "known_hosts"), filepath.Join(home, ".ssh", "known_hosts2")}
}

// GlobalFiles returns the machine's known_hosts files, which need not exist.
func (h HostKeys) GlobalFiles() []string {
	if h.globalFiles != nil {
		return h.globalFiles
	}
	return []string{systemDir + "/ssh_known_hosts", systemDir + "/ssh_known_hosts2"}
}

func parseHostKeys(opts options, paths pathExpander) HostKeys {
	policy := hostkey.Policy{Strict: refusesUnknownKeys(opts), Principal: opts.first("hostkeyalias")}
	minRSABits, _ := strconv.Atoi(opts.first("requiredrsasize")) // An older ssh does not have this option.
	policy.Restrict(opts.list("hostkeyalgorithms"), opts.list("casignaturealgorithms"), minRSABits)

	return HostKeys{
		Policy:      policy,
		RevokedFile: paths.expand(opts.first("revokedhostkeys")),
		userFiles:   paths.splitList(opts["userknownhostsfile"]),
		globalFiles: paths.splitList(opts["globalknownhostsfile"]),
	}
}

func refusesUnknownKeys(opts options) bool {
	// Slipway does not run a KnownHostsCommand, which might know the host by another key.
	if opts.first("knownhostscommand") != "" {
		return true
	}
	switch opts.first("stricthostkeychecking") {
	case "true", "yes":
		return true
	case "ask":
		// In batch mode ssh cannot ask, and so refuses.
		return opts.first("batchmode") == "yes"
	default:
		return false
	}
}

// SystemFile returns the path of the machine's ssh_config if that says anything about host keys, and otherwise "".
// Most say nothing, which saves running ssh once for every host.
func SystemFile() string {
	const path = systemDir + "/ssh_config"
	if !mentionsHostKeys(path, map[string]bool{}) {
		return ""
	}
	return path
}

// mentionsHostKeys reports whether a file, or one that it includes, has an option that parseHostKeys reads.
// visited keeps files that include each other from being read for ever.
func mentionsHostKeys(path string, visited map[string]bool) bool {
	if visited[path] {
		return false
	}
	visited[path] = true

	content, _ := fileio.ReadRegular(path, fileio.MaxConfigBytes) // Like ssh, this ignores a file that it cannot read.
	for line := range strings.Lines(string(content)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == '=' || r == '"' })
		if len(words) == 0 {
			continue
		}

		switch strings.ToLower(words[0]) {
		case "stricthostkeychecking", "batchmode", "knownhostscommand", "hostkeyalias", "requiredrsasize",
			"hostkeyalgorithms", "casignaturealgorithms", "revokedhostkeys", "userknownhostsfile", "globalknownhostsfile":
			return true
		case "include":
			for _, included := range globAll(words[1:]) {
				if mentionsHostKeys(included, visited) {
					return true
				}
			}
		}
	}
	return false
}

func globAll(patterns []string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
		paths = append(paths, matches...)
	}
	return paths
}
