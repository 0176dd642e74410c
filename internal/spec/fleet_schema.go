package spec

import "slices"

// The types in this file mirror what the YAML says of nodes as members of a fleet.

type fleetSection struct {
	ClusterID     optional[identifier] `key:"cluster_id"`
	BootstrapNode optional[string]     `key:"bootstrap_node"`
	Bootstrap     struct {
		InitialPeers []optional[string] `key:"initial_peers"`
	} `key:"bootstrap"`
	LeaderPort optional[port] `key:"leader_port"`
	BGP        struct {
		ASN optional[systemNumber] `key:"asn"`
	} `key:"bgp"`
	PeerGroups named[peerGroup]            `key:"peer_groups"`
	Enrollment optional[enrollmentSection] `key:"enrollment"`
}

type peerGroup struct {
	LeaderPort optional[port] `key:"leader_port"`
	Offset     optional[int]  `key:"peer_offset"`
}

// modelTraits are what a class, a pool, a server and a rule can all say.
type modelTraits struct {
	Description   optional[string]        `key:"description"`
	Roles         []role                  `key:"roles"`
	Services      []identifier            `key:"services"`
	Metadata      named[string]           `key:"metadata"`
	RaftPort      optional[port]          `key:"raft_port"`
	APIPort       optional[port]          `key:"api_port"`
	NixProfile    optional[oneLine]       `key:"nix_profile"`
	InstallPlan   installPlanSection      `key:"install_plan"`
	DesiredSystem optional[systemSection] `key:"desired_system"`
	State         optional[nodeState]     `key:"state"`
}

func (t *modelTraits) over(inherited modelTraits) modelTraits {
	system := t.DesiredSystem.Over(inherited.DesiredSystem)
	system.V = t.DesiredSystem.V.over(inherited.DesiredSystem.V)
	return modelTraits{
		Roles: slices.Concat(inherited.Roles, t.Roles), Services: slices.Concat(inherited.Services, t.Services),
		Metadata: slices.Concat(inherited.Metadata, t.Metadata),
		RaftPort: t.RaftPort.Over(inherited.RaftPort), APIPort: t.APIPort.Over(inherited.APIPort),
		NixProfile: t.NixProfile.Over(inherited.NixProfile), InstallPlan: t.InstallPlan.over(inherited.InstallPlan),
		DesiredSystem: system, State: t.State.Over(inherited.State),
	}
}

type installPlanSection struct {
	Configuration optional[identifier] `key:"nixos_configuration"`
	FlakeRef      optional[flakeRef]   `key:"flake_ref"`
	Disko         optional[oneLine]    `key:"disko_config_path"`
	Disk          optional[device]     `key:"target_disk"`
	DiskByID      optional[deviceID]   `key:"target_disk_by_id"`
}

func (s installPlanSection) over(inherited installPlanSection) installPlanSection {
	// An inherited ID would win over the disk that is named here, and have another one erased.
	if s.Disk.IsSet() || s.DiskByID.IsSet() {
		inherited.Disk, inherited.DiskByID = s.Disk, s.DiskByID
	}
	return installPlanSection{
		Configuration: s.Configuration.Over(inherited.Configuration), FlakeRef: s.FlakeRef.Over(inherited.FlakeRef),
		Disko: s.Disko.Over(inherited.Disko), Disk: inherited.Disk, DiskByID: inherited.DiskByID,
	}
}

type systemSection struct {
	Configuration optional[identifier]   `key:"nixos_configuration"`
	FlakeRef      optional[flakeRef]     `key:"flake_ref"`
	StorePath     optional[storePath]    `key:"store_path"`
	SwitchAction  optional[switchAction] `key:"switch_action"`
	HealthCheck   optional[[]argument]   `key:"health_check_command"`
	Rollback      optional[bool]         `key:"rollback_on_failure"`
}

func (s systemSection) over(inherited systemSection) systemSection {
	// A store path wins over a flake, but not over one that is named here.
	if s.FlakeRef.IsSet() {
		inherited.StorePath = s.StorePath
	}
	return systemSection{
		Configuration: s.Configuration.Over(inherited.Configuration), FlakeRef: s.FlakeRef.Over(inherited.FlakeRef),
		StorePath: s.StorePath.Over(inherited.StorePath), SwitchAction: s.SwitchAction.Over(inherited.SwitchAction),
		HealthCheck: s.HealthCheck.Over(inherited.HealthCheck), Rollback: s.Rollback.Over(inherited.Rollback),
	}
}

type enrollmentSection struct {
	URL   optional[webURL]   `key:"url"`
	Rules named[ruleSection] `key:"rules"`
}

type ruleSection struct {
	Priority       optional[priority]              `key:"priority"`
	MatchLabels    named[string]                   `key:"match_labels"`
	HostnamePrefix optional[oneLine]               `key:"match_hostname_prefix"`
	IPPrefixes     []ipPrefix                      `key:"match_ip_prefixes"`
	Pool           optional[string]                `key:"pool"`
	Class          optional[string]                `key:"class"`
	AuthorizedKeys optional[[]optional[localPath]] `key:"ssh_authorized_keys"`
	NodeIDPrefix   optional[namePrefix]            `key:"node_id_prefix"`
	traits
}
