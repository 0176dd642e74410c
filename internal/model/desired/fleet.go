package desired

import (
	"cmp"
	"path"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Built-in tasks that a server gets from its install_plan and its desired_system.
const (
	InstallTask = "install-plan"
	SystemTask  = "desired-system"
	// EraseProfile is the profile of InstallTask that erases the disk and installs. The default profile only checks.
	EraseProfile = "erase"
)

// NodeState is the stage of a server in its life cycle.
type NodeState string

// The node states.
const (
	NodePending      NodeState = "pending"
	NodeProvisioning NodeState = "provisioning"
	NodeActive       NodeState = "active"
	NodeFailed       NodeState = "failed"
	NodeDraining     NodeState = "draining"
)

// FleetNode holds the settings that describe a server as a node of a NixOS fleet.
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
	DesiredSystem System            `json:"desired_system,omitzero"`
	// State is the state that the spec asks for, not the observed one.
	State NodeState `json:"state,omitempty"`
}

// InstallPlan is the spec's install_plan, which says how to install NixOS on an empty machine.
type InstallPlan struct {
	Configuration   string `json:"nixos_configuration,omitempty"`
	FlakeRef        string `json:"flake_ref,omitempty"`
	DiskoConfigPath string `json:"disko_config_path,omitempty"`
	TargetDisk      string `json:"target_disk,omitempty"`
	TargetDiskByID  string `json:"target_disk_by_id,omitempty"`
}

// Disk returns the path of the disk to erase. It prefers the ID, because /dev/sda can be another disk after a reboot.
func (p InstallPlan) Disk() string {
	if p.TargetDiskByID != "" && !path.IsAbs(p.TargetDiskByID) {
		return "/dev/disk/by-id/" + p.TargetDiskByID
	}
	return cmp.Or(p.TargetDiskByID, p.TargetDisk)
}

// System is the NixOS system that a server should run.
type System struct {
	Configuration     string   `json:"nixos_configuration,omitempty"`
	FlakeRef          string   `json:"flake_ref,omitempty"`
	StorePath         string   `json:"store_path,omitempty"`
	SwitchAction      string   `json:"switch_action,omitempty"`
	HealthCheck       []string `json:"health_check_command,omitempty"`
	RollbackOnFailure *bool    `json:"rollback_on_failure,omitempty"`
}

// IsZero reports whether the spec sets none of the fields.
func (s System) IsZero() bool {
	hasNoText := s.Configuration+s.FlakeRef+s.StorePath+s.SwitchAction == ""
	return hasNoText && s.HealthCheck == nil && s.RollbackOnFailure == nil
}

// Fleet holds the settings for the fleet as a whole. Only the exports use them.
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

// PeerGroup is a clustered program, such as a database, that runs on every control plane.
type PeerGroup struct {
	Name       string `json:"name"`
	LeaderPort int    `json:"leader_port"`
	// Offset is added to a control plane's API port.
	Offset int `json:"peer_offset,omitempty"`
}

// Class is an entry of the spec's classes, as it was written.
type Class struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	NixProfile  string            `json:"nix_profile,omitempty"`
	InstallPlan InstallPlan       `json:"install_plan,omitzero"`
	Roles       []string          `json:"roles"`
	Labels      map[string]string `json:"labels"`
}

// Pool is an entry of the spec's pools, as it was written.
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

// WithoutUnenrolled returns the selected indexes below count, without the servers that await enrollment.
// Indexes beyond Servers, which belong to servers that have left the spec, stay selected.
func (c *Cluster) WithoutUnenrolled(selected dag.Set, count int) dag.Set {
	var result dag.Set
	for i := range count {
		awaitsEnrollment := i < len(c.Servers) && c.Servers[i].AwaitsEnrollment()
		if selected.Has(i) && !awaitsEnrollment {
			result.Add(i)
		}
	}
	return result
}
