package host

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// ConfigureGuest gives the host these mounts, addresses and routes, and removes any others that Slipway configured.
// Connect must come first.
func (h *Host) ConfigureGuest(ctx workflow.Context, config protocol.GuestConfig) error {
	// DHCP gives a server the route to its network. Only one that has run through an extension needs Slipway's.
	hasOwnRoute := h.status.Guest != nil && h.status.Guest.Route != ""
	if h.lacksRoute || hasOwnRoute {
		config.Route = h.networkRange
	}
	return h.configureGuest(ctx, config, h.RetryPolicy())
}

// AddFloatingIPs makes the host answer at addresses that are about to fail over to it. It uses no SSH for an address
// that the host is configured for already, and does not wait long for a host that is down.
func (h *Host) AddFloatingIPs(ctx workflow.Context, addresses []string) error {
	for _, address := range addresses {
		current := h.status.Guest
		if current == nil {
			// Configuring only the address would remove whatever else the host has.
			h.env.Warn("whether the server answers at " + address + " is unknown until the next slipway apply")
			continue
		}
		if slices.Contains(current.FloatingIPs, address) {
			continue
		}

		config := *current
		config.FloatingIPs = append(slices.Clone(current.FloatingIPs), address)
		if err := h.configureGuest(ctx, config, jobenv.Briefly(h.RetryPolicy())); err != nil {
			h.status.Guest = current
			return err
		}
	}
	return nil
}

func (h *Host) configureGuest(ctx workflow.Context, config protocol.GuestConfig, retry wf.RetryPolicy) error {
	if !h.status.HasGuestConfig() {
		// The first configuration is recorded before it is made. If it fails halfway and then leaves the spec, the
		// next apply still knows that there is something to remove.
		h.status.Guest = &config
		if config.IsZero() {
			return nil
		}
	}

	options := wf.Options("configure mounts and addresses on " + h.env.Server)
	request := protocol.ConfigureGuestRequest{Target: h.target(), GuestConfig: config}
	changed, err := wf.ExecuteWithRetry(ctx, retry, options, protocol.ConfigureGuest, request)
	if err != nil {
		return err
	}
	if changed {
		h.env.LogEvent(ctx, "configured its mounts, addresses and routes")
	}
	h.status.Guest = &config
	return nil
}
