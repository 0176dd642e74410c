package bundle

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	maxKnownHostsBytes = 64 << 20
	// maxRevokedBytes is small, because the revocations are part of every request to connect to the host.
	maxRevokedBytes = 64 << 10
)

// hostAddress is one of a host's addresses, and what the SSH configuration says about its host keys.
type hostAddress struct {
	// address is empty for a Hetzner server, whose address the spec does not know.
	address string
	config  sshconfig.HostKeys
}

// trustLoader looks up hosts in known_hosts files and in lists of revoked keys. It reads each file once.
type trustLoader struct {
	problems *document.Problems
	// knownHosts has the content of each file by its path, and that of each list of files by their joined paths.
	knownHosts map[string]hostkey.KnownHosts
	revoked    map[string]hostkey.Trust
}

func newTrustLoader(problems *document.Problems) *trustLoader {
	return &trustLoader{
		problems:   problems,
		knownHosts: map[string]hostkey.KnownHosts{},
		revoked:    map[string]hostkey.Trust{},
	}
}

// complete sets the login's Trust. A host key in the spec wins, and after it the first address that known_hosts has a
// key for. The revocations for all addresses apply in either case, and so does StrictHostKeyChecking for any of them.
func (l *trustLoader) complete(login *desired.Login, addresses []hostAddress, access source.SSHAccess) {
	isStrict := slices.ContainsFunc(addresses, func(a hostAddress) bool { return a.config.Policy.Strict })
	for _, a := range addresses {
		policy := a.config.Policy
		policy.Strict = isStrict

		// OpenSSH looks up a HostKeyAlias without a port.
		name := a.address
		port := login.Port
		if policy.Principal != "" {
			name = policy.Principal
			port = defaultPort
		}
		if name == "" {
			continue
		}

		found := l.readKnownHosts(access.KnownHosts, a.config).Lookup(name, port, policy)
		found.AddRevocations(l.readRevoked(a.config.RevokedFile, access))
		if login.Trust.HasKeys() {
			login.Trust.AddRevocations(found)
		} else {
			found.AddRevocations(login.Trust)
			login.Trust = found
		}
	}
}

// readKnownHosts returns the entries of all files that ssh would read. A file that the spec names replaces the user's.
func (l *trustLoader) readKnownHosts(inSpec source.File, config sshconfig.HostKeys) hostkey.KnownHosts {
	userFiles := config.UserFiles()
	if inSpec.Path != "" {
		userFiles = []string{inSpec.Path}
	}
	paths := slices.Concat(userFiles, config.GlobalFiles())
	joinedPaths := strings.Join(paths, "\n")
	if entries, ok := l.knownHosts[joinedPaths]; ok {
		return entries
	}

	var entries hostkey.KnownHosts
	for _, path := range paths {
		if _, ok := l.knownHosts[path]; !ok {
			l.knownHosts[path] = l.readKnownHostsFile(path, inSpec)
		}
		entries = append(entries, l.knownHosts[path]...)
	}
	l.knownHosts[joinedPaths] = entries
	return entries
}

// readKnownHostsFile tolerates a missing file, unless it is the one that the spec names.
func (l *trustLoader) readKnownHostsFile(path string, inSpec source.File) hostkey.KnownHosts {
	content, err := source.ReadFile(path, maxKnownHostsBytes)
	switch {
	case err != nil && path == inSpec.Path:
		l.problems.Add(inSpec.At, "cannot read known_hosts: %v", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		l.problems.Add(document.Position{File: path},
			"cannot be read (%v); fix that, or name another file in ssh.known_hosts", err)
	}
	return hostkey.ParseKnownHosts(content)
}

// readRevoked reports a RevokedHostKeys file that cannot be used, because ssh would then refuse every host.
func (l *trustLoader) readRevoked(path string, access source.SSHAccess) hostkey.Trust {
	if path == "" {
		return hostkey.Trust{}
	}
	if revoked, ok := l.revoked[path]; ok {
		return revoked
	}

	revoked, err := parseRevokedFile(path)
	if err != nil {
		at := cmp.Or(access.Config.At, access.At)
		l.problems.Add(at,
			"the SSH configuration has RevokedHostKeys %s, which cannot be used: %v; fix the file, or name another",
			path, err)
	}
	l.revoked[path] = revoked
	return revoked
}

// parseRevokedFile does not decode the file as text, because a key revocation list is binary.
func parseRevokedFile(path string) (hostkey.Trust, error) {
	content, err := fileio.Read(path, maxRevokedBytes)
	if err != nil {
		return hostkey.Trust{}, err
	}
	return hostkey.ParseRevoked(content)
}
