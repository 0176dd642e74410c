package sshconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
)

const systemDir = "/etc/ssh"

// HostKeys is what the configuration says about a host's key. Its zero value is OpenSSH's default.
type HostKeys struct {
	// Policy has the HostKeyAlias as its Principal. That is also the name to look up in known_hosts.
	Policy hostkey.Policy
	// RevokedFile is that of RevokedHostKeys.
	RevokedFile string
	// These are nil unless they are configured.
	userFiles, globalFiles []string
}

// UserFiles returns the user's known_hosts files, which need not exist.
func (h HostKeys) UserFiles() []string {
	if h.userFiles != nil {
		return h.userFiles
	}
	home, _ := os.UserHomeDir()
	return []string{filepath.Join(home, ".ssh", "known_hosts"), filepath.Join(home, ".ssh", "known_hosts2")}
}

// GlobalFiles returns the machine's known_hosts files, which need not exist.
func (h HostKeys) GlobalFiles() []string {
	if h.globalFiles != nil {
		return h.globalFiles
	}
	return []string{systemDir + "/ssh_known_hosts", systemDir + "/ssh_known_hosts2"}
}

func parseHostKeys(values map[string][]string, expand func(string) string) (keys HostKeys) {
	first := func(key string) string { return firstValue(values, key) }
	list := func(key string) []string {
		return strings.FieldsFunc(first(key), func(r rune) bool { return r == ',' })
	}
	checking := first("stricthostkeychecking")
	cannotAsk := checking == "ask" && first("batchmode") == "yes"
	// Slipway does not run a KnownHostsCommand, which might know the host by another key.
	keys.Policy.Strict = checking == "true" || checking == "yes" || cannotAsk || first("knownhostscommand") != ""
	keys.Policy.Principal = first("hostkeyalias")
	minRSABits, _ := strconv.Atoi(first("requiredrsasize")) // An older ssh does not have it.
	keys.Policy.Restrict(list("hostkeyalgorithms"), list("casignaturealgorithms"), minRSABits)
	keys.RevokedFile = expand(first("revokedhostkeys"))
	keys.userFiles = splitPaths(values["userknownhostsfile"], expand)
	keys.globalFiles = splitPaths(values["globalknownhostsfile"], expand)
	return keys
}

// splitPaths undoes the way ssh prints a list of files: with spaces between them, and no quotes around one that has spaces.
func splitPaths(printed []string, expand func(string) string) []string {
	if len(printed) == 0 {
		return nil
	}
	paths := []string{}
	words := strings.Split(printed[0], " ")
	for len(words) > 0 && printed[0] != "none" {
		length := len(words)
		for ; length > 1; length-- {
			_, err := os.Stat(expand(strings.Join(words[:length], " ")))
			if err == nil {
				break
			}
		}
		paths = append(paths, expand(strings.Join(words[:length], " ")))
		words = words[length:]
	}
	return paths
}

// SystemFile returns the machine's configuration if it says anything about host keys, and otherwise "".
// Most say nothing, and that spares a run of ssh for every host.
func SystemFile() string {
	const path = systemDir + "/ssh_config"
	if !mentionsHostKeys(path, map[string]bool{}) {
		return ""
	}
	return path
}

func mentionsHostKeys(path string, seen map[string]bool) bool {
	if seen[path] {
		return false
	}
	seen[path] = true
	options := []string{
		"stricthostkeychecking", "batchmode", "knownhostscommand", "hostkeyalias", "requiredrsasize", "hostkeyalgorithms",
		"casignaturealgorithms", "revokedhostkeys", "userknownhostsfile", "globalknownhostsfile",
	}
	content, _ := fileio.ReadRegular(path, fileio.MaxConfigBytes) // Like ssh, this does without a file that it cannot read.
	for line := range strings.Lines(string(content)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == '=' || r == '"' })
		if len(words) == 0 {
			continue
		}
		option := strings.ToLower(words[0])
		if slices.Contains(options, option) {
			return true
		}
		if option != "include" {
			continue
		}
		for _, pattern := range words[1:] {
			included, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
			if slices.ContainsFunc(included, func(path string) bool { return mentionsHostKeys(path, seen) }) {
				return true
			}
		}
	}
	return false
}
