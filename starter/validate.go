package starter

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec"
)

func newValidateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check the spec and its task folders, with no keys and no connection",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			loaded, err := a.connector.Specs.Load(spec.Options{})
			if err != nil {
				return err
			}
			for _, warning := range loaded.Warnings {
				a.console.Say("Warning: %s. A plan refuses this unless the cluster has it already.", warning)
			}
			if err := a.console.Print(newSpecSummary(loaded)); err != nil {
				return err
			}
			a.console.Hint(a.connector.Specs.ApplyHint())
			return nil
		},
	}
}

// specSummary is the result of slipway validate.
type specSummary struct {
	Cluster string `json:"cluster"`
	Servers int    `json:"servers"`
	Tasks   int    `json:"tasks"`
	// Steps counts each task once for every server that runs it.
	Steps int `json:"steps"`
}

func newSpecSummary(loaded *spec.Spec) specSummary {
	summary := specSummary{
		Cluster: loaded.Cluster,
		Servers: len(loaded.Desired.Servers),
		Tasks:   len(loaded.Desired.TaskNames()),
	}
	for _, server := range loaded.Desired.Servers {
		summary.Steps += len(server.Tasks)
	}
	return summary
}

func (s specSummary) Write(out io.Writer) {
	fmt.Fprintf(out, "The spec of %s is valid: %s, %s, %s in all.\n",
		s.Cluster, text.Count(s.Servers, "server"), text.Count(s.Tasks, "task"), text.Count(s.Steps, "step"))
}
