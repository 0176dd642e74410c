// Package export collects from the spec and the state what other tools need to know of a cluster. Package exports, in
// the model, has the formats.
//
// fleet.go finds the servers' addresses and logins for slipway export, and kubeconfig.go is slipway kubeconfig.
package export

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

// Addresses returns the desired state, and the addresses that Hetzner has given its servers. It does not read the
// cluster's state for a spec without Hetzner, which has all its addresses written out.
func Addresses(ctx context.Context, connector *target.Connector) (*desired.Cluster, exports.Addresses, error) {
	loaded, err := connector.LoadSpecWithEnrolled(ctx, spec.Options{})
	if err != nil {
		return nil, nil, err
	}
	want := &loaded.Desired
	addresses := exports.Addresses{}
	if !want.UsesHetzner() {
		return want, addresses, nil
	}

	err = connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		servers, err := c.ServersOf(ctx, want)
		if err != nil {
			return err
		}
		for i, server := range servers {
			addresses[want.Servers[i].Name] = cmp.Or(server.PrivateIP, server.PublicIP)
		}
		return nil
	})
	return want, addresses, err
}

// Logins returns how to log in to each server of the spec that has an address. It only names key files, and reads none.
func Logins(ctx context.Context, connector *target.Connector, options spec.Options) ([]exports.Login, error) {
	loaded, err := connector.LoadSpecWithEnrolled(ctx, options)
	if err != nil {
		return nil, err
	}
	// Only the key files that the spec itself names are exported, so they are noted before ssh_config adds its own.
	keyFiles := absoluteKeyFiles(loaded)
	proxyCommands := bundle.ResolveSSHSettings(ctx, loaded)

	var logins []exports.Login
	err = connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		servers, err := c.ServersOf(ctx, &loaded.Desired)
		if err != nil {
			return err
		}
		for i, server := range servers {
			server.SetHost(loaded.Desired.Servers[i].Host, protocol.LoginKeys{})
			login := newLogin(server, keyFiles[i])
			login.ProxyCommand = proxyCommands[i]
			if login.Address == "" {
				c.Console.Say("%s has no address yet, and is left out.", server.Host.Name)
				continue
			}
			logins = append(logins, login)
		}
		return nil
	})
	return logins, err
}

// absoluteKeyFiles returns the path of each server's key file, or "" for a server that has none.
func absoluteKeyFiles(loaded *spec.Spec) []string {
	paths := make([]string, len(loaded.SSHAccess))
	for i, access := range loaded.SSHAccess {
		if access.Host.Key.Path != "" {
			paths[i], _ = filepath.Abs(access.Host.Key.Path) // It fails only without a working directory.
		}
	}
	return paths
}

func newLogin(server protocol.ServerState, keyFile string) exports.Login {
	destination := server.Target()
	login := exports.Login{Host: server.Host, Address: destination.Address, KeyFile: keyFile, HostKey: server.HostKey}

	// Until a host key is pinned, the first one that the spec trusts is used.
	if login.HostKey == "" {
		login.HostKey = cmp.Or(destination.Trust.Keys...)
	}

	var jumps []string
	configured := server.Host.SSH.Bastion
	for _, bastion := range destination.Bastions() {
		// ssh finds a bastion's own ProxyCommand only under the name that has it.
		address := net.JoinHostPort(cmp.Or(configured.ProxyAlias, bastion.Address), strconv.Itoa(bastion.Port))
		jumps = slices.Insert(jumps, 0, bastion.User+"@"+address)
		configured = configured.Via
	}
	login.ProxyJump = strings.Join(jumps, ",")
	return login
}
