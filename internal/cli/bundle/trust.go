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
	"github.com/slipway/slipway/internal/spec"
)

const (
	maxKnownHostsBytes = 64 << 20
	// maxRevokedBytes is small, since the revocations go along with every order to connect to the host.
	maxRevokedBytes = 64 << 10
)

// hostName is one of a host's addresses, and what the SSH configuration says of it. A Hetzner server's is empty.
type hostName struct {
	address string
	config  sshconfig.HostKeys
}

// completeTrust trusts a key that the spec gives, or else what known_hosts says of the first of the names that it knows.
// A revocation holds in either case.
func (g *gatherer) completeTrust(login *desired.Login, names []hostName, access spec.Access) {
	strict := slices.ContainsFunc(names, func(name hostName) bool { return name.config.Policy.Strict })
	for _, name := range names {
		policy := name.config.Policy
		policy.Strict = strict
		host, port := name.address, login.Port
		if policy.Principal != "" {
			host, port = policy.Principal, 22
		}
		if host == "" {
			continue
		}
		found := g.known(access.KnownHosts, name.config).Lookup(host, port, policy)
		found.AddRevocations(g.revokedKeys(name.config.RevokedFile, access))
		if login.Trust.HasKeys() {
			login.Trust.AddRevocations(found)
		} else {
			found.AddRevocations(login.Trust)
			login.Trust = found
		}
	}
}

// known returns the lines of the files that ssh would read. A file that the spec names replaces the user's.
func (g *gatherer) known(named spec.File, config sshconfig.HostKeys) (known hostkey.KnownHosts) {
	paths := config.UserFiles()
	if named.Path != "" {
		paths = []string{named.Path}
	}
	paths = slices.Concat(paths, config.GlobalFiles())
	key := strings.Join(paths, "\n")
	if known, read := g.knownHosts[key]; read {
		return known
	}
	for _, path := range paths {
		if _, read := g.knownHosts[path]; !read {
			g.knownHosts[path] = g.readKnownHosts(path, named)
		}
		known = append(known, g.knownHosts[path]...)
	}
	g.knownHosts[key] = known
	return known
}

func (g *gatherer) readKnownHosts(path string, named spec.File) hostkey.KnownHosts {
	content, err := fileio.Read(path, maxKnownHostsBytes)
	switch {
	case err != nil && path == named.Path:
		g.problems.Add(named.At, "cannot read known_hosts: %v", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		g.problems.Add(document.Position{File: path}, "cannot be read (%v); mend that, or name another file in ssh.known_hosts", err)
	}
	return hostkey.ParseKnownHosts(document.ToUTF8(content))
}

// revokedKeys reports a file that it cannot read, since ssh then refuses every host.
func (g *gatherer) revokedKeys(path string, access spec.Access) hostkey.Trust {
	if revoked, read := g.revoked[path]; read || path == "" {
		return revoked
	}
	content, err := fileio.Read(path, maxRevokedBytes)
	if err == nil {
		g.revoked[path], err = hostkey.ParseRevoked(content)
	}
	if err != nil {
		g.revoked[path] = hostkey.Trust{}
		g.problems.Add(cmp.Or(access.Config.At, access.At),
			"the SSH configuration has RevokedHostKeys %s, which cannot be used: %v; mend the file, or name another", path, err)
	}
	return g.revoked[path]
}
