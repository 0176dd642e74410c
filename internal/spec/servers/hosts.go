package servers

import (
	"cmp"
	"encoding/json"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	maxLabels   = 64
	defaultRole = "worker"
	// maxFleetNodeBytes keeps a server's state within one Temporal payload.
	maxFleetNodeBytes = 16 << 10
)

// Add adds a server without tasks to the cluster for each member, in the same order, and the Hetzner resources that the
// servers share. It returns the SSH files of each server. privateIP, if set, replaces ssh.ip.
func Add(in *source.Input, cluster *desired.Cluster, members []*Member, privateIP *bool) []source.SSHAccess {
	hetzner := newHetznerBuilder(in, cluster)
	routes := sshRouter{Input: in, cluster: cluster, privateIP: privateIP}

	access := make([]source.SSHAccess, len(members))
	for i, m := range members {
		host := newHost(m, in.Problems)
		if m.isExistingHost() {
			checkExistingHost(m, in.Problems)
		} else {
			host.Hetzner = hetzner.addServer(m)
		}
		host.SSH = routes.settings(m, host.Hetzner)

		cluster.Servers = append(cluster.Servers, desired.Server{Host: host})
		access[i] = in.Resolver.SSHAccess(m.Traits.SSH, m.At)
	}

	routes.linkBastions(members)
	hetzner.finishNetwork()
	if cluster.ImageToBuild == "" {
		addFloatingIPs(in, cluster)
	}
	checkRenames(cluster, members, in.Problems)
	return access
}

func newHost(m *Member, problems *document.Problems) desired.Host {
	labels := schema.StringMap(m.Traits.Labels)
	if len(labels) > maxLabels {
		problems.Add(m.At, "%s has %d labels, over the limit of %d; remove some", m.Subject(), len(labels), maxLabels)
	}
	return desired.Host{
		Name:           m.Name,
		RenamedFrom:    m.formerName(),
		Role:           m.role(),
		Pool:           m.poolName,
		FailureDomain:  string(m.Traits.FailureDomain.V),
		Labels:         labels,
		Protect:        m.Traits.Protect.V,
		ParallelTasks:  int(m.Traits.Parallel.Or(1)),
		Address:        string(m.Own.Address.V),
		PrivateAddress: string(m.Own.PrivateAddress.V),
		FleetNode:      newFleetNode(m, problems),
	}
}

// role defaults to the first of the member's roles.
func (m *Member) role() string {
	switch {
	case m.Traits.Role.Valid:
		return string(m.Traits.Role.V)
	case len(m.Traits.Roles) > 0:
		return string(m.Traits.Roles[0])
	}
	return defaultRole
}

// formerName applies the rename of a pool to the members that the pool creates.
func (m *Member) formerName() string {
	if m.Own.RenamedFrom.V == "" && m.pool.RenamedFrom.Valid && !m.joinedPool {
		return memberName(string(m.pool.RenamedFrom.V), m.number)
	}
	return string(m.Own.RenamedFrom.V)
}

func newFleetNode(m *Member, problems *document.Problems) desired.FleetNode {
	traits := m.Traits.FleetTraits
	system := traits.DesiredSystem.V
	node := desired.FleetNode{
		MachineID:   string(m.Own.MachineID.V),
		Hostname:    string(m.Own.Hostname.V),
		Class:       m.className().V,
		RaftPort:    int(traits.RaftPort.V),
		APIPort:     int(traits.APIPort.V),
		NixProfile:  string(traits.NixProfile.V),
		InstallPlan: traits.InstallPlan.Desired(),
		State:       desired.NodeState(traits.State.V),
		DesiredSystem: desired.System{
			Configuration:     string(system.Configuration.V),
			FlakeRef:          string(system.FlakeRef.V),
			StorePath:         string(system.StorePath.V),
			SwitchAction:      string(system.SwitchAction.V),
			RollbackOnFailure: system.RollbackOnFailure.Pointer(),
		},
	}

	// The lists stay nil here, because a FleetNode that is zero is left out of the JSON.
	if len(traits.Roles)+len(traits.Services)+len(traits.Metadata)+len(system.HealthCheck.V) == 0 {
		return node
	}
	node.Roles = schema.DistinctStrings(traits.Roles)
	node.Services = schema.DistinctStrings(traits.Services)
	node.Metadata = schema.StringMap(traits.Metadata)
	if len(system.HealthCheck.V) > 0 {
		node.DesiredSystem.HealthCheck = schema.Strings(system.HealthCheck.V)
	}

	encoded, _ := json.Marshal(node) // Plain data always encodes.
	if len(encoded) > maxFleetNodeBytes {
		problems.Add(m.At,
			"the metadata, roles and services of %s are over the limit of 16 KiB; put large values in a task's files",
			m.Subject())
	}
	return node
}

// checkExistingHost refuses Hetzner's settings in the entry of an existing host. Inherited ones are ignored, so that
// one class can serve both kinds of server.
func checkExistingHost(m *Member, problems *document.Problems) {
	own := m.Own.HetznerTraits
	typeOrImage := own.Type.Over(own.Image)
	if typeOrImage.IsSet() {
		problems.Add(typeOrImage.At(),
			"%s has an address, so it exists already and takes no type or image; remove one or the other", m.Name)
	}

	at := cmp.Or(
		own.Firewall.At(), own.UserData.At(), own.PublicIP.At(),
		own.Subnet.At(), own.PlacementGroup.At(), own.FallbackTypes.At(),
	)
	if len(own.Volumes) > 0 {
		at = own.Volumes[0].At()
	}
	if at.Line > 0 {
		problems.Add(at, "this is for servers that Slipway makes at Hetzner, and %s is an existing host; remove it", m.Name)
	}
}

func checkRenames(cluster *desired.Cluster, members []*Member, problems *document.Problems) {
	inSpec := map[string]bool{}
	for _, server := range cluster.Servers {
		inSpec[server.Name] = true
	}

	newNames := map[string]string{}
	for i, server := range cluster.Servers {
		if server.RenamedFrom == "" {
			continue
		}
		m := members[i]
		at := m.Own.RenamedFrom.Over(m.pool.RenamedFrom).At()
		other, isTaken := newNames[server.RenamedFrom]
		if inSpec[server.RenamedFrom] {
			problems.Add(at, "%s is renamed from a name that is still in the spec; remove the old one", m.Subject())
		} else if isTaken {
			problems.Add(at, "%s and %s are both renamed from %s; only one can take its state",
				other, server.Name, server.RenamedFrom)
		}
		newNames[server.RenamedFrom] = server.Name
	}
}
