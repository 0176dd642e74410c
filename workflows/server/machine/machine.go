// Package machine is the part of a server's job that works on the server's machine at Hetzner, through the API.
//
// Machine creates, resizes, snapshots and deletes the machine itself. Attachments gives it its volumes, its floating
// IPs and its network's default route. Start with Machine.Reconcile in this file, and then read create.go.
//
// Every method looks at the stored state before it acts, so that it can be repeated after a continue-as-new.
package machine

import (
	"maps"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Inputs is what a Machine reads, beside its own state.
type Inputs struct {
	Access hetzneraccess.Access
	// Changes is what the approved plan allows. No machine is created, deleted or taken to be gone unless it says so.
	Changes changeset.ServerWork
	// ShouldPowerOn reports whether the machine is to be started if it is found off.
	ShouldPowerOn func() bool
}

// Machine is one server's machine.
type Machine struct {
	env           jobenv.Env
	api           api
	changes       changeset.ServerWork
	shouldPowerOn func() bool

	status   *protocol.ProviderStatus
	progress *protocol.MachineProgress

	// observed is the last observation of the machine. It is not stored: every operation observes the machine before
	// it depends on this.
	observed protocol.ServerObservation
	// creating is true while a request to create the machine is in flight.
	creating bool
}

// New returns the part that works on status and progress.
func New(env jobenv.Env, status *protocol.ProviderStatus, progress *protocol.MachineProgress, inputs Inputs) *Machine {
	return &Machine{
		env:           env,
		api:           newAPI(env, inputs.Access),
		changes:       inputs.Changes,
		shouldPowerOn: inputs.ShouldPowerOn,
		status:        status,
		progress:      progress,
	}
}

// HasID reports whether the state knows the machine's ID at Hetzner.
func (m *Machine) HasID() bool {
	return m.status.HetznerID != 0
}

// MayExist reports whether the machine has been created, or a request to create it may have been sent.
func (m *Machine) MayExist() bool {
	return m.status.HetznerName != ""
}

// IsGone reports whether the plan found that the machine no longer exists, or no longer belongs to the cluster.
// The plan names the machine by its ID, so this is false again once the job has forgotten that ID.
func (m *Machine) IsGone() bool {
	return m.HasID() && m.status.HetznerID == m.changes.GoneID
}

// NeedsReplacement reports whether the plan replaces the present machine. The plan names that by its ID, so this is
// false once the job has forgotten the old machine, and stays false for the new one. A job that continues as new
// therefore does not replace the server twice.
func (m *Machine) NeedsReplacement() bool {
	return m.HasID() && m.status.HetznerID == m.changes.ReplaceID
}

// SetState records a state that was learnt without the API. For an existing host, SSH is the only source.
func (m *Machine) SetState(state protocol.ProviderState) {
	m.status.ProviderState = state
}

// Bind makes the Hetzner server with the given ID this server's machine.
func (m *Machine) Bind(id int64) {
	m.status.HetznerID = id
	m.ReserveName()
}

// ReserveName stores the name that the machine gets at Hetzner.
func (m *Machine) ReserveName() {
	m.status.HetznerName = m.wantedName()
}

// Observe reads the machine's state and addresses. It fails if the machine has been deleted since the plan.
func (m *Machine) Observe(ctx workflow.Context) error {
	if err := m.observe(ctx, m.ref()); err != nil {
		return err
	}
	if m.observed.State == protocol.ProviderAbsent {
		return failure.Permanent.Errorf("%s has just been deleted; apply again to create a new one", m.status.HetznerName)
	}
	return nil
}

// ReconcileNetwork attaches the observed machine to the cluster's network, or detaches it from a network that the
// cluster no longer wants.
func (m *Machine) ReconcileNetwork(ctx workflow.Context) error {
	if m.observed.State == protocol.ProviderAbsent || m.observed.ActionError != "" {
		return nil
	}

	isIn := func(networkID int64) bool { return m.observed.Server.AddressIn(networkID).IsValid() }
	request := protocol.ServerNetworkRequest{HetznerServerRef: m.ref()}
	var event string
	switch {
	case isIn(m.changes.LeaveNetworkID):
		request.NetworkID = m.changes.LeaveNetworkID
		event = "left the network"
	case m.changes.Network.ID != 0 && !isIn(m.changes.Network.ID):
		request.NetworkID = m.changes.Network.ID
		request.Subnet = m.env.Host.Hetzner.Subnet
		event = "joined the network"
	default:
		return nil
	}

	options := wf.Options("change the network of " + request.Name)
	if _, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.ChangeServerNetwork, request); err != nil {
		return err
	}
	m.env.LogEvent(ctx, event)
	return m.observeAfterChange(ctx, nil)
}

// Reconcile makes sure that the observed machine runs, and has the name, labels and protection that it should.
func (m *Machine) Reconcile(ctx workflow.Context) error {
	if err := m.ensureRunning(ctx); err != nil {
		return err
	}
	return m.reconcileMetadata(ctx)
}

// reconcileMetadata corrects the observed machine's name, labels and delete protection.
func (m *Machine) reconcileMetadata(ctx workflow.Context) error {
	actual := m.observed.Server
	host := m.env.Host
	owner := m.env.Run.Owner

	// The spec's labels take the place of those that it had before, and the protection label follows the spec.
	labels := owner.Labels(actual.Labels, m.status.HetznerLabels, host.Labels)
	labels = owner.Labels(labels, ownership.OptionalLabels(), ownership.ProtectionLabels(host.Protect))

	request := protocol.UpdateServerRequest{
		HetznerServerRef: m.ref(),
		Labels:           labels,
		Protect:          host.Protect,
	}
	request.Name = m.wantedName()

	//workflowcheck:ignore Equality does not depend on the order of iteration.
	labelsDiffer := !maps.Equal(labels, actual.Labels)
	lacksProtection := host.Protect && !actual.Protected
	if request.Name != actual.Name || labelsDiffer || lacksProtection {
		options := wf.Options("update " + request.Name)
		if _, err := wf.ExecuteWithRetry(ctx, m.api.retry, options, protocol.UpdateServer, request); err != nil {
			return err
		}
		m.env.LogEvent(ctx, "updated the name, labels and protection of "+request.Name)
	}

	m.status.HetznerName = request.Name
	m.status.HetznerLabels = host.Labels
	return nil
}

// observeAfterChange observes a machine that has just been changed, once the given Hetzner actions have ended.
func (m *Machine) observeAfterChange(ctx workflow.Context, actionIDs []int64) error {
	ref := m.ref()
	ref.ActionIDs = actionIDs
	ref.NeedsFreshListing = true
	if len(actionIDs) > 0 {
		*m.env.WaitingFor = "the server to boot"
	}
	return m.observe(ctx, ref)
}

func (m *Machine) observe(ctx workflow.Context, ref protocol.HetznerServerRef) error {
	observed, err := wf.ExecuteWithRetry(ctx, m.api.retry, observeOptions(ref), protocol.ObserveServer, ref)
	m.observed = observed
	if err != nil {
		// A cancel says nothing about the machine, but an API that does not answer makes its state unknown.
		if ctx.Err() == nil {
			m.status.ProviderState = protocol.ProviderUnknown
		}
		return err
	}

	m.status.ProviderState = observed.State
	m.status.PublicIP = observed.Server.IPv4
	m.status.PrivateIP = observed.Server.PrivateIP(m.changes.Network.ID)
	return nil
}

func observeOptions(ref protocol.HetznerServerRef) workflow.ActivityOptions {
	return wf.Options("observe server " + ref.Name)
}

func (m *Machine) ref() protocol.HetznerServerRef {
	return protocol.HetznerServerRef{
		Account:       m.api.account,
		Name:          m.status.HetznerName,
		ID:            m.status.HetznerID,
		Nonce:         m.env.Run.Nonce,
		AllowAdoption: m.env.Run.Operation == cluster.Adopt,
	}
}

func (m *Machine) wantedName() string {
	return desired.HetznerName(m.env.Cluster, m.env.Server)
}
