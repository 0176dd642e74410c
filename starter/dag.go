package starter

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/graph"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec"
)

func newDAGCommand(a *app) *cobra.Command {
	validate := newValidateCommand(a)
	validate.Short = "Check that every dependency exists and that there is no cycle, along with the rest of the spec"
	return newParentCommand("dag", "Show, check and export the graph of tasks",
		newDAGShowCommand(a), validate, newDAGExportCommand(a))
}

func newDAGShowCommand(a *app) *cobra.Command {
	var selection target.Selection
	command := &cobra.Command{
		Use:   "show",
		Short: "Draw each server's tasks, with their states",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			loaded, selected, err := loadSelected(a, selection)
			if err != nil {
				return err
			}
			ctx := command.Context()
			return a.connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
				ledgers, err := c.LedgersOf(ctx, &loaded.Desired)
				if err != nil {
					return err
				}
				return a.console.Print(graph.New(&loaded.Desired, selected, ledgers))
			})
		},
	}
	addSelectionFlags(command, a, &selection)
	return command
}

func newDAGExportCommand(a *app) *cobra.Command {
	var selection target.Selection
	var format string
	command := &cobra.Command{
		Use:   "export",
		Short: "Print the graph as JSON, DOT or Mermaid",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			loaded, selected, err := loadSelected(a, selection)
			if err != nil {
				return err
			}
			tasks := graph.New(&loaded.Desired, selected, nil)

			format = strings.ToLower(format)
			switch format {
			case "json":
				return a.console.PrintJSON(tasks)
			case "dot":
				return a.console.PrintText(tasks.WriteDOT)
			case "mermaid":
				return a.console.PrintText(tasks.WriteMermaid)
			}
			return exit.Usagef("there is no format %q%s", format, text.Suggest(format, []string{"json", "dot", "mermaid"}))
		},
	}
	addSelectionFlags(command, a, &selection)
	command.Flags().StringVar(&format, "format", "json", "json, dot or mermaid")
	return command
}

// loadSelected returns the spec, and the indexes of its selected servers.
func loadSelected(a *app, selection target.Selection) (*spec.Spec, dag.Set, error) {
	loaded, err := a.connector.Specs.Load(spec.Options{})
	if err != nil {
		return nil, nil, err
	}
	selected, err := selection.Resolve(&loaded.Desired)
	return loaded, selected.Indexes, err
}
