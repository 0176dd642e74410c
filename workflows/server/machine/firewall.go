package machine

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// firewallCheckTimeout is how long slipway task waits for an API that does not answer.
const firewallCheckTimeout = 5 * time.Second

// ReconcileFirewall succeeds only if the observed machine is behind the firewall that the plan gives it, and applies
// that if need be. It goes by the machine, and not by the request that was to apply the firewall, which may have been
// sent by an earlier run or have lost its response.
//
// It needs no wf.HasChange, because the plans in older histories name no firewall.
func (m *Machine) ReconcileFirewall(ctx workflow.Context) error {
	firewall := m.changes.Firewall
	m.status.AwaitsFirewall = firewall.ID != 0 && m.observed.Server.LacksFirewall(firewall.ID)
	if !m.status.AwaitsFirewall {
		return nil
	}

	*m.env.WaitingFor = "the firewall " + firewall.Name
	options := wf.Options("apply firewall " + firewall.Name)
	request := protocol.ServerFirewallRequest{HetznerServerRef: m.ref(), Firewall: firewall}
	_, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.ApplyServerFirewall, request)
	if failure.KindOf(err) == failure.Permanent {
		return failure.Permanent.Errorf("no task runs on %s while it lacks its firewall: %s",
			m.status.HetznerName, failure.Message(err))
	}
	if err != nil {
		return err
	}

	m.status.AwaitsFirewall = false
	m.env.LogEvent(ctx, "applied firewall "+firewall.Name)
	return nil
}

// RequireFirewall is for an operation that runs tasks, and changes nothing at Hetzner.
func (m *Machine) RequireFirewall(ctx workflow.Context) error {
	if err := m.observeFirewall(ctx); err != nil {
		return err
	}
	if !m.status.AwaitsFirewall || !wf.HasChange(ctx, "tasks-need-firewall") {
		return nil
	}
	return failure.Permanent.Errorf("no task runs on %s while it lacks its firewall; run slipway apply first",
		m.status.HetznerName)
}

// observeFirewall keeps what was last seen if Hetzner cannot tell, since a task may be needed most during an outage.
//
// It needs no wf.HasChange, because the assignments of tasks in older histories name no firewall.
func (m *Machine) observeFirewall(ctx workflow.Context) error {
	firewall := m.changes.Firewall
	if firewall.ID == 0 || !m.HasID() {
		return nil
	}

	ref := m.ref()
	retry := m.env.RetryPolicy("Hetzner's API", firewallCheckTimeout)
	observed, err := wf.ExecuteWithRetry(ctx, retry, observeOptions(ref), protocol.ObserveServer, ref)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		m.env.Warn("could not check that " + ref.Name + " has its firewall: " + failure.Message(err))
	case observed.State == protocol.ProviderAbsent:
		m.env.Warn("could not check that " + ref.Name + " has its firewall: the token's project has no such server")
	default:
		m.status.AwaitsFirewall = observed.Server.LacksFirewall(firewall.ID)
	}
	return nil
}
