package machine

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// IsCreating reports whether a request to create the machine is in flight. The workflow does not continue as new
// meanwhile, because it would lose the response.
func (m *Machine) IsCreating() bool {
	return m.creating
}

// IsNew reports whether this job has created the machine.
func (m *Machine) IsNew() bool {
	return m.progress.Created
}

// Create asks Hetzner for a machine of the first of the plan's server types that has not turned out to be sold out.
// It returns the IDs of the Hetzner actions that create and start the machine, for AwaitBoot.
//
// The name and the boot key must have been stored before. If the response is lost, a later request finds the machine
// by that name and the cluster's labels. The machine has booted with the first request's key, which the login needs.
func (m *Machine) Create(ctx workflow.Context, bootKey protocol.BootKey) ([]int64, error) {
	host := m.env.Host
	request := protocol.CreateServerRequest{
		Account:   m.api.account,
		Name:      m.status.HetznerName,
		Type:      m.changes.Create.Types[m.progress.SoldOutTypes],
		Hetzner:   *host.Hetzner,
		Options:   *m.changes.Create,
		NetworkID: m.changes.Network.ID,
		Desired:   m.env.Run.Desired,
		Labels:    host.Labels,
		User:      host.SSH.User,
		Port:      host.SSH.Port,
		BootKey:   bootKey,

		HasSudoPassword: host.SSH.SudoPassword != "",
	}
	options := wf.WaitForCancelOptions("create server " + request.Name)

	m.status.ProviderState = protocol.ProviderUnknown
	m.creating = true
	created, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.CreateServer, request)
	m.creating = false
	if err != nil {
		// Only a refusal proves that no machine was created.
		kind := failure.KindOf(err)
		if kind == failure.Permanent || kind == failure.SoldOut {
			m.status.ProviderState = protocol.ProviderAbsent
		}
		return nil, err
	}

	m.status.HetznerID = created.ID
	m.status.HetznerLabels = host.Labels
	m.progress.Created = true

	event := fmt.Sprintf("created %s (%s, %s) with ID %d", request.Name, request.Type, host.Hetzner.Image, created.ID)
	if created.AlreadyExisted {
		event = fmt.Sprintf("adopted %s with ID %d, created by a request whose reply was lost", request.Name, created.ID)
	}
	m.env.LogEvent(ctx, event)
	return created.ActionIDs, nil
}

// AwaitBoot waits for the actions that Create returned, and observes the new machine.
//
// Hetzner may accept a request, and fail in the action. It then deletes the machine again, or else this does. In that
// case vanished is true, the error says why, and the caller must forget the machine.
//
// A machine that has only failed to get its firewall or its network, or to start, is left to the steps that follow.
func (m *Machine) AwaitBoot(ctx workflow.Context, actionIDs []int64) (vanished bool, err error) {
	if err := m.observeAfterChange(ctx, actionIDs); err != nil {
		return false, err
	}

	// A machine that has no room to start would cost money, and its name is needed for the next type.
	hasNoRoom := m.observed.SoldOut && m.observed.State == protocol.ProviderOff
	if m.observed.CreateFailed || hasNoRoom {
		if err := m.Delete(ctx); err != nil {
			return false, err
		}
	} else if m.observed.State != protocol.ProviderAbsent {
		m.tolerateFailedActions(ctx)
		return false, nil
	}

	m.progress.Created = false
	kind := failure.Permanent
	if m.observed.SoldOut {
		kind = failure.SoldOut
	}
	reason := cmp.Or(m.observed.ActionError, "it has been deleted again")
	return true, kind.Errorf("Hetzner could not create %s: %s; apply again to retry", m.status.HetznerName, reason)
}

// tolerateFailedActions turns the failures of the last observation into a warning, so that the job goes by the state
// of the machine and orders again what is missing.
func (m *Machine) tolerateFailedActions(ctx workflow.Context) {
	if m.observed.ActionError == "" || !wf.HasChange(ctx, "retry-failed-actions") {
		return
	}
	m.env.Warn(m.observed.ActionError + "; Slipway orders again what is missing")
	m.observed.ActionError = ""
}

// FallBackToNextType makes Create use the plan's next server type, and reports whether there is one.
func (m *Machine) FallBackToNextType() bool {
	types := m.changes.Create.Types
	soldOut := m.progress.SoldOutTypes
	if soldOut+1 == len(types) {
		return false
	}

	m.progress.SoldOutTypes++
	m.env.Warn(fmt.Sprintf("%s is sold out, so this server falls back to %s", types[soldOut], types[soldOut+1]))
	return true
}
