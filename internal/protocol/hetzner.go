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
	TakeRunStep ChangeActivity[StepRef, StepTaken]          = "TakeRunStep"
	TakeStep    ChangeActivity[StepOrder, cluster.Resource] = "TakeStep"

	CreateServer ChangeActivity[Order, Ordered] = "CreateServer"
	// ObserveServer waits for a server to be running, off or gone.
	ObserveServer ChangeActivity[CloudServer, Observation] = "ObserveServer"
	StartServer   ChangeActivity[CloudServer, Ordered]     = "StartServer"
	// StopServer asks the guest to shut down, and reports whether it has done so a while later.
	StopServer     ChangeActivity[CloudServer, bool]  = "StopServer"
	ResizeServer   ChangeActivity[Resize, None]       = "ResizeServer"
	MoveServer     ChangeActivity[NetworkMove, None]  = "MoveServer"
	UpdateServer   ChangeActivity[ServerUpdate, None] = "UpdateServer"
	SnapshotServer ChangeActivity[Snapshot, int64]    = "SnapshotServer"
	DeleteServer   ChangeActivity[CloudServer, None]  = "DeleteServer"
)

// Account is a cluster's standing in a project.
type Account struct {
	Cloud Cloud           `json:"cloud"`
	Owner ownership.Owner `json:"owner"`
}

// StepRef points at a step of a stored preview. The removals are counted on from the setup.
type StepRef struct {
	Account
	Preview digest.Digest `json:"preview"`
	Index   int           `json:"index"`
	// AfterFailure is true once something could not be removed.
	AfterFailure bool `json:"after_failure,omitempty"`
}

// StepTaken is a step's resource, and a line for people. It is empty for a step that was left out.
type StepTaken struct {
	cluster.Resource
	Note string `json:"note,omitempty"`
}

// StepOrder is a step that a server takes for itself.
type StepOrder struct {
	Account
	Step changeset.Step `json:"step"`
}

// Order asks for a server.
type Order struct {
	Account
	Name     string             `json:"name"`
	Type     string             `json:"type"`
	Hetzner  desired.Hetzner    `json:"hetzner"`
	Purchase changeset.Purchase `json:"purchase"`
	Network  int64              `json:"network,omitempty"`
	// Plan has the user data.
	Plan    digest.Digest     `json:"plan"`
	Labels  map[string]string `json:"labels,omitempty"`
	User    string            `json:"user"`
	Port    int               `json:"port"`
	BootKey BootKey           `json:"boot_key"`
}

// Ordered is a server with work under way on it.
type Ordered struct {
	ID      int64   `json:"id"`
	Actions []int64 `json:"actions,omitempty"`
	// Adopted is true if an earlier order had made it.
	Adopted bool `json:"adopted,omitempty"`
}

// CloudServer points at a server: by ID, or by name where the ID was never learnt.
type CloudServer struct {
	Account
	Name    string  `json:"name"`
	ID      int64   `json:"id,omitempty"`
	Actions []int64 `json:"actions,omitempty"`
	// Nonce is the run's. Servers in one run share their listings.
	Nonce string `json:"nonce"`
	// Changed is true if no listing from before this call will do.
	Changed bool `json:"changed,omitempty"`
	// AfterShutdown has ObserveServer find out whether a shutdown is under way, and wait a while for it.
	AfterShutdown bool `json:"after_shutdown,omitempty"`
	// TakeOver allows a server that is no cluster's.
	TakeOver bool `json:"take_over,omitempty"`
}

// Observation is what the provider says of a server.
type Observation struct {
	State  ProviderState    `json:"state"`
	Server inventory.Server `json:"server,omitzero"`
	// ActionError says why one of the given actions failed; SoldOut, whether that was for want of room.
	ActionError string `json:"action_error,omitempty"`
	SoldOut     bool   `json:"sold_out,omitempty"`
	// ShutdownPending is true if the server has been asked to shut down, and still runs.
	ShutdownPending bool `json:"shutdown_pending,omitempty"`
}

// ServerUpdate gives a server the name, the labels and the protection that it should have.
type ServerUpdate struct {
	CloudServer
	Labels  map[string]string `json:"labels"`
	Protect bool              `json:"protect,omitempty"`
}

// Resize gives a server that is off another type.
type Resize struct {
	CloudServer
	Type string `json:"type"`
}

// NetworkMove puts a server into a subnet or, with none, takes it out of the network.
type NetworkMove struct {
	CloudServer
	Network int64        `json:"network"`
	Subnet  netip.Prefix `json:"subnet,omitzero"`
}

// Snapshot makes an image of a server that is off.
type Snapshot struct {
	CloudServer
	Image string            `json:"image"`
	Baked []changeset.Baked `json:"baked,omitempty"`
}
