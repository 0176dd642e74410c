package starter

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/buildinfo"
)

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of Slipway and its embedded Temporal",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.console.Print(versions{
				Slipway:  buildinfo.Version(),
				Temporal: buildinfo.Dependency("go.temporal.io/server"),
				Go:       runtime.Version(),
			})
		},
	}
}

// versions is the result of slipway version.
type versions struct {
	Slipway  string `json:"version"`
	Temporal string `json:"temporal"`
	Go       string `json:"go"`
}

func (v versions) Write(out io.Writer) {
	fmt.Fprintf(out, "slipway %s (Temporal %s, %s)\n", v.Slipway, v.Temporal, v.Go)
}
