package protocol

import (
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
)

// Activities on the Hetzner API.
const (
	// CheckProject returns a hash of the token, once that is known to be the cluster's project's.
	CheckProject  Activity[ProjectCheck, digest.Digest] = "CheckProject"
	EnsureSSHKeys Activity[KeyUpload, []CloudKey]       = "EnsureSSHKeys"
	DeleteSSHKeys Activity[Account, None]               = "DeleteSSHKeys"
	CreateServer  Activity[Order, Ordered]              = "CreateServer"
	// ObserveServer waits for a server to be running, off or gone.
	ObserveServer Activity[CloudServer, Observation] = "ObserveServer"
	StartServer   Activity[CloudServer, Ordered]     = "StartServer"
	UpdateServer  Activity[ServerUpdate, None]       = "UpdateServer"
	DeleteServer  Activity[CloudServer, None]        = "DeleteServer"
)

// Account is a cluster's standing in a project.
type Account struct {
	Cloud Cloud           `json:"cloud"`
	Owner ownership.Owner `json:"owner"`
}

// ProjectCheck asks whether a token works and is for the right project, and whether the
// names of the plan's selected servers are free or the cluster's own.
type ProjectCheck struct {
	Account
	Project  cluster.Project `json:"project,omitzero"`
	Plan     digest.Digest   `json:"plan,omitempty"`
	Selected dag.Set         `json:"selected,omitempty"`
}

// CloudKey is a login key in a Hetzner project.
type CloudKey struct {
	// Name is the key's name in the plan.
	Name   string      `json:"name"`
	Public hostkey.Key `json:"public"`
	ID     int64       `json:"id,omitempty"`
}

// KeyUpload asks for keys to be in the project.
type KeyUpload struct {
	Account
	Keys []CloudKey `json:"keys"`
}

// Order asks for a server.
type Order struct {
	Account
	Name    string            `json:"name"`
	Hetzner plan.Hetzner      `json:"hetzner"`
	Labels  map[string]string `json:"labels,omitempty"`
	User    string            `json:"user"`
	Port    int               `json:"port"`
	Key     CloudKey          `json:"key"`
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
}

// Observation is what the provider says of a server.
type Observation struct {
	State     ProviderState     `json:"state"`
	Name      string            `json:"name,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Hetzner   plan.Hetzner      `json:"hetzner,omitzero"`
	PublicIP  string            `json:"public_ip,omitempty"`
	PrivateIP string            `json:"private_ip,omitempty"`
	// ActionError says why one of the given actions failed.
	ActionError string `json:"action_error,omitempty"`
}

// ServerUpdate gives a server the name and the labels that it should have.
type ServerUpdate struct {
	CloudServer
	Labels map[string]string `json:"labels"`
}
