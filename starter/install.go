package starter

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *app) nodeInstallCommand() *cobra.Command {
	var disk string
	var flags runFlags
	command := &cobra.Command{
		Use: "install SERVER", Short: "Erase a disk of a server that was never installed, and put NixOS on it", Args: cobra.ExactArgs(1),
		Example: "  slipway node install web-1 --disk /dev/disk/by-id/nvme-eui.01",
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			s, err := a.loadFleet(ctx, flags, "")
			if err != nil {
				return err
			}
			flags.Servers = args
			if !slices.Contains(s.Desired.ServerNames(), args[0]) {
				return usagef("there is no server %q%s", args[0], text.Suggest(args[0], s.Desired.ServerNames()))
			}
			return a.onSpec(ctx, s.Identity, func(t *target) error {
				flags.install, err = t.approveInstallation(ctx, s.Desired.Servers[slices.Index(s.Desired.ServerNames(), args[0])].Host, disk)
				if err != nil {
					return err
				}
				return a.onTask(ctx, []string{string(op.Install), desired.InstallTask}, flags, func(t *target, wanted application, _ func() error) error {
					return t.run(ctx, wanted, flags.detach, func(*protocol.Request) error { return nil })
				})
			})
		},
	}
	command.Flags().StringVar(&disk, "disk", "", "agree to erase the disk with this `path`, which must be the install plan's")
	addDetachFlag(command, &flags.detach)
	return command
}

// approveInstallation takes no --yes: the disk must be named.
func (t *target) approveInstallation(ctx context.Context, host desired.Host, disk string) (none spec.InstallApproval, err error) {
	install := host.FleetNode.InstallPlan
	state, err := entity.Server(ctx, t.session, t.state.Cluster, host.Name, protocol.StatusFilter{})
	switch {
	case err != nil:
		return none, err
	case install.Disk() == "" || install.DiskoConfigPath == "" || install.FlakeRef+host.FleetNode.DesiredSystem.FlakeRef == "":
		return none, usagef("the install_plan of %s needs a disk, a disko_config_path and a flake_ref; add those that it lacks", host.Name)
	case state.HostKey == "" || state.Removed:
		return none, fmt.Errorf("%s has no pinned host key yet; run slipway apply first", host.Name)
	case state.Host.SSH.Bastion != nil:
		return none, fmt.Errorf("%s is behind a bastion, which an installation cannot go through; run a worker that reaches it directly", host.Name)
	case slices.ContainsFunc(state.Entries, func(e ledger.Entry) bool { return e.State == ledger.Completed }):
		return none, fmt.Errorf("%s has been installed, so nothing was erased; to start over, run slipway node remove %[1]s, and boot it into an installer", host.Name)
	case disk == "":
		return none, fmt.Errorf("nothing was done: this would erase %s on %s (%s); to agree, add --disk %s", install.Disk(), host.Name, state.SSHAddress(), text.ShellQuote(install.Disk()))
	case disk != install.Disk():
		return none, fmt.Errorf("nothing was done: the install plan of %s is for %s, and not %s", host.Name, install.Disk(), disk)
	}
	return spec.InstallApproval{Server: host.Name, Disk: disk, Host: state.Host, HostKey: state.HostKey}, nil
}
