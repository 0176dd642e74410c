package starter

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		GroupID: "build",
		Short:   "Check the spec and its task folders, with no keys and no connection",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			s, err := a.loadSpec()
			if err != nil {
				return err
			}
			valid := validSpec{Cluster: s.Cluster, Servers: len(s.Desired.Servers), Tasks: len(s.Desired.TaskNames())}
			for _, server := range s.Desired.Servers {
				valid.Steps += len(server.Tasks)
			}
			defer a.hint("slipway apply --check, then slipway apply")
			return a.print(valid)
		},
	}
}

type validSpec struct {
	Cluster string `json:"cluster"`
	Servers int    `json:"servers"`
	Tasks   int    `json:"tasks"`
	// Steps counts each task once for every server that runs it.
	Steps int `json:"steps"`
}

func (v validSpec) Write(out io.Writer) {
	fmt.Fprintf(out, "The spec of %s is valid: %s, %s, %s in all.\n",
		v.Cluster, text.Count(v.Servers, "server"), text.Count(v.Tasks, "task"), text.Count(v.Steps, "step"))
}
