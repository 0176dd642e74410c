package server

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// buy tries the purchase's types in order. Hetzner may say that one is sold out at once, or only in the action.
func (j *job) buy(ctx workflow.Context) (protocol.ServerObservation, error) {
	m, types := &j.server.Machine, j.Changes.Create.Types
	for {
		seen, err := j.create(ctx, types[j.SoldOutTypes])
		if err == nil && seen.State == protocol.ProviderAbsent {
			kind := failure.Permanent
			if seen.SoldOut {
				kind = failure.SoldOut
			}
			err = kind.Errorf("Hetzner could not make %s: %s; apply again to retry", m.CloudName, cmp.Or(seen.ActionError, "it has been deleted again"))
			j.forgetMachine()
			j.Created = false
		}
		if failure.KindOf(err) != failure.SoldOut || j.SoldOutTypes+1 == len(types) {
			return seen, err
		}
		j.SoldOutTypes++
		j.warn(fmt.Sprintf("%s is sold out, so this server falls back to %s", types[j.SoldOutTypes-1], types[j.SoldOutTypes]))
	}
}

func (j *job) create(ctx workflow.Context, serverType string) (protocol.ServerObservation, error) {
	m, host := &j.server.Machine, j.server.Host
	if err := j.awaitUnpaused(ctx); err != nil {
		return protocol.ServerObservation{}, err
	}
	// The key is kept before the order goes out, so that an adopted server can be recognised.
	if m.BootKey == nil {
		key, err := wf.Execute(ctx, wf.Options("make a throwaway host key"), protocol.GenerateBootKey, protocol.None{})
		if err != nil {
			return protocol.ServerObservation{}, err
		}
		m.BootKey, m.CloudName = &key, desired.HetznerName(j.server.Cluster, j.server.Name)
	}
	m.ProviderState, j.ordering = protocol.ProviderUnknown, true
	ordered, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions("create server "+m.CloudName), protocol.CreateServer, protocol.CreateServerRequest{
		HetznerAccount: j.account(), Name: m.CloudName, Type: serverType, Hetzner: *host.Hetzner, Options: *j.Changes.Create, NetworkID: j.Changes.Network.ID,
		Desired: j.Run.Desired, Labels: host.Labels, User: host.SSH.User, Port: host.SSH.Port, BootKey: *m.BootKey,
	})
	j.ordering = false
	if err != nil {
		kind := failure.KindOf(err)
		if kind == failure.Permanent || kind == failure.SoldOut {
			m.ProviderState = protocol.ProviderAbsent
		}
		return protocol.ServerObservation{}, err
	}
	m.ProviderID, m.CloudLabels, m.NeedsRecovery, j.Created = ordered.ID, host.Labels, false, true
	note := fmt.Sprintf("created %s (%s, %s) with ID %d", m.CloudName, serverType, host.Hetzner.Image, ordered.ID)
	if ordered.AlreadyExisted {
		note = fmt.Sprintf("adopted %s with ID %d, made by an order whose reply was lost", m.CloudName, ordered.ID)
	}
	j.server.LogServerEvent(note, j.cause(ctx))
	j.inheritImage(ctx)
	return j.observeChange(ctx, ordered.ActionIDs)
}

// inheritImage starts a new machine's ledger.
func (j *job) inheritImage(ctx workflow.Context) {
	j.server.Reset()
	for _, baked := range j.Changes.Create.BakedTasks {
		entry := j.server.Find(baked.Task)
		if entry != nil {
			j.server.UnmarkedTasks = append(j.server.UnmarkedTasks, entry.Task)
			j.server.AdoptInstalled(baked.Task, baked.Content, "in image "+j.server.Host.Hetzner.Image, j.cause(ctx))
			entry.Inputs = baked.Inputs
		}
	}
}
