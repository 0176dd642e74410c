package prepare

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// The requests in this file work from the cluster's state, and need no spec.

// ForNodeAction returns the request to cordon, uncordon, drain or reboot servers.
func ForNodeAction(c *target.Cluster, action protocol.NodeAction, servers []string) (protocol.Request, error) {
	state := c.State.UnlessDestroyed()
	request := protocol.Request{
		Cluster:     c.Name(),
		Operation:   cluster.Node,
		Desired:     state.Desired,
		Filter:      cluster.Filter{Servers: servers},
		Detail:      string(action) + " " + text.List(servers),
		RequestedBy: c.Console.Actor(),
	}
	request.NodeAction = action
	return request, target.CheckFilter(request.Filter, state.Roster)
}

// ForCorrection returns the request to correct the ledgers of servers. A correction is a run like any other, so that it
// is in the history, and never races with another run.
func ForCorrection(
	c *target.Cluster, servers []protocol.ServerState, correction protocol.Correction,
) (protocol.Request, error) {
	if len(servers) == 0 {
		return protocol.Request{}, exit.Usagef("cluster %s has no servers in this state", c.Name())
	}

	request := protocol.Request{
		Cluster:     c.Name(),
		Operation:   cluster.CorrectLedger,
		Correction:  correction,
		Detail:      fmt.Sprintf("set %s %s", cmp.Or(correction.Task, "all tasks"), correction.State),
		RequestedBy: c.Console.Actor(),
	}
	for _, server := range servers {
		request.Servers = append(request.Servers, server.Name)
	}
	return request, nil
}

// ForHetznerProject completes a request that changes only the Hetzner project, such as moving a floating IP.
func ForHetznerProject(c *target.Cluster, request protocol.Request) (Request, error) {
	request.Cluster = c.Name()
	request.RequestedBy = c.Console.Actor()
	return Request{Request: request}, target.CheckFilter(request.Filter, c.State.Roster)
}

// ListHetznerProject returns the images and floating IPs that the cluster has at Hetzner now. A worker finds them as
// the plan of a request that is never run.
func ListHetznerProject(ctx context.Context, c *target.Cluster) (changeset.Listing, error) {
	request := Request{Request: protocol.Request{Cluster: c.Name(), Operation: cluster.List}}
	plan, err := request.StoreAndPlan(ctx, c)
	if err != nil {
		return changeset.Listing{}, err
	}
	return plan.Work.Listing, nil
}
