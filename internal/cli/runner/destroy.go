package runner

import (
	"context"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
)

// Destroy destroys the cluster or some of its servers, after showing the plan. flags has only the command's flags.
func (r Runner) Destroy(ctx context.Context, connector *target.Connector, flags protocol.Request) error {
	c := r.Cluster
	state := c.State.UnlessDestroyed()
	isUnknown := c.Active == nil && state.Generation == 0
	// With a flag for what outlives a cluster, the destroy's own plan looks at the Hetzner project.
	planReadsProject := flags.WorksWithoutState() && c.Settings.HetznerToken != ""

	if isUnknown && !planReadsProject {
		if err := prepare.CheckNotManagedElsewhere(ctx, connector, c); err != nil {
			return err
		}
		if state.UID == "" {
			message := "There is nothing of cluster " + c.Name() + " in this state to destroy."
			return r.Console.Print(console.Notice{Cluster: c.Name(), Message: message})
		}
	}

	request, err := prepare.ForDestroy(connector, c, flags)
	if err != nil {
		return err
	}
	return r.PlanAndRun(ctx, request, Approval{Question: "Destroy all this?"})
}
