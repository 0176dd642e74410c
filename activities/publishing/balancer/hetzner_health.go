package balancer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// Hetzner sends a target no clients until it has passed the load balancer's own health check several times in a row.

// maxCheckWait bounds the wait for a health check that was made very slow by hand. The publisher is busy meanwhile.
const maxCheckWait = 3 * time.Minute

const adviceFailingCheck = "let the load balancer through to the instances, or correct backend_port or health"

// passingPorts takes a label selector to pass where any of its servers does.
func (h *hetznerBackend) passingPorts() publish.PassingPorts {
	passing := publish.PassingPorts{}
	for _, target := range h.lb.Targets {
		statuses := slices.Clone(target.HealthStatus)
		for _, selected := range target.Targets {
			statuses = append(statuses, selected.HealthStatus...)
		}

		var ports []int
		for _, health := range statuses {
			if health.Status == hcloud.LoadBalancerTargetHealthStatusStatusHealthy {
				ports = append(ports, health.ListenPort)
			}
		}
		passing[h.toBackend(target).Target] = ports
	}
	return passing
}

// checkedPorts returns the ports of those of the spec's listeners that the load balancer has.
func (h *hetznerBackend) checkedPorts() []int {
	var ports []int
	for _, listener := range h.request.Balancer.AllListeners() {
		if hasServiceOn(h.lb.Services, listener.Port) {
			ports = append(ports, listener.Port)
		}
	}
	return ports
}

// checkWait is twice the time in which a target that works passes the slowest check.
func (h *hetznerBackend) checkWait() time.Duration {
	var slowest time.Duration
	for _, service := range h.want.services {
		check := service.HealthCheck
		slowest = max(slowest, time.Duration(check.Retries+1)*check.Interval)
	}
	return min(2*slowest, maxCheckWait)
}

// awaitChecks reads the load balancer again and again, until nothing fails or the time is up. It returns what fails.
func (h *hetznerBackend) awaitChecks(
	ctx context.Context, failingIn func(publish.PassingPorts) publish.Failing,
) (publish.Failing, error) {
	var failing publish.Failing
	err := hetznerapi.Poll(ctx, h.checkWait(), func(ctx context.Context) (bool, error) {
		if err := h.refresh(ctx); err != nil {
			return false, err
		}
		failing = failingIn(h.passingPorts())
		return failing.IsEmpty(), nil
	})
	return failing, err
}

// awaitFirstChecks waits for new targets, and for new listeners to have a target. It is no error if they still fail,
// since the outcome lists them.
func (h *hetznerBackend) awaitFirstChecks(ctx context.Context, added []publish.Backend) error {
	_, err := h.awaitChecks(ctx, func(passing publish.PassingPorts) publish.Failing {
		failing := passing.Failing(added, h.checkedPorts())
		if failing.IsEmpty() {
			return h.unservedPorts(passing)
		}
		return failing
	})
	return err
}

// unservedPorts returns the checks that no target of the goal passes.
func (h *hetznerBackend) unservedPorts(passing publish.PassingPorts) publish.Failing {
	return passing.Failing(h.want.backends, passing.Unserved(h.want.backends, h.checkedPorts()))
}

// awaitHandover returns an error if an old target has to stay, because the others do not take its clients.
func (h *hetznerBackend) awaitHandover(ctx context.Context, old publish.Backend, added []publish.Backend) error {
	blockers, err := h.awaitChecks(ctx, func(passing publish.PassingPorts) publish.Failing {
		handover := publish.Handover{Old: old, Remaining: h.want.backends, Added: added, Ports: h.checkedPorts()}
		return h.request.Blockers(handover, passing)
	})
	if err != nil || blockers.IsEmpty() || h.request.Health.Wait == 0 {
		return err
	}
	return fmt.Errorf("it keeps its old target %s, since after %s its health check still fails for %s; %s",
		old, text.Duration(h.checkWait()), blockers, adviceFailingCheck)
}

// verifyTakeover keeps a service's name and its old load balancer in place while this one could serve no client.
func (h *hetznerBackend) verifyTakeover() error {
	if !h.request.TakesOver || h.request.DryRun || h.request.Health.Wait == 0 {
		return nil
	}
	failing := h.unservedPorts(h.passingPorts())
	if failing.IsEmpty() {
		return nil
	}
	return fmt.Errorf("the service's clients stay where they are, since its health check fails for %s; %s",
		failing, adviceFailingCheck)
}
