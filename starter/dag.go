package starter

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/graph"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) dagCommand() *cobra.Command {
	var chosen selection
	var format string
	show := &cobra.Command{
		Use: "show", Short: "Draw each server's tasks, with their states", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.showDAG(command.Context(), chosen) },
	}
	export := &cobra.Command{
		Use: "export", Short: "Print the graph as JSON, DOT or Mermaid", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.exportDAG(chosen, strings.ToLower(format)) },
	}
	export.Flags().StringVar(&format, "format", "json", "json, dot or mermaid")
	a.addSelectionFlags(show, &chosen)
	a.addSelectionFlags(export, &chosen)
	validate := a.validateCommand()
	validate.GroupID, validate.Short = "", "Check that every dependency exists and that there is no cycle, along with the rest of the spec"
	command := groupCommand("dag", "look", "Show, check and export the graph of tasks")
	command.AddCommand(show, validate, export)
	return command
}

func (a *app) loadSelected(chosen selection) (*spec.Spec, dag.Set, error) {
	s, err := a.loadSpec()
	if err != nil {
		return nil, nil, err
	}
	_, selected, err := chosen.resolve(&s.Desired)
	return s, selected, err
}

func (a *app) showDAG(ctx context.Context, chosen selection) error {
	s, selected, err := a.loadSelected(chosen)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, s.Identity, func(t *target) error {
		ledgers, err := t.ledgersOf(ctx, &s.Desired)
		if err != nil {
			return err
		}
		return a.print(graph.New(&s.Desired, selected, ledgers))
	})
}

func (a *app) exportDAG(chosen selection, format string) error {
	s, selected, err := a.loadSelected(chosen)
	if err != nil {
		return err
	}
	g := graph.New(&s.Desired, selected, nil)
	switch format {
	case "json":
		return printJSON(a.out, g)
	case "dot":
		return a.printText(g.WriteDOT)
	case "mermaid":
		return a.printText(g.WriteMermaid)
	}
	return usagef("there is no format %q%s", format, text.Suggest(format, []string{"json", "dot", "mermaid"}))
}
