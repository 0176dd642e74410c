package starter

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
)

const defaultSpec = "cluster.yaml"

// specFiles returns the files that -f names, or the default.
func (a *app) specFiles() ([]string, error) {
	if len(a.files) > 0 {
		return a.files, nil
	}
	if _, err := os.Stat(defaultSpec); os.IsNotExist(err) {
		return nil, usagef("there is no %s here; name a spec with -f, or write one with slipway init", defaultSpec)
	}
	return []string{defaultSpec}, nil
}

func (a *app) loadSpec() (*spec.Spec, error) {
	files, err := a.specFiles()
	if err != nil {
		return nil, err
	}
	return spec.Load(files...)
}

func (a *app) addClusterFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.cluster, "cluster", "", "the cluster's `name`, in place of a spec")
}

func (a *app) addServerFlag(command *cobra.Command, target *[]string, name, usage string) {
	command.Flags().StringSliceVar(target, name, nil, usage)
	// Fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(name, a.complete(func(s *spec.Spec) []string { return s.Plan.ServerNames() }))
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
