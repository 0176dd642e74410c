package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// applyServerFirewall is for a server that was found without its firewall. It leaves the firewall's rules alone.
func (a *activities) applyServerFirewall(
	ctx context.Context, request protocol.ServerFirewallRequest,
) (protocol.None, error) {
	id := request.Firewall.ID
	s, err := a.openServer(ctx, request.HetznerServerRef)
	if err != nil || !s.LacksFirewall(id) {
		return protocol.None{}, err
	}

	step := changeset.Step{Resource: request.Firewall}
	title := titleOf(step)
	raw, _, err := s.api.Firewall.GetByID(ctx, id)
	if err != nil {
		return protocol.None{}, classifyStepError(step, err)
	}
	if raw == nil {
		return protocol.None{}, deletedError(title)
	}
	if err := s.api.checkOwner(title, raw.Labels, false); err != nil {
		return protocol.None{}, err
	}

	err = s.api.newFirewall(raw).applyToServers(ctx, []inventory.Server{s.Server})
	return protocol.None{}, classifyStepError(step, err)
}

// applyTo leaves out the servers that have been deleted since the plan.
func (f firewall) applyTo(ctx context.Context, serverIDs []int64) error {
	if len(serverIDs) == 0 {
		return nil
	}
	found, err := f.api.ReadServers(ctx, serverIDs)
	if err != nil {
		return err
	}
	isOther := func(s inventory.Server) bool { return !slices.Contains(serverIDs, s.ID) }
	return f.applyToServers(ctx, slices.DeleteFunc(found.Servers, isOther))
}

// applyToServers succeeds only once the firewall is in effect on all of the servers. It goes by what they say, since
// the firewall's own list does not tell whether it is still pending on one.
func (f firewall) applyToServers(ctx context.Context, servers []inventory.Server) error {
	var missing []int64
	for _, s := range servers {
		if s.LacksFirewall(f.ID) {
			missing = append(missing, s.ID)
		}
	}
	if len(missing) == 0 {
		return nil
	}

	actions, _, err := f.api.Firewall.ApplyResources(ctx, f.raw, hcloudFirewallServers(missing))
	switch {
	case hcloud.IsError(err, hcloud.ErrorCodeFirewallAlreadyApplied, hcloud.ErrorCodeServerAlreadyAdded):
		return failure.NotReady.Errorf("firewall %s is still being applied", f.Name)
	case hcloud.IsError(err, hcloud.ErrorCodeFirewallResourceNotFound):
		// The next try no longer finds a server that has just been deleted.
		return failure.Transient.Wrap(err)
	case err != nil:
		return err
	default:
		return f.api.AwaitActions(ctx, actions...)
	}
}

// removeFrom counts a server that has been deleted as done.
func (f firewall) removeFrom(ctx context.Context, serverIDs []int64) error {
	applied := slices.DeleteFunc(slices.Clone(serverIDs), func(id int64) bool { return !slices.Contains(f.Servers, id) })
	if len(applied) == 0 {
		return nil
	}

	actions, _, err := f.api.Firewall.RemoveResources(ctx, f.raw, hcloudFirewallServers(applied))
	switch {
	case err == nil:
		return f.api.AwaitActions(ctx, actions...)
	case !hcloud.IsError(err, hcloud.ErrorCodeFirewallResourceNotFound):
		return err
	case len(applied) == 1:
		return nil
	}

	// Hetzner refuses the whole request because of one server, and does not say which.
	for _, id := range applied {
		if err := f.removeFrom(ctx, []int64{id}); err != nil {
			return err
		}
	}
	return nil
}

func hcloudFirewallServers(ids []int64) []hcloud.FirewallResource {
	var servers []hcloud.FirewallResource
	for _, id := range ids {
		servers = append(servers, hcloud.FirewallResource{
			Type:   hcloud.FirewallResourceTypeServer,
			Server: &hcloud.FirewallResourceServer{ID: id},
		})
	}
	return servers
}
