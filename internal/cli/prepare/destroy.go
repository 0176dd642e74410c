package prepare

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// ForDestroy completes a request, which has only a command's flags, to destroy the cluster or some of its servers.
// If the spec is available, it also honours a protect that has been written there and not yet applied.
func ForDestroy(connector *target.Connector, c *target.Cluster, request protocol.Request) (Request, error) {
	state := c.State.UnlessDestroyed()
	if err := target.CheckFilter(request.Filter, state.Roster); err != nil {
		return Request{}, err
	}
	if request.DeleteImages && !request.SelectsAll() {
		return Request{}, exit.Usagef("images belong to the cluster and not to a server; " +
			"leave out --server and --exclude, or use slipway image prune")
	}

	loaded := connector.Specs.LoadIfAvailable(state.Cluster)
	if loaded != nil {
		// AddProtection changes the roster, which this copy of the state still shares with the cluster.
		state.Roster = slices.Clone(state.Roster)
		state.AddProtection(&loaded.Desired)
		request.ProtectedInSpec = loaded.Desired.ProtectedNames()
	}
	if _, err := state.SelectForDestroy(request.Filter); err != nil {
		return Request{}, err
	}

	request.Operation = cluster.Destroy
	request.Cluster = state.Cluster
	request.RequestedBy = connector.Console.Actor()
	return Request{Request: request}, nil
}

// ForRemoval is like ForDestroy for the servers that the request names, and also finds the edits that keep the next
// apply from creating them again.
func ForRemoval(
	ctx context.Context, connector *target.Connector, c *target.Cluster, flags protocol.Request,
) (Request, error) {
	request, err := ForDestroy(connector, c, flags)
	if err != nil {
		return Request{}, err
	}
	applied, err := c.Blobs.Desired(ctx, c.Name(), c.State.Desired)
	if err != nil {
		return Request{}, err
	}
	request.SpecEdits = applied.SpecEditsToRemove(request.Servers, cluster.Names(c.State.Roster))
	return request, nil
}

// CheckNotManagedElsewhere is for a destroy of a cluster that this state does not have. That proves nothing, since the
// command may have been given the wrong state. So it plans an apply, which looks at the spec's Hetzner project and
// hosts, and returns nil only if no other state manages them.
func CheckNotManagedElsewhere(ctx context.Context, connector *target.Connector, c *target.Cluster) error {
	refusal, err := findForeignState(ctx, connector, c)
	if refusal != "" {
		return fmt.Errorf("nothing was destroyed: %s", refusal)
	}
	if err == nil {
		return nil
	}
	// This state has destroyed the cluster itself, and nothing suggests that it has come back.
	if c.State.Destroyed && ctx.Err() == nil {
		return nil
	}

	// The cause is not wrapped. A problem in the spec is not what is wrong with this command, and must not change its
	// message or its exit status.
	return fmt.Errorf("nothing was destroyed: this state has no cluster %s, and whether another has is unknown: %s\n"+
		"check SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS; if the state is lost, run slipway state recover",
		c.Name(), err.Error())
}

// findForeignState returns the refusal that an apply would meet because another state manages the cluster. If there is
// none and some host did not answer, it returns an error.
func findForeignState(ctx context.Context, connector *target.Connector, c *target.Cluster) (string, error) {
	request, err := ForApply(ctx, connector, Options{})
	if err != nil {
		return "", err
	}
	plan, err := request.StoreAndPlan(ctx, c)
	if err != nil {
		return "", err
	}

	if plan.Work.ForeignStateRefusal == "" && len(plan.Unreachable) > 0 {
		return "", fmt.Errorf("%s did not answer", text.List(plan.Unreachable))
	}
	return plan.Work.ForeignStateRefusal, nil
}
