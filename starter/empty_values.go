package starter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseEmptyValues makes an empty flag value or argument a usage error, for a command and all below it.
// An empty value is nearly always an unset shell variable, and would be taken to mean "all" or "the default".
func refuseEmptyValues(command *cobra.Command) {
	command.Flags().VisitAll(requireValue)
	command.PersistentFlags().VisitAll(requireValue)
	if command.Args != nil {
		command.Args = cobra.MatchAll(command.Args, noEmptyArguments)
	}
	for _, subcommand := range command.Commands() {
		refuseEmptyValues(subcommand)
	}
}

func requireValue(flag *pflag.Flag) {
	_, isWrapped := flag.Value.(nonEmptyValue)
	takesStrings := strings.HasPrefix(flag.Value.Type(), "string")
	if isWrapped || !takesStrings {
		return
	}
	flag.Value = nonEmptyValue{flag.Value}
	// The help hides an empty list as a default only for pflag's own types.
	if flag.DefValue == "[]" {
		flag.DefValue = ""
	}
}

// nonEmptyValue checks each use of a flag, since pflag drops an empty value from a list.
type nonEmptyValue struct{ pflag.Value }

func (v nonEmptyValue) Set(value string) error {
	if isBlank(value) {
		return errors.New("it is empty; give it a value, or leave the flag out")
	}
	if err := v.Value.Set(value); err != nil {
		return err
	}
	list, isList := v.Value.(pflag.SliceValue)
	if isList && slices.ContainsFunc(list.GetSlice(), isBlank) {
		return errors.New("one of its items is empty; give that a value, or leave out its comma")
	}
	return nil
}

func noEmptyArguments(command *cobra.Command, args []string) error {
	// What follows the server is for the host's shell.
	if command.Name() == "ssh" {
		args = args[:min(1, len(args))]
	}
	for i, arg := range args {
		if isBlank(arg) {
			return fmt.Errorf("argument %d of %s is empty; give it a value, or leave it out", i+1, command.CommandPath())
		}
		if command.Name() == "adopt" && slices.ContainsFunc(strings.SplitN(arg, "=", 2), isBlank) {
			return fmt.Errorf("one side of %q is empty; write SERVER=NAME, or only SERVER", arg)
		}
	}
	return nil
}

func isBlank(value string) bool { return strings.TrimSpace(value) == "" }
