package sshconfig

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/slipway/slipway/internal/base/hostkey"
)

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

func parseHostKeys(opts options, paths tokens) HostKeys {
	policy := hostkey.Policy{Strict: refusesUnknownKeys(opts), Principal: opts.first("hostkeyalias")}
	minRSABits, _ := strconv.Atoi(opts.first("requiredrsasize")) // An older ssh does not have this option.
	policy.Restrict(opts.list("hostkeyalgorithms"), opts.list("casignaturealgorithms"), minRSABits)

	// ssh takes the home folder of its default files from the user database, whereas Slipway goes by HOME.
	userFiles := opts["userknownhostsfile"]
	defaultFile := filepath.Join(localAccount().HomeDir, ".ssh", "known_hosts")
	if opts.first("userknownhostsfile") == defaultFile+" "+defaultFile+"2" {
		userFiles = nil
	}

	return HostKeys{
		Policy:      policy,
		RevokedFile: paths.expandIfPossible(opts.first("revokedhostkeys")),
		userFiles:   paths.splitList(userFiles),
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
