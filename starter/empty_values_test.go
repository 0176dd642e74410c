package starter

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func allCommands(command *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{command}
	for _, subcommand := range command.Commands() {
		commands = append(commands, allCommands(subcommand)...)
	}
	return commands
}

func wordsOf(command *cobra.Command) []string { return strings.Fields(command.CommandPath())[1:] }

// parse returns what cobra makes of a command line, and runs nothing.
func parse(args ...string) error {
	root := newRootCommand(newApp())
	root.PersistentPreRunE = nil
	for _, command := range allCommands(root) {
		command.RunE = func(*cobra.Command, []string) error { return nil }
	}
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	return root.Execute()
}

func TestNoFlagOfAnyCommandTakesAnEmptyValue(t *testing.T) {
	tried := map[string]bool{}
	for _, command := range allCommands(newRootCommand(newApp())) {
		try := func(flag *pflag.Flag) {
			if flag.Value.Type() == "bool" {
				return
			}
			tried[flag.Name] = true
			name := "--" + flag.Name
			cases := [][]string{{name, ""}, {name + "="}, {name, " \t"}}
			if flag.Value.Type() == "stringSlice" {
				cases = append(cases, [][]string{{name, "a,"}, {name, "a, ,b"}, {name, "a", name, ""}, {name, `""`}}...)
			}
			for _, flags := range cases {
				args := slices.Concat(wordsOf(command), flags)
				assert.ErrorContains(t, parse(args...), name+`" flag`, "%q", args)
			}
		}
		command.LocalFlags().VisitAll(try)
		command.InheritedFlags().VisitAll(try)
	}
	dangerous := []string{
		"server", "exclude", "pool", "cluster", "file", "state-dir", "replace", "rerun", "temporal-address",
	}
	for _, name := range dangerous {
		assert.True(t, tried[name], name)
	}
}

func TestNoCommandTakesAnEmptyArgument(t *testing.T) {
	for _, command := range allCommands(newRootCommand(newApp()))[1:] {
		for _, args := range [][]string{{""}, {" "}, {"", "a"}, {"a", ""}} {
			args = slices.Concat(wordsOf(command), args)
			if !slices.Equal(args, []string{"ssh", "a", ""}) {
				assert.Error(t, parse(args...), "%q", args)
			}
		}
	}
	assert.ErrorContains(t, parse("state", "reset", ""), "argument 1 of slipway state reset is empty")
	assert.ErrorContains(t, parse("state", "adopt", "db="), "SERVER=NAME")
}

func TestValuesThatAreNotEmptyStillPass(t *testing.T) {
	assert.NoError(t, parse("destroy", "--server", "a,b", "--server", "c", "-f", "a b.yaml"))
	assert.NoError(t, parse("state", "adopt", "db=old", "web"))
	assert.NoError(t, parse("ssh", "web", "printf", ""))
	assert.NoError(t, parse(cobra.ShellCompRequestCmd, "task", ""))
	destroy, _, err := newRootCommand(newApp()).Find([]string{"destroy"})
	require.NoError(t, err)
	assert.NotContains(t, destroy.UsageString(), "[])")
}
