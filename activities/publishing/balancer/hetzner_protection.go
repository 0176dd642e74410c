package balancer

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/ownership"
)

// wantsProtection is also true for a load balancer whose protection Slipway has set, and someone has lifted.
func (h *hetznerBackend) wantsProtection() bool {
	return h.request.Protect || h.lb != nil && h.lb.Labels[ownership.LabelProtect] != ""
}

// protect sets the label first. A protection without it counts as set by hand, and is never lifted.
func (h *hetznerBackend) protect(ctx context.Context) error {
	options := hcloud.LoadBalancerUpdateOpts{
		Labels: h.request.Owner.Labels(h.lb.Labels, nil, ownership.ProtectionLabels(true)),
	}
	if _, _, err := h.api.LoadBalancer.Update(ctx, h.lb, options); err != nil {
		return h.api.Classify("labelling it as protected", err)
	}
	return h.setProtection(ctx, true)
}

func (h *hetznerBackend) setProtection(ctx context.Context, protect bool) error {
	options := hcloud.LoadBalancerChangeProtectionOpts{Delete: &protect}
	action, _, err := h.api.LoadBalancer.ChangeProtection(ctx, h.lb, options)
	return h.api.AwaitWrite(ctx, "changing its protection", action, err)
}
