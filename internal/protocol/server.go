package protocol

import (
	"path"
	"time"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// ProviderState is what was last seen of a machine.
type ProviderState string

// The provider states.
const (
	ProviderRunning ProviderState = "running"
	ProviderOff     ProviderState = "off"
	ProviderAbsent  ProviderState = "absent"
	ProviderUnknown ProviderState = "unknown"
)

// ServerState is everything that a Server workflow holds.
type ServerState struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	// Host and the keys are from the last apply, and outlive the server's place in the spec.
	Host desired.Host `json:"host,omitzero"`
	Keys LoginKeys    `json:"keys,omitzero"`
	Machine
	ledger.Ledger
	Job *Job `json:"job,omitempty"`
	// LastEmittedSeq is the Seq of the last event that sinks have had, or would not want.
	LastEmittedSeq int `json:"announced,omitempty"`
	// UnverifiedRun is the run in which the server took a turn that has not ended well. Such a server goes first in the next rollout.
	UnverifiedRun int `json:"unproven_run,omitempty"`
	// Removed is true once the server has been destroyed, or has handed its state to a new name.
	Removed bool `json:"removed,omitempty"`
}

// LoginKeys are the keys for a host and for its bastion.
type LoginKeys struct {
	Host    LoginKey `json:"host,omitzero"`
	Bastion LoginKey `json:"bastion,omitzero"`
}

// KeysFor picks a host's keys from the credentials.
func (c Credentials) KeysFor(host desired.Host) LoginKeys {
	keys := LoginKeys{Host: c.Keys[host.SSH.Key]}
	bastion := host.SSH.Bastion
	if bastion != nil {
		keys.Bastion = c.Keys[bastion.Key]
	}
	return keys
}

// BastionPin is the key that a bastion had on first contact.
type BastionPin struct {
	Address string      `json:"address"`
	Port    int         `json:"port"`
	Key     hostkey.Key `json:"key"`
}

// Machine is what is known of one physical or virtual machine. All of it goes when the machine
// does, which is what ties a pinned host key to a server ID and not to an address.
type Machine struct {
	ProviderState ProviderState `json:"provider_state"`
	ProviderID    int64         `json:"provider_id,omitempty"`
	// CloudName is set before the order goes out, so that a server can be found though the reply never came.
	CloudName   string            `json:"cloud_name,omitempty"`
	CloudLabels map[string]string `json:"cloud_labels,omitempty"`
	PublicIP    string            `json:"public_ip,omitempty"`
	PrivateIP   string            `json:"private_ip,omitempty"`
	HostKey     hostkey.Key       `json:"host_key,omitempty"`
	// BootKey is the throwaway host key, until the host is seen to have stopped using it.
	BootKey *BootKey `json:"boot_key,omitempty"`
	// LastWorkingLogin is the login that last worked, while a run tries another.
	LastWorkingLogin *WorkingLogin `json:"proven_login,omitempty"`
	// Dir is where Slipway's files are on the host.
	Dir     string     `json:"dir,omitempty"`
	Bastion BastionPin `json:"bastion,omitzero"`
	// HasTeamKeys is true while Slipway keeps a block in the user's authorized_keys.
	HasTeamKeys bool `json:"has_team_keys,omitempty"`
	// InService is true once all the server's tasks have been completed. From then on, changes to it roll.
	InService bool              `json:"in_service,omitempty"`
	Volumes   cluster.Resources `json:"volumes,omitempty"`
	// Guest is what the machine was last configured with, or nil if that is not known.
	Guest *GuestConfig `json:"guest,omitempty"`
	// UnmarkedTasks names the tasks from its image that have no completion markers yet.
	UnmarkedTasks []string `json:"unmarked,omitempty"`
	// StoppedBySlipway is true from before Slipway shuts the machine down until it is seen to run again.
	StoppedBySlipway bool `json:"stopped,omitempty"`
	// Unreachable is true if SSH gave a sync no answer. SyncedAt is when the last sync that had news set out.
	Unreachable bool      `json:"unreachable,omitempty"`
	SyncedAt    time.Time `json:"synced_at,omitzero"`
	// NodeName and NodeVersion are those of the machine's Kubernetes node. Cordoned is true while a change's cordon may be on it.
	NodeName    string `json:"node_name,omitempty"`
	NodeVersion string `json:"node_version,omitempty"`
	Cordoned    bool   `json:"cordoned,omitempty"`
	// DrainedBySpec is true while the server is out of service because the spec says so.
	DrainedBySpec bool `json:"drained,omitempty"`
	// SetupIncomplete is true if the last apply did not get as far as the tasks.
	SetupIncomplete bool `json:"unfinished,omitempty"`
	// NeedsRecovery is true if a recovery has yet to read the markers.
	NeedsRecovery bool `json:"unrecovered,omitempty"`
}

// BootKey is a host key that travels in user data, where it cannot be kept secret for long.
type BootKey struct {
	Public  hostkey.Key `json:"public"`
	Private seal.Sealed `json:"private"`
}

// WantedDir is where the spec puts Slipway's files on the host.
func (s *ServerState) WantedDir() string {
	return path.Join(s.Host.SSH.WorkDirOrDefault(), s.Cluster, s.Name)
}

// SetHost takes on what a plan says of the host.
func (s *ServerState) SetHost(host desired.Host, keys LoginKeys) {
	s.Host, s.Keys = host, keys
	if host.Hetzner == nil {
		s.PublicIP, s.PrivateIP = host.Address, host.PrivateAddress
	}
}

// ShouldPowerOn reports whether a machine that is off is so by Slipway's doing. Any other stays off.
func (m *Machine) ShouldPowerOn() bool {
	return m.StoppedBySlipway || m.BootKey != nil && m.HostKey == ""
}

// SSHAddress returns the one that SSH connects to.
func (s *ServerState) SSHAddress() string {
	if s.Host.SSH.PrivateIP {
		return s.PrivateIP
	}
	return s.PublicIP
}

// AsBastion returns what another server needs to connect through this one.
func (s *ServerState) AsBastion() BastionPin {
	return BastionPin{Address: s.SSHAddress(), Port: s.Host.SSH.Port, Key: s.HostKey}
}

// Target returns how to reach the host.
func (s *ServerState) Target() Target {
	settings := s.Host.SSH
	target := Target{Hop: newHop(s.SSHAddress(), settings.Login, s.Keys.Host, s.HostKey), Sudo: settings.Sudo, Dir: s.Dir}
	bastion := settings.Bastion
	if bastion != nil {
		address, pin := bastion.Address, hostkey.Key("")
		if bastion.Server != "" {
			address = s.Bastion.Address
		}
		if s.Bastion.Address == address && s.Bastion.Port == bastion.Port {
			pin = s.Bastion.Key
		}
		target.Via = new(newHop(address, bastion.Login, s.Keys.Bastion, pin))
	}
	return target
}

func newHop(address string, login desired.Login, key LoginKey, pin hostkey.Key) Hop {
	return Hop{Address: address, Port: login.Port, User: login.User, Key: key, Trust: login.Trust.OrPinned(pin)}
}

// AttemptTarget returns where an attempt runs: on the host or, in a folder of its own, on the worker.
func (s *ServerState) AttemptTarget(local bool) Target {
	if local {
		return Target{Local: true, Dir: path.Join(s.Cluster, s.Name)}
	}
	return s.Target()
}
