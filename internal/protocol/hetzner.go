package protocol

import (
	"net/netip"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// Activities that change a Hetzner project.
const (
	// ApplyStoredStep carries out a run's step on a shared resource, and ApplyStep a server's step on one of its own.
	ApplyStoredStep ChangeActivity[StepRef, AppliedStep]               = "TakeRunStep"
	ApplyStep       ChangeActivity[ApplyStepRequest, cluster.Resource] = "TakeStep"

	CreateServer ChangeActivity[CreateServerRequest, ServerActions] = "CreateServer"
	// ObserveServer waits for a server to be running, off or gone.
	ObserveServer ChangeActivity[HetznerServerRef, ServerObservation] = "ObserveServer"
	StartServer   ChangeActivity[HetznerServerRef, ServerActions]     = "StartServer"
	// ApplyServerFirewall succeeds once a firewall is in effect on a server.
	ApplyServerFirewall ChangeActivity[ServerFirewallRequest, None] = "ApplyServerFirewall"
	// StopServer asks the guest to shut down, and reports whether it has done so a while later.
	StopServer          ChangeActivity[HetznerServerRef, bool]       = "StopServer"
	ResizeServer        ChangeActivity[ResizeServerRequest, None]    = "ResizeServer"
	ChangeServerNetwork ChangeActivity[ServerNetworkRequest, None]   = "MoveServer"
	UpdateServer        ChangeActivity[UpdateServerRequest, None]    = "UpdateServer"
	SnapshotServer      ChangeActivity[SnapshotServerRequest, int64] = "SnapshotServer"
	DeleteServer        ChangeActivity[HetznerServerRef, None]       = "DeleteServer"
)

// StepRef names a step of a stored change set. The indexes of the removal steps follow those of the setup steps.
type StepRef struct {
	hetzneraccess.Account
	ChangeSet digest.Digest `json:"preview"`
	Index     int           `json:"index"`
	// AfterFailure is true once the run has failed to remove something.
	AfterFailure bool `json:"after_failure,omitempty"`
}

// AppliedStep is the resource that a step was about, and a note for the run's result.
// It is empty for a step that was skipped.
type AppliedStep struct {
	cluster.Resource
	Note string `json:"note,omitempty"`
}

// ApplyStepRequest holds a step on a resource that belongs to one server, such as its volume.
type ApplyStepRequest struct {
	hetzneraccess.Account
	Step changeset.Step `json:"step"`
}

// CreateServerRequest is the input of CreateServer.
type CreateServerRequest struct {
	hetzneraccess.Account
	Name      string                  `json:"name"`
	Type      string                  `json:"type"`
	Hetzner   desired.HetznerServer   `json:"hetzner"`
	Options   changeset.CreateOptions `json:"purchase"`
	NetworkID int64                   `json:"network,omitempty"`
	// Desired names the desired state, which has the server's user data.
	Desired digest.Digest     `json:"plan"`
	Labels  map[string]string `json:"labels,omitempty"`
	User    string            `json:"user"`
	Port    int               `json:"port"`
	BootKey BootKey           `json:"boot_key"`
	// HasSudoPassword is true if the spec gives the server an ssh.sudo_password.
	HasSudoPassword bool `json:"has_sudo_password,omitempty"`
}

// ServerActions identifies a server, and the Hetzner actions that have been started on it.
type ServerActions struct {
	ID        int64   `json:"id"`
	ActionIDs []int64 `json:"actions,omitempty"`
	// AlreadyExisted is true if an earlier attempt had created the server.
	AlreadyExisted bool `json:"adopted,omitempty"`
}

// HetznerServerRef identifies a server by its ID or, if that was never recorded, by its name.
type HetznerServerRef struct {
	hetzneraccess.Account
	Name      string  `json:"name"`
	ID        int64   `json:"id,omitempty"`
	ActionIDs []int64 `json:"actions,omitempty"`
	// Nonce identifies the run. The servers of one run share their listings of the project.
	Nonce string `json:"nonce"`
	// NeedsFreshListing rules out any listing from before this call.
	NeedsFreshListing bool `json:"changed,omitempty"`
	// AfterShutdown makes ObserveServer find out whether a shutdown is under way, and wait a while for it.
	AfterShutdown bool `json:"after_shutdown,omitempty"`
	// AllowAdoption accepts a server that belongs to no cluster.
	AllowAdoption bool `json:"take_over,omitempty"`
}

// ServerObservation is what Hetzner's API reports about a server.
type ServerObservation struct {
	State  ProviderState    `json:"state"`
	Server inventory.Server `json:"server,omitzero"`
	// ActionError says which of the given actions have failed, and why. SoldOut is true if Hetzner had no capacity.
	ActionError string `json:"action_error,omitempty"`
	SoldOut     bool   `json:"sold_out,omitempty"`
	// CreateFailed is true if Hetzner could not create the server, but lists it all the same.
	CreateFailed bool `json:"create_failed,omitempty"`
	// ShutdownPending is true if the server has been asked to shut down, and still runs.
	ShutdownPending bool `json:"shutdown_pending,omitempty"`
}

// UpdateServerRequest gives a server the name, the labels and the protection that it should have.
type UpdateServerRequest struct {
	HetznerServerRef
	Labels  map[string]string `json:"labels"`
	Protect bool              `json:"protect,omitempty"`
}

// ResizeServerRequest changes the type of a server that is off.
type ResizeServerRequest struct {
	HetznerServerRef
	Type string `json:"type"`
}

// ServerNetworkRequest attaches a server to a subnet or, if Subnet is zero, detaches it from the network.
type ServerNetworkRequest struct {
	HetznerServerRef
	NetworkID int64        `json:"network"`
	Subnet    netip.Prefix `json:"subnet,omitzero"`
}

// ServerFirewallRequest names a server, and the firewall that it must be behind.
type ServerFirewallRequest struct {
	HetznerServerRef
	Firewall cluster.Resource `json:"firewall"`
}

// SnapshotServerRequest creates an image from a server that is off.
type SnapshotServerRequest struct {
	HetznerServerRef
	Image      string                `json:"image"`
	BakedTasks []changeset.BakedTask `json:"baked,omitempty"`
}
