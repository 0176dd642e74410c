package starter

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

const defaultSpec = "cluster.yaml"

// specFiles returns the files that -f names, or the default.
func (a *app) specFiles() ([]string, error) {
	if len(a.files) > 0 {
		return a.files, nil
	}
	_, err := os.Stat(defaultSpec)
	if os.IsNotExist(err) {
		return nil, usagef("there is no %s here; name a spec with -f, or write one with slipway init", defaultSpec)
	}
	return []string{defaultSpec}, nil
}

func (a *app) loadSpec() (*spec.Spec, error) { return a.loadSpecWith(runFlags{}, "") }

// loadSpecWith applies the flags that change how a spec is read. task is the one that the command names, if any.
func (a *app) loadSpecWith(flags runFlags, task string) (*spec.Spec, error) {
	files, err := a.specFiles()
	if err != nil {
		return nil, err
	}
	options := spec.Options{Profile: flags.profile, Task: task, AddTo: flags.addTo, KeepDeleteOrder: flags.asWritten, Image: flags.image, Install: flags.install}
	if flags.ip != "" {
		options.PrivateIP = new(flags.ip == "private")
	}
	s, err := spec.Load(options, files...)
	if err == nil && flags.profile != "" && task == "" && !slices.ContainsFunc(s.Desired.Tasks, func(t desired.Task) bool { return t.Profile == flags.profile }) {
		return nil, usagef("no task has a profile %q", flags.profile)
	}
	return s, err
}

// runFlags are those of the commands that run tasks.
type runFlags struct {
	selection
	protocol.Flags
	profile string
	ip      addressKind
	detach  bool
	options changeset.Options
	// These are not flags, but set by slipway task, image and node.
	install   spec.InstallApproval
	image     string
	addTo     []string
	asWritten bool
}

func (a *app) addRunFlags(command *cobra.Command, flags *runFlags, force string) {
	a.addSelectionFlags(command, &flags.selection)
	addIPFlag(command, &flags.ip)
	addDetachFlag(command, &flags.detach)
	command.Flags().StringVar(&flags.profile, "profile", "", "run the profile with this `name`, where a task has it")
	command.Flags().BoolVar(&flags.Force, "force", false, force)
	command.Flags().BoolVar(&flags.Keep, "keep", false, "leave the work folders on the hosts, without their secrets")
	command.Flags().BoolVar(&flags.Debug, "debug", false, "trace shell scripts into their logs")
}

// addApplyFlags adds what an apply takes, whether it is run, planned or exported.
func (a *app) addApplyFlags(command *cobra.Command, flags *runFlags) {
	a.addRunFlags(command, flags, "take over hosts that carry another state's marker, or have lost their own")
	a.addServerFlag(command, &flags.options.Replace, "replace", "delete the server with this `name` and make it again, keeping its volumes; can be repeated")
	command.Flags().StringSliceVar(&flags.options.Rerun, "rerun", nil, "install an unknown `task` again, as TASK or SERVER/TASK; can be repeated")
	command.Flags().BoolVar(&flags.options.NoRefresh, "no-refresh", false, "trust the state, and log in to no host to compare its markers")
	addDeleteVolumesFlag(command, &flags.options)
}

func addDeleteVolumesFlag(command *cobra.Command, options *changeset.Options) {
	command.Flags().BoolVar(&options.DeleteVolumes, "delete-volumes", false, "also delete the volumes of servers that are gone or going")
}

func addDetachFlag(command *cobra.Command, detach *bool) {
	command.Flags().BoolVar(detach, "detach", false, "start the run and return; needs slipway server or an external Temporal")
}

// addressKind is the value of --ip.
type addressKind string

func addIPFlag(command *cobra.Command, kind *addressKind) {
	command.Flags().Var(kind, "ip", "connect to this address of each server (default: ssh.ip, or public)")
}

func (k *addressKind) String() string { return string(*k) }
func (k *addressKind) Type() string   { return "public|private" }

func (k *addressKind) Set(value string) error {
	*k = addressKind(strings.ToLower(value))
	if *k != "public" && *k != "private" {
		return errors.New("it is public or private")
	}
	return nil
}

// groupCommand is a command that only has subcommands.
func groupCommand(name, group, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, GroupID: group, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var names []string
			for _, sub := range command.Commands() {
				names = append(names, sub.Name())
			}
			return usagef("%s needs one of: %s", name, strings.Join(names, ", "))
		},
	}
}

func (a *app) addClusterFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.cluster, "cluster", "", "the cluster's `name`, in place of a spec")
}

func (a *app) addServerFlag(command *cobra.Command, target *[]string, name, usage string) {
	command.Flags().StringSliceVar(target, name, nil, usage)
	// Fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(name, a.complete(func(s *spec.Spec) []string { return s.Desired.ServerNames() }))
}

func (a *app) addFilterFlags(command *cobra.Command, filter *cluster.Filter) {
	a.addServerFlag(command, &filter.Servers, "server", "only the server with this `name`; can be repeated")
	a.addServerFlag(command, &filter.Exclude, "exclude", "leave out the server with this `name`; can be repeated")
}

// complete offers names from the spec, which needs no server to be started.
func (a *app) complete(names func(*spec.Spec) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		s, err := a.loadSpec()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(s), cobra.ShellCompDirectiveNoFileComp
	}
}
