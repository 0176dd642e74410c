package desired

import (
	"cmp"
	"path"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Built-in tasks that a server gets from its install plan and its desired system.
const (
	InstallTask = "install-plan"
	SystemTask  = "desired-system"
	// EraseProfile is InstallTask's profile that installs. Its default one only looks.
	EraseProfile = "erase"
)

// NodeState is where a server is in its life.
type NodeState string

// The node states.
const (
	NodePending      NodeState = "pending"
	NodeProvisioning NodeState = "provisioning"
	NodeActive       NodeState = "active"
	NodeFailed       NodeState = "failed"
	NodeDraining     NodeState = "draining"
)

// FleetNode is what a spec says of a server as a node of a fleet.
type FleetNode struct {
	MachineID     string            `json:"machine_id,omitempty"`
	Hostname      string            `json:"hostname,omitempty"`
	Class         string            `json:"class,omitempty"`
	Roles         []string          `json:"roles,omitempty"`
	Services      []string          `json:"services,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	RaftPort      int               `json:"raft_port,omitempty"`
	APIPort       int               `json:"api_port,omitempty"`
	NixProfile    string            `json:"nix_profile,omitempty"`
	InstallPlan   InstallPlan       `json:"install_plan,omitzero"`
	DesiredSystem DesiredSystem     `json:"desired_system,omitzero"`
	// State is the desired one.
	State NodeState `json:"state,omitempty"`
}

// InstallPlan says how to put NixOS on an empty machine.
type InstallPlan struct {
	Configuration   string `json:"nixos_configuration,omitempty"`
	FlakeRef        string `json:"flake_ref,omitempty"`
	DiskoConfigPath string `json:"disko_config_path,omitempty"`
	TargetDisk      string `json:"target_disk,omitempty"`
	TargetDiskByID  string `json:"target_disk_by_id,omitempty"`
}

// Disk returns the one to erase. A name such as /dev/sda can be another disk after a reboot, so an ID wins.
func (p InstallPlan) Disk() string {
	if p.TargetDiskByID != "" && !path.IsAbs(p.TargetDiskByID) {
		return "/dev/disk/by-id/" + p.TargetDiskByID
	}
	return cmp.Or(p.TargetDiskByID, p.TargetDisk)
}

// DesiredSystem is the NixOS system that a server should run.
type DesiredSystem struct {
	Configuration     string   `json:"nixos_configuration,omitempty"`
	FlakeRef          string   `json:"flake_ref,omitempty"`
	StorePath         string   `json:"store_path,omitempty"`
	SwitchAction      string   `json:"switch_action,omitempty"`
	HealthCheck       []string `json:"health_check_command,omitempty"`
	RollbackOnFailure *bool    `json:"rollback_on_failure,omitempty"`
}

// IsZero reports whether the spec says nothing of it.
func (s DesiredSystem) IsZero() bool {
	return s.Configuration+s.FlakeRef+s.StorePath+s.SwitchAction == "" && s.HealthCheck == nil && s.RollbackOnFailure == nil
}

// Fleet is what a spec says of its nodes as a whole. Only exports read it.
type Fleet struct {
	ClusterID     string      `json:"cluster_id,omitempty"`
	BootstrapNode string      `json:"bootstrap_node,omitempty"`
	InitialPeers  []string    `json:"initial_peers,omitempty"`
	LeaderPort    int         `json:"leader_port,omitempty"`
	ASN           uint32      `json:"bgp_asn,omitempty"`
	PeerGroups    []PeerGroup `json:"peer_groups,omitempty"`
	Classes       []Class     `json:"classes,omitempty"`
	Pools         []Pool      `json:"pools,omitempty"`
}

// PeerGroup is a program that runs on every control plane.
type PeerGroup struct {
	Name       string `json:"name"`
	LeaderPort int    `json:"leader_port"`
	// Offset is added to a control plane's API port.
	Offset int `json:"peer_offset,omitempty"`
}

// Class is what is written under one name in classes.
type Class struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	NixProfile  string            `json:"nix_profile,omitempty"`
	InstallPlan InstallPlan       `json:"install_plan,omitzero"`
	Roles       []string          `json:"roles"`
	Labels      map[string]string `json:"labels"`
}

// Pool is what is written under one name in pools.
type Pool struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Class       string            `json:"node_class,omitempty"`
	Min         *int              `json:"min_size,omitempty"`
	Max         *int              `json:"max_size,omitempty"`
	Labels      map[string]string `json:"labels"`
}

// AwaitsEnrollment reports whether the host is known only by its machine ID, and has yet to phone home.
func (h *Host) AwaitsEnrollment() bool {
	return h.Hetzner == nil && h.Address == "" && h.FleetNode.MachineID != ""
}

// IsDraining reports whether the spec takes the host out of service.
func (h *Host) IsDraining() bool { return h.FleetNode.State == NodeDraining }

// WithoutUnenrolled leaves the awaited servers out of a selection, which may go beyond the plan's.
func (p *Cluster) WithoutUnenrolled(selected dag.Set, count int) (present dag.Set) {
	for i := range count {
		if selected.Has(i) && (i >= len(p.Servers) || !p.Servers[i].AwaitsEnrollment()) {
			present.Add(i)
		}
	}
	return present
}
