package schema

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// Fleet holds the top-level keys that describe the servers as a NixOS fleet.
type Fleet struct {
	ClusterID     document.Value[Identifier] `key:"cluster_id"`
	BootstrapNode document.Value[string]     `key:"bootstrap_node"`
	Bootstrap     Bootstrap                  `key:"bootstrap"`
	LeaderPort    document.Value[Port]       `key:"leader_port"`
	BGP           BGP                        `key:"bgp"`
	PeerGroups    document.Map[PeerGroup]    `key:"peer_groups"`
	Enrollment    document.Value[Enrollment] `key:"enrollment"`
}

// Bootstrap is the bootstrap section.
type Bootstrap struct {
	InitialPeers []document.Value[string] `key:"initial_peers"`
}

// BGP is the bgp section.
type BGP struct {
	ASN document.Value[ASNumber] `key:"asn"`
}

// PeerGroup is an entry of peer_groups.
type PeerGroup struct {
	LeaderPort document.Value[Port] `key:"leader_port"`
	Offset     document.Value[int]  `key:"peer_offset"`
}

// FleetTraits are the Traits that describe a server as a node of a fleet.
type FleetTraits struct {
	Description   document.Value[string]           `key:"description"`
	Roles         []Role                           `key:"roles"`
	Services      []Identifier                     `key:"services"`
	Metadata      document.Map[string]             `key:"metadata"`
	RaftPort      document.Value[Port]             `key:"raft_port"`
	APIPort       document.Value[Port]             `key:"api_port"`
	NixProfile    document.Value[OneLine]          `key:"nix_profile"`
	InstallPlan   InstallPlan                      `key:"install_plan"`
	DesiredSystem document.Value[DesiredSystem]    `key:"desired_system"`
	State         document.Value[Enum[nodeStates]] `key:"state"`
}

// over adds up the lists and the metadata. A description is not inherited.
func (t *FleetTraits) over(inherited FleetTraits) FleetTraits {
	system := t.DesiredSystem.Over(inherited.DesiredSystem)
	system.V = t.DesiredSystem.V.over(inherited.DesiredSystem.V)
	return FleetTraits{
		Roles:         slices.Concat(inherited.Roles, t.Roles),
		Services:      slices.Concat(inherited.Services, t.Services),
		Metadata:      slices.Concat(inherited.Metadata, t.Metadata),
		RaftPort:      t.RaftPort.Over(inherited.RaftPort),
		APIPort:       t.APIPort.Over(inherited.APIPort),
		NixProfile:    t.NixProfile.Over(inherited.NixProfile),
		InstallPlan:   t.InstallPlan.over(inherited.InstallPlan),
		DesiredSystem: system,
		State:         t.State.Over(inherited.State),
	}
}

// InstallPlan says how to install NixOS on an empty machine.
type InstallPlan struct {
	Configuration   document.Value[Identifier] `key:"nixos_configuration"`
	FlakeRef        document.Value[FlakeRef]   `key:"flake_ref"`
	DiskoConfigPath document.Value[OneLine]    `key:"disko_config_path"`
	Disk            document.Value[Device]     `key:"target_disk"`
	DiskByID        document.Value[DeviceID]   `key:"target_disk_by_id"`
}

func (p InstallPlan) over(inherited InstallPlan) InstallPlan {
	// The two keys for the disk are inherited together. An inherited ID would win over a path that is given here, and
	// the wrong disk would be erased.
	disk := inherited
	if p.Disk.IsSet() || p.DiskByID.IsSet() {
		disk = p
	}
	return InstallPlan{
		Configuration:   p.Configuration.Over(inherited.Configuration),
		FlakeRef:        p.FlakeRef.Over(inherited.FlakeRef),
		DiskoConfigPath: p.DiskoConfigPath.Over(inherited.DiskoConfigPath),
		Disk:            disk.Disk,
		DiskByID:        disk.DiskByID,
	}
}

// Desired converts the section to its form in the desired state.
func (p InstallPlan) Desired() desired.InstallPlan {
	return desired.InstallPlan{
		Configuration:   string(p.Configuration.V),
		FlakeRef:        string(p.FlakeRef.V),
		DiskoConfigPath: string(p.DiskoConfigPath.V),
		TargetDisk:      string(p.Disk.V),
		TargetDiskByID:  string(p.DiskByID.V),
	}
}

// DesiredSystem is the NixOS system that a server should run.
type DesiredSystem struct {
	Configuration     document.Value[Identifier]          `key:"nixos_configuration"`
	FlakeRef          document.Value[FlakeRef]            `key:"flake_ref"`
	StorePath         document.Value[StorePath]           `key:"store_path"`
	SwitchAction      document.Value[Enum[switchActions]] `key:"switch_action"`
	HealthCheck       document.Value[Command]             `key:"health_check_command"`
	RollbackOnFailure document.Value[bool]                `key:"rollback_on_failure"`
}

func (s DesiredSystem) over(inherited DesiredSystem) DesiredSystem {
	// A store path wins over a flake, so it is not inherited by a section that names a flake.
	if s.FlakeRef.IsSet() {
		inherited.StorePath = document.Value[StorePath]{}
	}
	return DesiredSystem{
		Configuration:     s.Configuration.Over(inherited.Configuration),
		FlakeRef:          s.FlakeRef.Over(inherited.FlakeRef),
		StorePath:         s.StorePath.Over(inherited.StorePath),
		SwitchAction:      s.SwitchAction.Over(inherited.SwitchAction),
		HealthCheck:       s.HealthCheck.Over(inherited.HealthCheck),
		RollbackOnFailure: s.RollbackOnFailure.Over(inherited.RollbackOnFailure),
	}
}

// ASNumber is the number of an autonomous system in BGP.
type ASNumber int

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *ASNumber) UnmarshalText(data []byte) error {
	return parseInRange(n, data, 1, math.MaxUint32, "an AS number")
}

// FlakeRef is a reference to a Nix flake, without the part after #.
type FlakeRef string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *FlakeRef) UnmarshalText(data []byte) error {
	*r = FlakeRef(data)
	// Nix would take a leading hyphen for an option.
	if len(data) == 0 || data[0] == '-' || slices.Contains(data, '#') {
		return fmt.Errorf(
			"%q is not a flake; write one like github:org/fleet/REVISION, and put what follows # in nixos_configuration",
			data)
	}
	return Validate[OneLine](string(data))
}

// StorePath is the path of a built system in the Nix store.
type StorePath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *StorePath) UnmarshalText(data []byte) error {
	*p = StorePath(data)
	if !path.IsAbs(string(data)) {
		return fmt.Errorf("%q is not a store path; write one like /nix/store/HASH-nixos-system-web", data)
	}
	return Validate[OneLine](string(data))
}

// Device is a path under /dev.
type Device string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Device) UnmarshalText(data []byte) error {
	written := string(data)
	*d = Device(written)
	if !strings.HasPrefix(written, "/dev/") || path.Clean(written) != written {
		return fmt.Errorf("%q is not a disk; write one like /dev/nvme0n1", data)
	}
	return Validate[OneLine](written)
}

// DeviceID is a Device, or a name in /dev/disk/by-id.
type DeviceID string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *DeviceID) UnmarshalText(data []byte) error {
	*d = DeviceID(data)
	return Validate[Device](desired.InstallPlan{TargetDiskByID: string(data)}.Disk())
}
