package protocol

import (
	"net/netip"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Activities that change a Hetzner project.
const (
	ApplyStoredStep ChangeActivity[StepRef, AppliedStep]               = "TakeRunStep"
	ApplyStep       ChangeActivity[ApplyStepRequest, cluster.Resource] = "TakeStep"

	CreateServer ChangeActivity[CreateServerRequest, ServerActions] = "CreateServer"
	// ObserveServer waits for a server to be running, off or gone.
	ObserveServer ChangeActivity[HetznerServerRef, ServerObservation] = "ObserveServer"
	StartServer   ChangeActivity[HetznerServerRef, ServerActions]     = "StartServer"
	// StopServer asks the guest to shut down, and reports whether it has done so a while later.
	StopServer          ChangeActivity[HetznerServerRef, bool]       = "StopServer"
	ResizeServer        ChangeActivity[ResizeServerRequest, None]    = "ResizeServer"
	ChangeServerNetwork ChangeActivity[ServerNetworkRequest, None]   = "MoveServer"
	UpdateServer        ChangeActivity[UpdateServerRequest, None]    = "UpdateServer"
	SnapshotServer      ChangeActivity[SnapshotServerRequest, int64] = "SnapshotServer"
	DeleteServer        ChangeActivity[HetznerServerRef, None]       = "DeleteServer"
)

// HetznerAccount is a cluster's standing in a project.
type HetznerAccount struct {
	Access HetznerAccess   `json:"cloud"`
	Owner  ownership.Owner `json:"owner"`
}

// StepRef points at a step of a stored preview. The removals are counted on from the setup.
type StepRef struct {
	HetznerAccount
	ChangeSet digest.Digest `json:"preview"`
	Index     int           `json:"index"`
	// AfterFailure is true once something could not be removed.
	AfterFailure bool `json:"after_failure,omitempty"`
}

// AppliedStep is a step's resource, and a line for people. It is empty for a step that was left out.
type AppliedStep struct {
	cluster.Resource
	Note string `json:"note,omitempty"`
}

// ApplyStepRequest is a step that a server takes for itself.
type ApplyStepRequest struct {
	HetznerAccount
	Step changeset.Step `json:"step"`
}

// CreateServerRequest asks for a server.
type CreateServerRequest struct {
	HetznerAccount
	Name      string                  `json:"name"`
	Type      string                  `json:"type"`
	Hetzner   desired.HetznerServer   `json:"hetzner"`
	Options   changeset.CreateOptions `json:"purchase"`
	NetworkID int64                   `json:"network,omitempty"`
	// Desired has the user data.
	Desired digest.Digest     `json:"plan"`
	Labels  map[string]string `json:"labels,omitempty"`
	User    string            `json:"user"`
	Port    int               `json:"port"`
	BootKey BootKey           `json:"boot_key"`
}

// ServerActions is a server with work under way on it.
type ServerActions struct {
	ID        int64   `json:"id"`
	ActionIDs []int64 `json:"actions,omitempty"`
	// AlreadyExisted is true if an earlier order had made it.
	AlreadyExisted bool `json:"adopted,omitempty"`
}

// HetznerServerRef points at a server: by ID, or by name where the ID was never learnt.
type HetznerServerRef struct {
	HetznerAccount
	Name      string  `json:"name"`
	ID        int64   `json:"id,omitempty"`
	ActionIDs []int64 `json:"actions,omitempty"`
	// Nonce is the run's. Servers in one run share their listings.
	Nonce string `json:"nonce"`
	// NeedsFreshListing is true if no listing from before this call will do.
	NeedsFreshListing bool `json:"changed,omitempty"`
	// AfterShutdown has ObserveServer find out whether a shutdown is under way, and wait a while for it.
	AfterShutdown bool `json:"after_shutdown,omitempty"`
	// AllowAdoption allows a server that is no cluster's.
	AllowAdoption bool `json:"take_over,omitempty"`
}

// ServerObservation is what the provider says of a server.
type ServerObservation struct {
	State  ProviderState    `json:"state"`
	Server inventory.Server `json:"server,omitzero"`
	// ActionError says why one of the given actions failed; SoldOut, whether that was for want of room.
	ActionError string `json:"action_error,omitempty"`
	SoldOut     bool   `json:"sold_out,omitempty"`
	// ShutdownPending is true if the server has been asked to shut down, and still runs.
	ShutdownPending bool `json:"shutdown_pending,omitempty"`
}

// UpdateServerRequest gives a server the name, the labels and the protection that it should have.
type UpdateServerRequest struct {
	HetznerServerRef
	Labels  map[string]string `json:"labels"`
	Protect bool              `json:"protect,omitempty"`
}

// ResizeServerRequest gives a server that is off another type.
type ResizeServerRequest struct {
	HetznerServerRef
	Type string `json:"type"`
}

// ServerNetworkRequest puts a server into a subnet or, with none, takes it out of the network.
type ServerNetworkRequest struct {
	HetznerServerRef
	NetworkID int64        `json:"network"`
	Subnet    netip.Prefix `json:"subnet,omitzero"`
}

// SnapshotServerRequest makes an image of a server that is off.
type SnapshotServerRequest struct {
	HetznerServerRef
	Image      string                `json:"image"`
	BakedTasks []changeset.BakedTask `json:"baked,omitempty"`
}
