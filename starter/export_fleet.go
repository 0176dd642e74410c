package starter

import (
	"cmp"
	"context"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) fleetExportCommands() []*cobra.Command {
	var bootstrapNode string
	nodeConfig := &cobra.Command{
		Use: "node-config SERVER", Short: "Print what a node needs to find its peers, as JSON", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Desired.ServerNames() }),
		RunE: func(command *cobra.Command, args []string) error {
			p, addresses, err := a.withAddresses(command.Context())
			if err != nil {
				return err
			}
			index := slices.Index(p.ServerNames(), args[0])
			if index < 0 {
				return usagef("there is no server %q%s", args[0], text.Suggest(args[0], p.ServerNames()))
			}
			config, err := exports.NodeConfigOf(p, addresses, index, bootstrapNode)
			if err != nil {
				return usageError{err}
			}
			return printJSON(a.out, config)
		},
	}
	nodeConfig.Flags().StringVar(&bootstrapNode, "bootstrap-node", "", "the `server` that the others join (default: the spec's)")
	return []*cobra.Command{nodeConfig, {
		Use: "cluster-state", Short: "Print the nodes, classes, pools, rules and services, as JSON", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			p, addresses, err := a.withAddresses(command.Context())
			if err != nil {
				return err
			}
			return printJSON(a.out, exports.ClusterStateOf(p, addresses))
		},
	}, a.loginsCommand("inventory", "Print an inventory for Ansible; save it as a .json or .yaml file", func(logins []exports.Login) error {
		return printJSON(a.out, exports.AnsibleInventoryOf(logins))
	}), a.loginsCommand("ssh-config", "Print an ssh_config with each server and its pinned host key", func(logins []exports.Login) error {
		return a.printText(func(out io.Writer) { exports.WriteSSHConfig(out, logins) })
	})}
}

// withAddresses needs no state for a spec that has all its addresses written out.
func (a *app) withAddresses(ctx context.Context) (*desired.Cluster, exports.Addresses, error) {
	s, err := a.loadFleet(ctx, runFlags{}, "")
	if err != nil {
		return nil, nil, err
	}
	addresses := exports.Addresses{}
	if !s.Desired.UsesHetzner() {
		return &s.Desired, addresses, nil
	}
	return &s.Desired, addresses, a.onSpec(ctx, s.Identity, func(t *target) error {
		states, err := t.statesOf(ctx, &s.Desired)
		for i, state := range states {
			addresses[s.Desired.Servers[i].Name] = cmp.Or(state.PrivateIP, state.PublicIP)
		}
		return err
	})
}

func (a *app) loginsCommand(name, short string, write func([]exports.Login) error) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			s, err := a.loadFleet(ctx, flags, "")
			if err != nil {
				return err
			}
			// Keys are only named, so none need be at hand.
			keyFiles := make([]string, len(s.SSHAccess))
			for i, access := range s.SSHAccess {
				if access.Host.Key.Path != "" {
					keyFiles[i], _ = filepath.Abs(access.Host.Key.Path)
				}
			}
			bundle.ResolveSSHSettings(ctx, s)
			return a.onSpec(ctx, s.Identity, func(t *target) error {
				states, err := t.statesOf(ctx, &s.Desired)
				if err != nil {
					return err
				}
				return write(t.logins(&s.Desired, states, keyFiles))
			})
		},
	}
	addIPFlag(command, &flags.ip)
	return command
}

func (t *target) logins(p *desired.Cluster, states []protocol.ServerState, keyFiles []string) (logins []exports.Login) {
	for i, state := range states {
		state.SetHost(p.Servers[i].Host, protocol.LoginKeys{})
		way := state.Target()
		if way.Address == "" {
			t.say("%s has no address yet, and is left out.", state.Host.Name)
			continue
		}
		login := exports.Login{Host: state.Host, Address: way.Address, KeyFile: keyFiles[i], HostKey: cmp.Or(append([]hostkey.Key{state.HostKey}, way.Trust.Keys...)...)}
		via := way.Via
		if via != nil {
			login.ProxyJump = via.User + "@" + net.JoinHostPort(via.Address, strconv.Itoa(via.Port))
		}
		logins = append(logins, login)
	}
	return logins
}
