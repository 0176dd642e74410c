package protocol

import (
	"time"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
)

// ProviderState is the state in which a machine was last observed.
type ProviderState string

// The provider states. An existing host is running if SSH answered, and unknown otherwise.
const (
	ProviderRunning ProviderState = "running"
	ProviderOff     ProviderState = "off"
	ProviderAbsent  ProviderState = "absent"
	ProviderUnknown ProviderState = "unknown"
)

// Machine is what is known about one physical or virtual machine. All of it is discarded with the machine. That ties
// a pinned host key to a server ID, and not to an address that Hetzner may give to another server.
//
// During a job, each of the embedded structs is written by one package under workflows/server. Embedding keeps their
// fields at the top level of the JSON.
type Machine struct {
	ProviderStatus
	HostStatus
	NodeStatus

	// InService is true once all the server's tasks have been completed. From then on, a change needs a rollout slot.
	InService bool `json:"in_service,omitempty"`
	// UnmarkedTasks names the tasks that came installed in the machine's image, and have no markers on the host yet.
	UnmarkedTasks []string `json:"unmarked,omitempty"`
	// DrainedBySpec is true while the server is out of service because its state in the spec is draining.
	DrainedBySpec bool `json:"drained,omitempty"`
	// SetupIncomplete is true if the last apply did not get as far as the tasks.
	SetupIncomplete bool `json:"unfinished,omitempty"`
	// NeedsRecovery is true if a recovery has begun, and has not yet read the markers on the host.
	NeedsRecovery bool `json:"unrecovered,omitempty"`
	// SyncedAt is the start time of the last sync that had something to record.
	SyncedAt time.Time `json:"synced_at,omitzero"`
}

// ProviderStatus is what is known about a machine from outside.
type ProviderStatus struct {
	ProviderState ProviderState `json:"provider_state"`
	// HetznerID is the server's ID at Hetzner. It is zero for an existing host.
	HetznerID int64 `json:"provider_id,omitempty"`
	// HetznerName is the server's name at Hetzner. It is stored before the request to create the server is sent, so that
	// the server can be found even if the response is lost.
	HetznerName string `json:"cloud_name,omitempty"`
	// HetznerLabels are the spec's labels as they were last set, so that one that leaves the spec can be removed.
	HetznerLabels map[string]string `json:"cloud_labels,omitempty"`
	PublicIP      string            `json:"public_ip,omitempty"`
	PrivateIP     string            `json:"private_ip,omitempty"`
	Volumes       cluster.Resources `json:"volumes,omitempty"`
	// AwaitsFirewall is true from when the spec gives the server a firewall, or a run finds it missing, until a run has
	// seen it in effect.
	AwaitsFirewall bool `json:"awaits_firewall,omitempty"`
	// StoppedBySlipway is true from just before Slipway shuts the machine down until it is seen to run again.
	StoppedBySlipway bool `json:"stopped,omitempty"`
}

// HostStatus is what is known about a machine through SSH.
type HostStatus struct {
	// HostKey is the pinned host key. It is empty until the host has been reached.
	HostKey hostkey.Key `json:"host_key,omitempty"`
	// BootKey is the temporary host key of a new machine, until the host is seen to have stopped using it.
	BootKey *BootKey `json:"boot_key,omitempty"`
	// LastWorkingLogin is set while a run tries a login that has not worked yet.
	LastWorkingLogin *WorkingLogin `json:"proven_login,omitempty"`
	// Dir is where Slipway's files are on the host.
	Dir     string     `json:"dir,omitempty"`
	Bastion BastionPin `json:"bastion,omitzero"`
	// OuterBastions has the pins of the bastions in front of that one, beginning with the nearest to it.
	OuterBastions []BastionPin `json:"outer_bastions,omitempty"`
	// HasTeamKeys is true while the login user's authorized_keys may hold a block that Slipway manages.
	HasTeamKeys bool `json:"has_team_keys,omitempty"`
	// Guest is the configuration that the machine was last given, or nil if that is not known.
	Guest *GuestConfig `json:"guest,omitempty"`
	// Unreachable is true if the last sync got no answer over SSH.
	Unreachable bool `json:"unreachable,omitempty"`
}

// NodeStatus is what is known about a machine's Kubernetes node.
type NodeStatus struct {
	// NodeName is fixed when the node joins, and survives a rename of the server.
	NodeName string `json:"node_name,omitempty"`
	// NodeVersion is the node's version of Kubernetes. It is empty if that is not known.
	NodeVersion string `json:"node_version,omitempty"`
	// Cordoned is true while the node may have a temporary cordon, which Slipway set for the time of a change.
	Cordoned bool `json:"cordoned,omitempty"`
}

// BootKey is the host key with which a new machine boots. It is sent in user data, where it cannot be kept secret for
// long, so the host replaces it on first contact.
type BootKey struct {
	Public  hostkey.Key `json:"public"`
	Private seal.Sealed `json:"private"`
}

// ShouldPowerOn reports whether an apply starts the machine if it finds it off. It does so if Slipway shut the
// machine down, or created it and has never reached it. A machine that someone else has switched off stays off.
func (m *Machine) ShouldPowerOn() bool {
	neverReached := m.BootKey != nil && m.HostKey == ""
	return m.StoppedBySlipway || neverReached
}

// HasGuestConfig reports whether the machine may have mounts, addresses or routes that Slipway configured.
func (h *HostStatus) HasGuestConfig() bool {
	return h.Guest != nil && !h.Guest.IsZero()
}
