package starter

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/spec"
)

// newParentCommand returns a command that only has subcommands.
func newParentCommand(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var names []string
			for _, subcommand := range command.Commands() {
				names = append(names, subcommand.Name())
			}
			return exit.Usagef("%s needs one of: %s", name, strings.Join(names, ", "))
		},
	}
	command.AddCommand(subcommands...)
	return command
}

// optionalArg returns the argument at an index, or "" if it was not given.
func optionalArg(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}

// sortedSet returns the arguments sorted and without duplicates, so that their order does not change a request.
func sortedSet(args []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(args)))
}

// completeFromSpec completes names from the spec, and not from the state, so that it starts no server.
func completeFromSpec(a *app, names func(*spec.Spec) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		loaded, err := a.connector.Specs.Load(spec.Options{})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(loaded), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeServers(a *app) cobra.CompletionFunc {
	return completeFromSpec(a, func(s *spec.Spec) []string { return s.Desired.ServerNames() })
}

func completeTasks(a *app) cobra.CompletionFunc {
	return completeFromSpec(a, func(s *spec.Spec) []string { return s.Desired.TaskNames() })
}

func completeImages(a *app) cobra.CompletionFunc {
	return completeFromSpec(a, func(s *spec.Spec) []string { return s.Images })
}

// nonNil returns a list that --json prints as [] if it is empty, and not as null.
func nonNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
