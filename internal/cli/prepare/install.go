package prepare

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/entity"
)

// WithInstall prepares slipway node install for a server, connects to its cluster, and calls command. disk is the disk
// that the operator has agreed to erase.
func WithInstall(
	ctx context.Context, connector *target.Connector, server, disk string, command func(*target.Cluster, Request) error,
) error {
	loaded, err := connector.LoadSpecWithEnrolled(ctx, spec.Options{})
	if err != nil {
		return err
	}
	index, err := target.FindServer(&loaded.Desired, server)
	if err != nil {
		return err
	}

	return connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		state, err := entity.Server(ctx, c.Session, c.Name(), server, protocol.StatusFilter{})
		if err != nil {
			return err
		}
		var options Options
		options.Selection.Servers = []string{server}
		options.Spec.Install, err = approveInstall(loaded.Desired.Servers[index].Host, state, disk)
		if err != nil {
			return err
		}

		// Only a spec that is loaded with the approval has the task that installs.
		run := func(c *target.Cluster, request TaskRequest) error { return command(c, request.Request) }
		return WithTask(ctx, connector, string(op.Install), desired.InstallTask, options, run)
	})
}

// approveInstall decides whether slipway node install may erase a host's disk. --yes is not enough for that: the
// operator must name the disk, and the server must never have completed a task.
func approveInstall(host desired.Host, state protocol.ServerState, namedDisk string) (spec.InstallApproval, error) {
	if err := checkInstallable(host, state); err != nil {
		return spec.InstallApproval{}, err
	}

	plannedDisk := host.FleetNode.InstallPlan.Disk()
	if namedDisk == "" {
		return spec.InstallApproval{}, fmt.Errorf(
			"nothing was done: this would erase %s on %s (%s); to agree, add --disk %s",
			plannedDisk, host.Name, state.SSHAddress(), text.ShellQuote(plannedDisk))
	}
	if namedDisk != plannedDisk {
		return spec.InstallApproval{}, fmt.Errorf("nothing was done: the install plan of %s is for %s, and not %s",
			host.Name, plannedDisk, namedDisk)
	}

	return spec.InstallApproval{
		Server:  host.Name,
		Disk:    namedDisk,
		Host:    state.Host,
		HostKey: state.HostKey,
	}, nil
}

func checkInstallable(host desired.Host, state protocol.ServerState) error {
	plan := host.FleetNode.InstallPlan
	hasFlake := plan.FlakeRef != "" || host.FleetNode.DesiredSystem.FlakeRef != ""
	isCompleted := func(entry ledger.Entry) bool { return entry.State == ledger.Completed }

	switch {
	case plan.Disk() == "" || plan.DiskoConfigPath == "" || !hasFlake:
		return exit.Usagef(
			"the install_plan of %s needs a disk, a disko_config_path and a flake_ref; add those that it lacks", host.Name)
	case state.HostKey == "" || state.Removed:
		return fmt.Errorf("%s has no pinned host key yet; run slipway apply first", host.Name)
	case !state.Target().IsDirect():
		return fmt.Errorf("%s is behind a bastion or a proxy, which an installation cannot go through; "+
			"run a worker that reaches it directly", host.Name)
	case slices.ContainsFunc(state.Entries, isCompleted):
		return fmt.Errorf("%s has been installed, so nothing was erased; "+
			"to start over, run slipway node remove %[1]s, and boot it into an installer", host.Name)
	}
	return nil
}
