package starter

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) exportCommand() *cobra.Command {
	command := groupCommand("export", "look", "Print the merged spec, its JSON Schema, or the input of a run")
	command.AddCommand(&cobra.Command{
		Use: "spec", Short: "Print the spec with its overlays merged and its aliases expanded", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.exportSpec() },
	}, &cobra.Command{
		Use: "schema", Short: "Print the spec's JSON Schema, for editors", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return printJSON(a.out, spec.JSONSchema()) },
	}, a.runInputCommand())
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
				if err := t.store(ctx, wanted, &wanted.request); err != nil {
					return err
				}
				return printJSON(a.out, wanted.request)
			}
			switch {
			case destroy && len(args)+len(flags.pools) > 0:
				return usagef("--destroy takes only --server and --exclude")
			case destroy:
				return a.exportDestroyInput(ctx, flags.Filter)
			case len(args) > 0:
				return a.onTask(ctx, args, flags, export)
			}
			wanted, err := a.gatherApply(ctx, flags)
			if err != nil {
				return err
			}
			return a.onSpec(ctx, wanted.Identity, func(t *target) error { return export(t, wanted, func() error { return nil }) })
		},
	}
	a.addClusterFlag(command)
	a.addRunFlags(command, &flags, "as for apply, or for task delete")
	command.Flags().Lookup("detach").Hidden = true
	command.Flags().BoolVar(&destroy, "destroy", false, "for a destroy of the cluster as it is now")
	return command
}

func (a *app) exportDestroyInput(ctx context.Context, filter cluster.Filter) error {
	return a.onCluster(ctx, func(t *target) error {
		request := protocol.Request{Cluster: t.state.Cluster, Operation: cluster.Destroy, Filter: filter, RequestedBy: whoAsks()}
		if err := t.approveDestroy(ctx, &request); err != nil {
			return err
		}
		return printJSON(a.out, request)
	})
}
