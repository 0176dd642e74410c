package starter

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/export"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/spec"
)

func newExportCommand(a *app) *cobra.Command {
	printInventory := func(logins []exports.Login) error {
		return a.console.PrintJSON(exports.AnsibleInventoryOf(logins))
	}
	printSSHConfig := func(logins []exports.Login) error {
		return a.console.PrintText(func(out io.Writer) { exports.WriteSSHConfig(out, logins) })
	}

	return newParentCommand("export", "Print the spec, its schema, a run's input, or the fleet for other tools",
		newExportSpecCommand(a),
		newExportSchemaCommand(a),
		newExportRunInputCommand(a),
		newExportNodeConfigCommand(a),
		newExportClusterStateCommand(a),
		newExportLoginsCommand(a, "inventory",
			"Print an inventory for Ansible; save it as a .json or .yaml file", printInventory),
		newExportLoginsCommand(a, "ssh-config",
			"Print an ssh_config with each server and its pinned host key", printSSHConfig),
	)
}

func newExportSpecCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "spec",
		Short: "Print the spec with its overlays merged and its aliases expanded",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			loaded, err := a.connector.Specs.Load(spec.Options{})
			if err != nil {
				return err
			}
			if a.console.JSON {
				return a.console.PrintJSON(json.RawMessage(loaded.Merged.JSON()))
			}
			merged, err := loaded.Merged.YAML()
			if err != nil {
				return err
			}
			_, err = a.console.Stdout.Write(merged)
			return err
		},
	}
}

func newExportSchemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the spec's JSON Schema, for editors",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.console.PrintJSON(spec.JSONSchema()) },
	}
}

func newExportNodeConfigCommand(a *app) *cobra.Command {
	var bootstrapNode string
	command := &cobra.Command{
		Use:               "node-config SERVER",
		Short:             "Print what a node needs to find its peers, as JSON",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeServers(a),
		RunE: func(command *cobra.Command, args []string) error {
			want, addresses, err := export.Addresses(command.Context(), a.connector)
			if err != nil {
				return err
			}
			index, err := target.FindServer(want, args[0])
			if err != nil {
				return err
			}
			config, err := exports.NodeConfigOf(want, addresses, index, bootstrapNode)
			if err != nil {
				return exit.Usage(err)
			}
			return a.console.PrintJSON(config)
		},
	}
	command.Flags().StringVar(&bootstrapNode, "bootstrap-node", "",
		"the `server` that the others join (default: the spec's)")
	return command
}

func newExportClusterStateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cluster-state",
		Short: "Print the nodes, classes, pools, rules and services, as JSON",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			want, addresses, err := export.Addresses(command.Context(), a.connector)
			if err != nil {
				return err
			}
			return a.console.PrintJSON(exports.ClusterStateOf(want, addresses))
		},
	}
}

// newExportLoginsCommand returns a command that prints, in some tool's format, how to log in to each server.
func newExportLoginsCommand(a *app, name, short string, printLogins func([]exports.Login) error) *cobra.Command {
	var options spec.Options
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			logins, err := export.Logins(command.Context(), a.connector, options)
			if err != nil {
				return err
			}
			return printLogins(logins)
		},
	}
	addIPFlag(command, &options)
	return command
}
