package server

import (
	"fmt"
	"maps"
	"net/netip"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// provision makes the machine what the orders say.
func (j *job) provision(ctx workflow.Context) error {
	return j.undoTakedown(ctx, j.carryOutOrders(ctx))
}

// carryOutOrders looks at the state before each part, so that it can be repeated.
func (j *job) carryOutOrders(ctx workflow.Context) error {
	m := &j.server.Machine
	seen, err := j.obtain(ctx)
	if err == nil {
		seen, err = j.placeInNetwork(ctx, seen)
	}
	if err == nil && j.Changes.ResizeTo != "" && seen.Server.Type != j.Changes.ResizeTo {
		seen, err = j.resize(ctx, seen)
	}
	if err == nil && seen.State == protocol.ProviderOff && seen.ActionError == "" && m.ShouldPowerOn() {
		seen, err = j.powerOn(ctx)
	}
	switch {
	case err != nil:
		return err
	case seen.ActionError != "":
		return failure.Permanent.Errorf("Hetzner could not bring up %s: %s; apply again to retry", m.CloudName, seen.ActionError)
	case seen.State != protocol.ProviderRunning:
		return failure.Permanent.Errorf("%s is %s at Hetzner; start it and apply again, or use --exclude %s", m.CloudName, seen.State, j.server.Name)
	}
	m.StoppedBySlipway = false
	if err := j.reconcile(ctx, seen.Server); err != nil {
		return err
	}
	return j.attachVolumes(ctx)
}

// obtain returns the machine that is there, or else a new one. None counts as gone or is deleted unless the plan said so.
func (j *job) obtain(ctx workflow.Context) (seen protocol.ServerObservation, err error) {
	m := &j.server.Machine
	switch m.ProviderID {
	case 0:
	case j.Changes.GoneID:
		if err := j.bury(ctx); err != nil {
			return seen, err
		}
		j.server.LogServerEvent(fmt.Sprintf("server %d no longer exists; making a new one, whose tasks start afresh", m.ProviderID), j.cause(ctx))
		j.forgetMachine()
	case j.Changes.ReplaceID:
		err = j.takeTurn(ctx)
		if err == nil {
			err = j.vacate(ctx, true)
		}
		if err == nil {
			err = j.deleteMachine(ctx)
		}
		if err != nil {
			return seen, err
		}
		j.forgetMachine()
	default:
		seen, err = j.observe(ctx, j.cloudServer())
		if err == nil && seen.State == protocol.ProviderAbsent {
			err = failure.Permanent.Errorf("%s has just been deleted; apply again to make a new one", m.CloudName)
		}
		return seen, err
	}
	if j.Changes.Create == nil {
		return seen, failure.Permanent.Errorf("the plan did not foresee making this server; apply again")
	}
	return j.buy(ctx)
}

func (j *job) forgetMachine() {
	j.server.Machine = protocol.Machine{ProviderState: protocol.ProviderAbsent, SetupIncomplete: true}
	j.server.Reset()
}

func (j *job) placeInNetwork(ctx workflow.Context, seen protocol.ServerObservation) (protocol.ServerObservation, error) {
	move, note := protocol.ServerNetworkRequest{HetznerServerRef: j.cloudServer(), NetworkID: j.Changes.Network.ID, Subnet: j.server.Host.Hetzner.Subnet}, "joined the network"
	switch {
	case seen.State == protocol.ProviderAbsent || seen.ActionError != "":
		return seen, nil
	case seen.Server.AddressIn(j.Changes.LeaveNetworkID).IsValid():
		move.NetworkID, move.Subnet, note = j.Changes.LeaveNetworkID, netip.Prefix{}, "left the network"
	case move.NetworkID == 0 || seen.Server.AddressIn(move.NetworkID).IsValid():
		return seen, nil
	}
	if _, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.Options("change the network of "+move.Name), protocol.ChangeServerNetwork, move); err != nil {
		return seen, err
	}
	j.server.LogServerEvent(note, j.cause(ctx))
	return j.observeChange(ctx, nil)
}

// observeChange looks at a server that has just been acted on.
func (j *job) observeChange(ctx workflow.Context, actions []int64) (protocol.ServerObservation, error) {
	ref := j.cloudServer()
	ref.ActionIDs, ref.NeedsFreshListing = actions, true
	if len(actions) > 0 {
		j.WaitingFor = "the server to boot"
	}
	return j.observe(ctx, ref)
}

func (j *job) observe(ctx workflow.Context, ref protocol.HetznerServerRef) (protocol.ServerObservation, error) {
	m := &j.server.Machine
	seen, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.Options("look at server "+m.CloudName), protocol.ObserveServer, ref)
	if err == nil {
		m.ProviderState, m.PublicIP, m.PrivateIP = seen.State, seen.Server.IPv4, seen.Server.PrivateIP(j.Changes.Network.ID)
	} else if ctx.Err() == nil {
		m.ProviderState = protocol.ProviderUnknown
	}
	return seen, err
}

// reconcile corrects the name, the labels and the protection.
func (j *job) reconcile(ctx workflow.Context, actual inventory.Server) error {
	m, host := &j.server.Machine, j.server.Host
	labels := j.Run.Owner.Labels(j.Run.Owner.Labels(actual.Labels, m.CloudLabels, host.Labels), ownership.OptionalLabels(), ownership.ProtectionLabels(host.Protect))
	update := protocol.UpdateServerRequest{HetznerServerRef: j.cloudServer(), Labels: labels, Protect: host.Protect}
	update.Name = desired.HetznerName(j.server.Cluster, j.server.Name)
	//workflowcheck:ignore Equality does not depend on the order of iteration.
	if update.Name != actual.Name || !maps.Equal(update.Labels, actual.Labels) || host.Protect && !actual.Protected {
		if _, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.Options("update "+update.Name), protocol.UpdateServer, update); err != nil {
			return err
		}
		j.server.LogServerEvent("updated the name, labels and protection of "+update.Name, j.cause(ctx))
	}
	m.CloudName, m.CloudLabels = update.Name, host.Labels
	return nil
}

func (j *job) account() protocol.HetznerAccount {
	return protocol.HetznerAccount{Access: j.Hetzner, Owner: j.Run.Owner}
}

func (j *job) cloudServer() protocol.HetznerServerRef {
	return protocol.HetznerServerRef{HetznerAccount: j.account(), Name: j.server.CloudName, ID: j.server.ProviderID, Nonce: j.Run.Nonce, AllowAdoption: j.Run.Operation == cluster.Adopt}
}

func (j *job) cloudPatience() wf.RetryPolicy {
	return wf.RetryPolicy{Subject: "Hetzner's API", Timeout: j.Hetzner.RetryTimeout(), WaitingFor: &j.WaitingFor}
}
