package starter

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) exportCommand() *cobra.Command {
	command := groupCommand("export", "look", "Print the spec, its schema, a run's input, or the fleet for other tools")
	command.AddCommand(&cobra.Command{
		Use: "spec", Short: "Print the spec with its overlays merged and its aliases expanded", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.exportSpec() },
	}, &cobra.Command{
		Use: "schema", Short: "Print the spec's JSON Schema, for editors", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return printJSON(a.out, spec.JSONSchema()) },
	}, a.runInputCommand())
	command.AddCommand(a.fleetExportCommands()...)
	return command
}

func (a *app) exportSpec() error {
	s, err := a.loadSpec()
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.out, json.RawMessage(s.Merged.JSON()))
	}
	merged, err := s.Merged.YAML()
	if err == nil {
		_, err = a.out.Write(merged)
	}
	return err
}

func (a *app) runInputCommand() *cobra.Command {
	var flags runFlags
	var destroy bool
	command := &cobra.Command{
		Use:   "run-input [OP [TASK]]",
		Short: "Store the task files, seal the secrets, and print the input of a Run workflow: an apply, or an operation on a task",
		Example: "  slipway export run-input > run.json\n" +
			"  temporal workflow start --type Run --task-queue slipway --workflow-id nightly --input-file run.json",
		Args: cobra.MaximumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			export := func(t *target, wanted application, approve func() error) error {
				if err := approve(); err != nil {
					return err
				}
				wanted.forLater = true
				if err := t.store(ctx, wanted, &wanted.request); err != nil {
					return err
				}
				return printJSON(a.out, wanted.request)
			}
			switch {
			case destroy && len(args)+len(flags.pools) > 0:
				return usagef("--destroy takes no operation and no --pool")
			case destroy:
				return a.onCluster(ctx, func(t *target) error {
					wanted, err := t.destruction(protocol.Request{Operation: cluster.Destroy, Filter: flags.Filter, Options: flags.options})
					return export(t, wanted, func() error { return err })
				})
			case len(args) > 0:
				return a.onTask(ctx, args, flags, export)
			}
			return a.onApply(ctx, flags, func(t *target, wanted application) error { return export(t, wanted, func() error { return nil }) })
		},
	}
	a.addClusterFlag(command)
	a.addApplyFlags(command, &flags)
	addDeleteImagesFlag(command, &flags.options)
	command.Flags().Lookup("force").Usage = "as for apply, or for task delete"
	command.Flags().Lookup("detach").Hidden = true
	command.Flags().BoolVar(&destroy, "destroy", false, "for a destroy, which waits for an approval once it is started")
	return command
}
