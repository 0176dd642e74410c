package balancer

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// errorCodeTargetNotFound has no constant in the library.
const errorCodeTargetNotFound hcloud.ErrorCode = "load_balancer_target_not_found"

// apply removes a target only once the others can take its clients, and an old listener only once the new ones have had
// time to pass their checks.
func (h *hetznerBackend) apply(ctx context.Context, steps []publish.BalancerStep) error {
	var added []publish.Backend
	hasNewChecks := false
	for _, step := range steps {
		var err error
		switch {
		case step.Verb == publish.RemoveBackend, step.Verb == publish.ReplaceBackend:
			err = h.awaitHandover(ctx, step.Backend, added)
		case step.Verb == publish.RemoveListener && hasNewChecks:
			err = h.awaitFirstChecks(ctx, added)
			hasNewChecks = false
		}
		if err != nil {
			return err
		}

		if err := h.applyStep(ctx, step); err != nil {
			// The outcome should show what the earlier steps have done, but the error to report is the step's.
			_ = h.refresh(ctx)
			return err
		}

		addsBackend := step.Verb == publish.AddBackend || step.Verb == publish.ReplaceBackend
		if addsBackend {
			added = append(added, step.Backend)
		}
		opensListener := step.Verb == publish.AddListener || step.Verb == publish.UpdateListener
		hasNewChecks = hasNewChecks || addsBackend || opensListener
	}

	if hasNewChecks && !h.request.Preregisters {
		return h.awaitFirstChecks(ctx, added)
	}
	return h.refresh(ctx)
}

// refresh reads the load balancer again.
func (h *hetznerBackend) refresh(ctx context.Context) error {
	if h.lb == nil {
		return nil
	}
	lb, _, err := h.api.LoadBalancer.GetByID(ctx, h.lb.ID)
	if err != nil {
		return h.api.Classify("reading it", err)
	}

	h.lb = lb
	if lb == nil {
		return failure.NotReady.Errorf("it was deleted while it was being changed")
	}
	return nil
}

func (h *hetznerBackend) applyStep(ctx context.Context, step publish.BalancerStep) error {
	switch {
	case step.Certificate != "":
		return h.certificates.apply(ctx, step)
	case step.Verb == publish.CreateBalancer:
		return h.create(ctx)
	case step.Verb == publish.ProtectBalancer:
		return h.protect(ctx)
	case step.Verb == publish.AttachToNetwork:
		return h.attachToNetwork(ctx)
	case step.Verb == publish.ReplaceBackend, step.Verb == publish.EnableBackend:
		// Hetzner cannot change a target in place.
		return h.applyAs(ctx, step, publish.RemoveBackend, publish.AddBackend)
	case step.Verb == publish.UpdateListener && h.stopsTerminating(step.Listener):
		// An update cannot remove a service's certificates.
		return h.applyAs(ctx, step, publish.RemoveListener, publish.AddListener)
	default:
		return h.applyAs(ctx, step, step.Verb)
	}
}

func (h *hetznerBackend) stopsTerminating(wanted publish.Listener) bool {
	const https = hcloud.LoadBalancerServiceProtocolHTTPS
	return serviceOn(h.lb.Services, wanted.Port).Protocol == https && wanted.Protocol != string(https)
}

// applyAs makes one API call for each of the verbs, on the step's listener or backend, and waits for each.
func (h *hetznerBackend) applyAs(ctx context.Context, step publish.BalancerStep, verbs ...publish.Verb) error {
	for _, verb := range verbs {
		step.Verb = verb
		action, err := h.call(ctx, step)
		if err := h.api.AwaitWrite(ctx, step.String(), action, err); err != nil {
			return err
		}
	}
	return nil
}

// call makes the API call for a step that needs exactly one. The action is nil if there is nothing to wait for.
func (h *hetznerBackend) call(ctx context.Context, step publish.BalancerStep) (*hcloud.Action, error) {
	api := &h.api.LoadBalancer
	service := serviceOn(h.want.services, step.Listener.Port)
	service.HTTP.RedirectHTTP = step.Listener.RedirectPort != 0

	var action *hcloud.Action
	var err error
	switch step.Verb {
	case publish.RenameBalancer:
		labels := h.request.Owner.Labels(h.lb.Labels, nil, nil)
		_, _, err = api.Update(ctx, h.lb, hcloud.LoadBalancerUpdateOpts{Name: h.request.Balancer.Name, Labels: labels})
	case publish.ChangeType:
		action, _, err = api.ChangeType(ctx, h.lb, hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: h.want.lbType})
	case publish.ChangeAlgorithm:
		action, _, err = api.ChangeAlgorithm(ctx, h.lb, hcloud.LoadBalancerChangeAlgorithmOpts{Type: h.algorithm()})
	case publish.EnableBalancer:
		action, _, err = api.EnablePublicInterface(ctx, h.lb)
	case publish.DisableBalancer:
		action, _, err = api.DisablePublicInterface(ctx, h.lb)
	case publish.AddListener:
		action, _, err = api.AddService(ctx, h.lb, hetznerAddServiceOpts(service))
	case publish.UpdateListener:
		action, _, err = api.UpdateService(ctx, h.lb, service.ListenPort, hetznerUpdateServiceOpts(service))
	case publish.RemoveListener:
		action, _, err = api.DeleteService(ctx, h.lb, step.Listener.Port)
		err = hetznerapi.IgnoreNotFound(err)
	case publish.AddBackend:
		action, err = h.addTarget(ctx, step.Backend)
	case publish.RemoveBackend:
		action, err = h.removeTarget(ctx, step.Backend)
	default:
		err = failure.Permanent.Errorf("a Hetzner load balancer has no step %q; this is a bug in Slipway", step.Verb)
	}
	return action, err
}

func (h *hetznerBackend) algorithm() hcloud.LoadBalancerAlgorithmType {
	return hcloud.LoadBalancerAlgorithmType(h.want.algorithm)
}

func (h *hetznerBackend) create(ctx context.Context) error {
	if h.want.location == "" {
		location, err := h.firstMemberLocation(ctx)
		if err != nil {
			return err
		}
		h.want.location = location
	}

	result, _, err := h.api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
		Name:             h.request.Balancer.Name,
		LoadBalancerType: h.want.lbType,
		Location:         &hcloud.Location{Name: h.want.location},
		Labels:           h.request.Owner.Labels(nil, nil, nil),
		Algorithm:        &hcloud.LoadBalancerAlgorithm{Type: h.algorithm()},
	})
	h.lb = result.LoadBalancer
	return h.api.AwaitWrite(ctx, "creating it", result.Action, err)
}

// firstMemberLocation returns the location of the first member that exists at Hetzner.
func (h *hetznerBackend) firstMemberLocation(ctx context.Context) (string, error) {
	for _, member := range h.request.Members {
		if member.ID == 0 {
			continue
		}
		server, _, err := h.api.Server.GetByID(ctx, member.ID)
		if err != nil {
			return "", h.api.Classify("reading the location of "+member.Server, err)
		}
		if server != nil && server.Location != nil {
			return server.Location.Name, nil
		}
	}
	return "", errors.New("no instance is at Hetzner to take the location from; set load_balancer.location")
}

// addTarget takes a backend of the goal, which is always that of a member.
func (h *hetznerBackend) addTarget(ctx context.Context, backend publish.Backend) (*hcloud.Action, error) {
	i := slices.IndexFunc(h.request.Members, func(member publish.Member) bool { return member.Server == backend.Server })
	action, _, err := h.api.LoadBalancer.AddServerTarget(ctx, h.lb, hcloud.LoadBalancerAddServerTargetOpts{
		Server:       &hcloud.Server{ID: h.request.Members[i].ID},
		UsePrivateIP: &backend.Private,
	})
	return action, hetznerapi.IgnoreCodes(err, hcloud.ErrorCodeTargetAlreadyDefined)
}

func (h *hetznerBackend) removeTarget(ctx context.Context, backend publish.Backend) (*hcloud.Action, error) {
	i := slices.IndexFunc(h.lb.Targets, func(target hcloud.LoadBalancerTarget) bool {
		return h.toBackend(target).Target == backend.Target
	})
	if i < 0 {
		return nil, nil
	}

	api := &h.api.LoadBalancer
	target := h.lb.Targets[i]

	var action *hcloud.Action
	var err error
	switch {
	case target.Server != nil:
		action, _, err = api.RemoveServerTarget(ctx, h.lb, target.Server.Server)
	case target.LabelSelector != nil:
		action, _, err = api.RemoveLabelSelectorTarget(ctx, h.lb, target.LabelSelector.Selector)
	case target.IP != nil:
		action, _, err = api.RemoveIPTarget(ctx, h.lb, net.ParseIP(target.IP.IP))
	}
	return action, hetznerapi.IgnoreCodes(err, hcloud.ErrorCodeNotFound, errorCodeTargetNotFound)
}

// delete lifts a protection only if Slipway has set it, since read refuses any other.
func (h *hetznerBackend) delete(ctx context.Context) error {
	if h.lb.Protection.Delete {
		if err := h.setProtection(ctx, false); err != nil {
			return err
		}
	}
	result, _, err := h.api.LoadBalancer.DeleteWithResult(ctx, h.lb)
	return h.api.AwaitWrite(ctx, "deleting it", result.Action, hetznerapi.IgnoreNotFound(err))
}

func (h *hetznerBackend) leftovers(ctx context.Context) ([]publish.BalancerStep, error) {
	if err := h.certificates.listOwned(ctx); err != nil {
		return nil, err
	}
	return h.certificates.cleanup(h.lb, nil), nil
}

func (h *hetznerBackend) deleteLeftovers(ctx context.Context, steps []publish.BalancerStep) error {
	for _, step := range steps {
		if err := h.certificates.apply(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
