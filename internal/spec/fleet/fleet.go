// Package fleet converts the sections of a spec that describe its servers as a fleet: the settings for the exports, the
// node states, and enrollment.
//
// Start with Add and ExtractTemplates. The settings of a single node are converted in package servers.
package fleet

import (
	"math"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/servers"
	"github.com/slipway/slipway/internal/spec/source"
)

// Add checks the top-level fleet settings against the cluster's servers, and adds them to the cluster.
func Add(in *source.Input, cluster *desired.Cluster, members []*servers.Member) {
	section := in.File.Fleet
	settings := desired.Fleet{
		ClusterID:     string(section.ClusterID.V),
		BootstrapNode: section.BootstrapNode.V,
		LeaderPort:    int(section.LeaderPort.V),
		ASN:           uint32(section.BGP.ASN.V),
	}

	checkServerExists(in, cluster, section.BootstrapNode)
	for _, peer := range section.Bootstrap.InitialPeers {
		checkServerExists(in, cluster, peer)
		settings.InitialPeers = append(settings.InitialPeers, peer.V)
	}
	for _, entry := range section.PeerGroups {
		settings.PeerGroups = append(settings.PeerGroups, convertPeerGroup(entry, cluster, in.Problems))
	}
	for _, entry := range in.File.Classes {
		settings.Classes = append(settings.Classes, convertClass(entry))
	}
	for _, entry := range in.File.Pools {
		settings.Pools = append(settings.Pools, convertPool(entry))
	}

	cluster.Fleet = settings
	checkMachineIDs(in, cluster, members)
}

// checkServerExists accepts any name if machines may enroll, because their names are known only at the time of export.
func checkServerExists(in *source.Input, cluster *desired.Cluster, name document.Value[string]) {
	if name.Valid && !in.File.Enrollment.Valid && cluster.FindServer(name.V) == nil {
		hint := text.SuggestOr(name.V, cluster.ServerNames(), "define it under servers")
		in.Problems.Add(name.At(), "unknown server %q%s", name.V, hint)
	}
}

func convertPeerGroup(
	entry document.Entry[schema.PeerGroup], cluster *desired.Cluster, problems *document.Problems,
) desired.PeerGroup {
	section := entry.V
	highestPort := exports.HighestAPIPort(cluster)
	switch {
	case !schema.IsName(entry.Key, schema.LowerAlphanumeric, "_") || entry.Key == "initial":
		problems.Add(entry.At,
			"%q cannot name a peer group; use lower-case letters, digits and underscores, and not the word initial",
			entry.Key)
	case !section.LeaderPort.IsSet():
		problems.Add(entry.At, "peer group %s has no leader_port; add one", entry.Key)
	case highestPort+section.Offset.V > math.MaxUint16:
		problems.Add(section.Offset.At(), "api_port %d plus this offset is over 65535; lower it", highestPort)
	}
	return desired.PeerGroup{Name: entry.Key, LeaderPort: int(section.LeaderPort.V), Offset: section.Offset.V}
}

func convertClass(entry document.Entry[schema.Traits]) desired.Class {
	class := entry.V
	roles := class.Roles
	if class.Role.Valid {
		roles = append([]schema.Role{class.Role.V}, roles...)
	}
	return desired.Class{
		Name:        entry.Key,
		Description: class.Description.V,
		NixProfile:  string(class.NixProfile.V),
		InstallPlan: class.InstallPlan.Desired(),
		Roles:       schema.DistinctStrings(roles),
		Labels:      schema.StringMap(class.Labels),
	}
}

func convertPool(entry document.Entry[schema.Pool]) desired.Pool {
	pool := entry.V
	return desired.Pool{
		Name:        entry.Key,
		Description: pool.Description.V,
		Class:       pool.Class.V,
		Min:         pool.Min.Pointer(),
		Max:         pool.Max.Pointer(),
		Labels:      schema.StringMap(pool.Labels),
	}
}

func checkMachineIDs(in *source.Input, cluster *desired.Cluster, members []*servers.Member) {
	owners := map[schema.MachineID]string{}
	for i, m := range members {
		id := m.Own.MachineID
		other, isTaken := owners[id.V]
		if id.Valid && isTaken {
			in.Problems.Add(id.At(),
				"%s and %s have the same machine_id; give a cloned machine a new one with systemd-machine-id-setup",
				other, m.Name)
		}
		owners[id.V] = m.Name

		if cluster.Servers[i].AwaitsEnrollment() && !in.File.Enrollment.Valid {
			in.Problems.Add(m.At, "%s has no address, and cannot phone home; add an address, or enrollment: {}", m.Name)
		}
	}
}

// DeregisterDraining removes the servers whose state is draining from all services. It must follow every check of the
// services, because for those checks a draining server still counts as an instance.
func DeregisterDraining(cluster *desired.Cluster) {
	draining := map[string]bool{}
	for _, server := range cluster.Servers {
		draining[server.Name] = server.IsDraining()
	}
	isDraining := func(instance desired.Instance) bool { return draining[instance.Server] }
	for i := range cluster.Services {
		service := &cluster.Services[i]
		service.Instances = slices.DeleteFunc(service.Instances, isDraining)
	}
}
