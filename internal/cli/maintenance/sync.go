// Package maintenance has the commands that keep an applied cluster in order without a run: slipway sync, the commands
// for its schedule, and slipway publish. Each has a file of its own.
//
// They may need a worker for their changes, but must never let that worker continue a run that someone has interrupted.
package maintenance

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// Sync looks for drift and prints the report. The request has only the command's flags. With exitCode, drift makes the
// command exit with exit.Changes.
func Sync(ctx context.Context, c *target.Cluster, request protocol.SyncRequest, exitCode bool) error {
	if c.State.Desired == "" || c.State.Destroyed {
		return fmt.Errorf("cluster %s has not been applied, so there is nothing to compare it with; "+
			"run slipway apply or, for servers that are running already, slipway state adopt", c.Name())
	}
	if err := prepareSync(ctx, c, &request); err != nil {
		return err
	}
	report, err := c.Commands.Sync(ctx, request, c.Console.Actor())
	if err != nil {
		return err
	}

	servers, err := c.Servers(ctx, cluster.Filter{})
	if err != nil {
		return err
	}
	status := render.NewStatus(c.State, servers)
	result := render.SyncResult{Cluster: c.Name(), SyncReport: report, Servers: status.Servers}
	if err := c.Console.Print(result); err != nil {
		return err
	}

	switch {
	case len(report.Errors) > 0:
		return exit.With(exit.Failed)
	case exitCode && report.Totals.Drift > 0:
		return exit.With(exit.Changes)
	}
	return nil
}

// prepareSync completes the request, and starts a worker for its repairs if it may make any.
func prepareSync(ctx context.Context, c *target.Cluster, request *protocol.SyncRequest) error {
	if err := c.Session.EnsureSearchAttributes(ctx); err != nil {
		return err
	}
	request.Cluster = c.Name()

	// This command's token may be newer than the stored one.
	if c.Settings.HetznerToken != "" {
		recipient, err := c.Session.Recipient(ctx)
		if err != nil {
			return err
		}
		request.Hetzner.Endpoint = c.Settings.HetznerEndpoint
		request.Hetzner.Token, err = recipient.Seal([]byte(c.Settings.HetznerToken))
		if err != nil {
			return err
		}
	}

	// A repair would have the publisher finish what an interrupted run has asked of it.
	if c.Active != nil {
		request.NoRepair = true
	}
	if request.NoRepair {
		return nil
	}
	return c.Session.Workers.EnsureMaintenanceWorker(ctx, c.Name())
}
