package starter

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/runs"
)

// This file has the flags that several commands share.

func addClusterFlag(command *cobra.Command, a *app) {
	command.Flags().StringVar(&a.connector.ClusterName, "cluster", "", "the cluster's `name`, in place of a spec")
}

// addConflictFlags adds --wait and --supersede. Every command that starts a run has them.
func addConflictFlags(command *cobra.Command, a *app) {
	policy := &a.connector.OnConflict
	flags := command.Flags()
	flags.BoolVar(&policy.Wait, "wait", false, "if a run is under way, wait for it to end, and then plan")
	flags.BoolVar(&policy.Supersede, "supersede", false, "cancel a run that does other work, and kill its scripts")
}

func checkConflictFlags(policy runs.ConflictPolicy) error {
	if policy.Wait && policy.Supersede {
		return exit.Usagef("--wait lets an unfinished run end, and --supersede cancels it; give only one of them")
	}
	return nil
}

func addDetachFlag(command *cobra.Command, a *app) {
	command.Flags().BoolVar(&a.detach, "detach", false,
		"start the run and return; needs slipway server or an external Temporal")
}

// hideDetachFlag is for a command that starts no run, but accepts the whole command line of an apply.
func hideDetachFlag(command *cobra.Command) {
	command.Flags().Lookup("detach").Hidden = true
}

// addServersFlag adds a flag that takes the names of servers.
func addServersFlag(command *cobra.Command, a *app, servers *[]string, name, usage string) {
	command.Flags().StringSliceVar(servers, name, nil, usage)
	_ = command.RegisterFlagCompletionFunc(name, completeServers(a)) // It fails only for a flag that does not exist.
}

// addFilterFlags adds --server and --exclude.
func addFilterFlags(command *cobra.Command, a *app, filter *cluster.Filter) {
	addServersFlag(command, a, &filter.Servers, "server", "only the server with this `name`; can be repeated")
	addServersFlag(command, a, &filter.Exclude, "exclude", "leave out the server with this `name`; can be repeated")
}

// addSelectionFlags adds --server, --exclude and --pool.
func addSelectionFlags(command *cobra.Command, a *app, selection *target.Selection) {
	addFilterFlags(command, a, &selection.Filter)
	command.Flags().StringSliceVar(&selection.Pools, "pool", nil,
		"only the servers of the pool with this `name`; can be repeated")
}

// addTaskFlags adds the flags of a command that runs tasks. What --force means depends on the command.
func addTaskFlags(command *cobra.Command, a *app, options *prepare.Options, forceUsage string) {
	addSelectionFlags(command, a, &options.Selection)
	addIPFlag(command, &options.Spec)
	addDetachFlag(command, a)
	addDebugFlag(command, options)

	flags := command.Flags()
	flags.StringVar(&options.Spec.Profile, "profile", "", "run the profile with this `name`, where a task has it")
	flags.BoolVar(&options.Run.Force, "force", false, forceUsage)
	flags.BoolVar(&options.Run.Keep, "keep", false, "leave the work folders on the hosts, without their secrets")
}

// addApplyFlags adds the flags of an apply, whether that is run, planned or exported.
func addApplyFlags(command *cobra.Command, a *app, options *prepare.Options) {
	addTaskFlags(command, a, options, "also manage hosts that have another state's marker, or have lost their own")
	addDeleteVolumesFlag(command, &options.Plan)
	addServersFlag(command, a, &options.Plan.Replace, "replace",
		"delete the server with this `name` and create it again, keeping its volumes; can be repeated")

	flags := command.Flags()
	flags.StringSliceVar(&options.Plan.Rerun, "rerun", nil,
		"install a `task` again whose state is unknown, as TASK or SERVER/TASK; can be repeated")
	flags.BoolVar(&options.Plan.NoRefresh, "no-refresh", false,
		"trust the state, and do not log in to the hosts to compare their markers")
}

func addDebugFlag(command *cobra.Command, options *prepare.Options) {
	command.Flags().BoolVar(&options.Run.Debug, "debug", false, "trace shell scripts into their logs")
}

func addDeleteVolumesFlag(command *cobra.Command, options *changeset.Options) {
	command.Flags().BoolVar(&options.DeleteVolumes, "delete-volumes", false,
		"also delete the volumes of the servers that are deleted, now or earlier")
}

func addDeleteImagesFlag(command *cobra.Command, options *changeset.Options) {
	command.Flags().BoolVar(&options.DeleteImages, "delete-images", false, "also delete the cluster's images")
}

func addIPFlag(command *cobra.Command, options *spec.Options) {
	command.Flags().Var(ipValue{options: options}, "ip",
		"connect to this address of each server (default: ssh.ip, or public)")
}

// ipValue is the pflag.Value of --ip.
type ipValue struct{ options *spec.Options }

func (v ipValue) String() string { return target.IPFlagValue(v.options.PrivateIP) }

func (v ipValue) Type() string { return "public|private" }

func (v ipValue) Set(value string) error {
	value = strings.ToLower(value)
	if value != "public" && value != "private" {
		return errors.New("it is public or private")
	}
	v.options.PrivateIP = target.PrivateIPOption(value)
	return nil
}
