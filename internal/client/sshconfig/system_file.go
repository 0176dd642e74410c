package sshconfig

import (
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
)

const systemDir = "/etc/ssh"

// SystemFile returns the path of the machine's ssh_config if that has any option that this package reads, and
// otherwise "". Most have none, which saves running ssh once for every host.
func SystemFile() string {
	const path = systemDir + "/ssh_config"
	if !hasRelevantOption(path, map[string]bool{}) {
		return ""
	}
	return path
}

// hasRelevantOption reports whether a file, or one that it includes, has an option that this package reads.
// visited keeps files that include each other from being read for ever.
func hasRelevantOption(path string, visited map[string]bool) bool {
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
			"hostkeyalgorithms", "casignaturealgorithms", "revokedhostkeys", "userknownhostsfile", "globalknownhostsfile",
			"hostname", "user", "port", "canonicalizehostname", "proxyjump", "proxycommand", "kexalgorithms", "ciphers",
			"identityfile", "certificatefile", "identitiesonly", "identityagent",
			"pubkeyauthentication", "preferredauthentications", "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes":
			return true
		case "include":
			for _, included := range globAll(words[1:]) {
				if hasRelevantOption(included, visited) {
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
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(systemDir, pattern)
		}
		matches, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
		paths = append(paths, matches...)
	}
	return paths
}
