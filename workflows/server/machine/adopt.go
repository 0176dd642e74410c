package machine

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// ObserveForAdoption reads the state and addresses of a machine that is being adopted or recovered, which must run.
func (m *Machine) ObserveForAdoption(ctx workflow.Context) error {
	if err := m.observe(ctx, m.ref()); err != nil {
		return err
	}
	if m.observed.State != protocol.ProviderRunning {
		return failure.Permanent.Errorf("server %d is %s at Hetzner; start it, and run this again",
			m.status.HetznerID, m.observed.State)
	}
	return nil
}

// IsUnlabelled reports whether the machine was observed without the labels that make it the cluster's.
func (m *Machine) IsUnlabelled() bool {
	return m.observed.Server.ID != 0 && !m.env.Run.Owner.Owns(m.observed.Server.Labels)
}

// Adopt makes the observed machine the cluster's, by giving it the cluster's name and labels.
func (m *Machine) Adopt(ctx workflow.Context) error {
	if err := m.reconcileMetadata(ctx); err != nil {
		return err
	}
	m.env.LogEvent(ctx, fmt.Sprintf("adopted %s with ID %d", m.observed.Server.Name, m.observed.Server.ID))
	return nil
}

// AssumeSpecLabels records the spec's labels as the ones that Slipway last set. It is for a recovery, which cannot
// know those and changes nothing at Hetzner.
func (m *Machine) AssumeSpecLabels() {
	m.status.HetznerLabels = m.env.Host.Labels
}
