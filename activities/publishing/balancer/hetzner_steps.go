package balancer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// firstCheck is how long to wait for the balancer's first word on new targets.
const firstCheck = 20 * time.Second

func (h *hetzner) take(ctx context.Context, steps []publish.BalancerStep) (err error) {
	unchecked := false
	for _, step := range steps {
		removes := step.Verb == publish.RemoveBackend || step.Verb == publish.RemoveListener || step.Verb == publish.ReplaceBackend
		// A new target gets no clients until its check has passed, so only then has it been added.
		if removes && unchecked {
			unchecked, err = false, h.awaitChecks(ctx)
			if err != nil {
				return err
			}
		}
		if err := h.step(ctx, step); err != nil {
			_ = h.reread(ctx) // The step's error says more.
			return err
		}
		unchecked = unchecked || slices.Contains([]publish.Verb{publish.AddBackend, publish.ReplaceBackend, publish.AddListener}, step.Verb)
	}
	if unchecked {
		return h.awaitChecks(ctx)
	}
	return h.reread(ctx)
}

func (h *hetzner) reread(ctx context.Context) error {
	if h.found == nil {
		return nil
	}
	found, _, err := h.api.LoadBalancer.GetByID(ctx, h.found.ID)
	if err != nil {
		return h.api.Classify("reading it", err)
	}
	h.found = found
	if found == nil {
		return failure.NotReady.Errorf("it was deleted while it was being changed")
	}
	return nil
}

func (h *hetzner) awaitChecks(ctx context.Context) error {
	deadline := time.Now().Add(firstCheck)
	for pause := 100 * time.Millisecond; ; pause = min(3*pause, 3*time.Second) {
		err := h.reread(ctx)
		if err != nil || len(h.targetsWith(hcloud.LoadBalancerTargetHealthStatusStatusUnknown)) == 0 || time.Now().After(deadline) {
			return err
		}
		if err := hetznerapi.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (h *hetzner) step(ctx context.Context, step publish.BalancerStep) (err error) {
	var action *hcloud.Action
	api := &h.api.LoadBalancer
	switch step.Verb {
	case publish.CreateBalancer:
		return h.create(ctx)
	case publish.RenameBalancer:
		_, _, err = api.Update(ctx, h.found, hcloud.LoadBalancerUpdateOpts{Name: h.order.Balancer.Name, Labels: h.order.Owner.Labels(h.found.Labels, nil, nil)})
	case publish.ChangeType:
		action, _, err = api.ChangeType(ctx, h.found, hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: h.kind})
	case publish.ChangeAlgorithm:
		action, _, err = api.ChangeAlgorithm(ctx, h.found, hcloud.LoadBalancerChangeAlgorithmOpts{Type: hcloud.LoadBalancerAlgorithmType(h.order.Balancer.Algorithm)})
	case publish.EnableBalancer:
		action, _, err = api.EnablePublicInterface(ctx, h.found)
	case publish.AttachToNetwork:
		return h.attach(ctx)
	case publish.UpdateListener:
		// An update cannot take away what only the old protocol has, such as certificates.
		if !slices.ContainsFunc(h.found.Services, func(s hcloud.LoadBalancerService) bool {
			return s.ListenPort == h.service.ListenPort && s.Protocol == h.service.Protocol
		}) {
			return h.both(ctx, step, publish.RemoveListener, publish.AddListener)
		}
		action, _, err = api.UpdateService(ctx, h.found, h.service.ListenPort, correctionOf(h.service))
	case publish.AddListener:
		action, _, err = api.AddService(ctx, h.found, additionOf(h.service))
	case publish.RemoveListener:
		action, _, err = api.DeleteService(ctx, h.found, step.Listener.Port)
		err = hetznerapi.IgnoreNotFound(err)
	case publish.ReplaceBackend, publish.EnableBackend:
		return h.both(ctx, step, publish.RemoveBackend, publish.AddBackend)
	case publish.AddBackend:
		at := slices.IndexFunc(h.order.Members, func(m publish.Member) bool { return m.Server == step.Backend.Server })
		options := hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: h.order.Members[at].ID}, UsePrivateIP: &step.Backend.Private}
		action, _, err = api.AddServerTarget(ctx, h.found, options)
	case publish.RemoveBackend:
		action, err = h.removeTarget(ctx, step.Backend)
	case publish.RewriteConfig:
	}
	return h.api.Finish(ctx, step.String(), action, err)
}

func (h *hetzner) both(ctx context.Context, step publish.BalancerStep, verbs ...publish.Verb) error {
	for _, step.Verb = range verbs {
		if err := h.step(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (h *hetzner) create(ctx context.Context) error {
	for _, member := range h.order.Members {
		if h.location != "" || member.ID == 0 {
			continue
		}
		server, _, err := h.api.Server.GetByID(ctx, member.ID)
		if err != nil {
			return h.api.Classify("looking where "+member.Server+" is", err)
		}
		if server != nil && server.Location != nil {
			h.location = server.Location.Name
		}
	}
	if h.location == "" {
		return errors.New("no instance says where to put it; set load_balancer.location")
	}
	created, _, err := h.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
		Name: h.order.Balancer.Name, LoadBalancerType: h.kind, Location: &hcloud.Location{Name: h.location}, Labels: h.order.Owner.Labels(nil, nil, nil),
		Algorithm: &hcloud.LoadBalancerAlgorithm{Type: hcloud.LoadBalancerAlgorithmType(h.order.Balancer.Algorithm)},
	})
	h.found = created.LoadBalancer
	return h.api.Finish(ctx, "creating it", created.Action, err)
}

// attach leaves any other network first, since a balancer joins only one.
func (h *hetzner) attach(ctx context.Context) error {
	if h.network == nil {
		return errors.New("its targets are private, and the cluster's network is not in its project; run slipway apply, or set instances.ip to public")
	}
	for _, other := range h.found.PrivateNet {
		action, _, err := h.api.LoadBalancer.DetachFromNetwork(ctx, h.found, hcloud.LoadBalancerDetachFromNetworkOpts{Network: other.Network})
		if err := h.api.Finish(ctx, fmt.Sprintf("taking it out of network %d", other.Network.ID), action, err); err != nil {
			return err
		}
	}
	action, _, err := h.api.LoadBalancer.AttachToNetwork(ctx, h.found, hcloud.LoadBalancerAttachToNetworkOpts{Network: h.network})
	return h.api.Finish(ctx, "attaching it to the network", action, err)
}

func (h *hetzner) removeTarget(ctx context.Context, backend publish.Backend) (action *hcloud.Action, err error) {
	for _, target := range h.found.Targets {
		api := &h.api.LoadBalancer
		switch {
		case h.backend(target).Target != backend.Target:
		case target.Server != nil:
			action, _, err = api.RemoveServerTarget(ctx, h.found, target.Server.Server)
		case target.LabelSelector != nil:
			action, _, err = api.RemoveLabelSelectorTarget(ctx, h.found, target.LabelSelector.Selector)
		case target.IP != nil:
			action, _, err = api.RemoveIPTarget(ctx, h.found, net.ParseIP(target.IP.IP))
		}
	}
	return action, hetznerapi.IgnoreNotFound(err)
}

func (h *hetzner) remove(ctx context.Context) error {
	deleted, _, err := h.api.LoadBalancer.DeleteWithResult(ctx, h.found)
	return h.api.Finish(ctx, "deleting it", deleted.Action, hetznerapi.IgnoreNotFound(err))
}
