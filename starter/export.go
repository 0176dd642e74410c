package starter

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *app) exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "export", GroupID: "look", Short: "Print the merged spec, or the input of a run", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say what to export: spec or run-input") },
	}
	command.AddCommand(&cobra.Command{
		Use: "spec", Short: "Print the spec with its overlays merged and its aliases expanded", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.exportSpec() },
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
	var flags applyFlags
	var destroy bool
	command := &cobra.Command{
		Use:   "run-input",
		Short: "Store the task files, seal the secrets, and print the input of a Run workflow",
		Example: "  slipway export run-input > run.json\n" +
			"  temporal workflow start --type Run --task-queue slipway --workflow-id nightly --input-file run.json",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if destroy {
				return a.exportDestroyInput(command.Context(), flags.filter)
			}
			return a.exportApplyInput(command.Context(), flags)
		},
	}
	a.addClusterFlag(command)
	a.addFilterFlags(command, &flags.filter)
	command.Flags().BoolVar(&destroy, "destroy", false, "for a destroy of the cluster as it is now, and not an apply")
	return command
}

func (a *app) exportApplyInput(ctx context.Context, flags applyFlags) error {
	wanted, err := a.gather(flags)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, wanted.Identity, func(t *target) error {
		if err := t.store(ctx, wanted, &wanted.request); err != nil {
			return err
		}
		return printJSON(a.out, wanted.request)
	})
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
