package spec

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
)

// maxModel keeps a server's state within one payload.
const maxModel = 16 << 10

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

// distinct keeps the first of each.
func distinct[T ~string](values []T) []string {
	all := []string{}
	for _, value := range values {
		if !slices.Contains(all, string(value)) {
			all = append(all, string(value))
		}
	}
	return all
}

func textMap[T ~string](entries named[T]) map[string]string {
	all := map[string]string{}
	for _, entry := range entries {
		all[entry.Key] = string(entry.V)
	}
	return all
}

func ifGiven[T any](value optional[T]) *T {
	if !value.Valid {
		return nil
	}
	return &value.V
}

func (l *loader) model(m member, merged modelTraits) desired.FleetNode {
	system := merged.DesiredSystem.V
	model := desired.FleetNode{
		MachineID: string(m.own.MachineID.V), Hostname: string(m.own.Hostname.V), Class: m.own.Class.Over(m.pool.Class).V,
		RaftPort: int(merged.RaftPort.V), APIPort: int(merged.APIPort.V), NixProfile: string(merged.NixProfile.V),
		InstallPlan: merged.InstallPlan.planned(), State: desired.NodeState(merged.State.V),
		DesiredSystem: desired.DesiredSystem{
			Configuration: string(system.Configuration.V), FlakeRef: string(system.FlakeRef.V), StorePath: string(system.StorePath.V),
			SwitchAction: string(system.SwitchAction.V), RollbackOnFailure: ifGiven(system.Rollback),
		},
	}
	if len(merged.Roles)+len(merged.Services)+len(merged.Metadata)+len(system.HealthCheck.V) == 0 {
		return model
	}
	model.Roles, model.Services, model.Metadata = distinct(merged.Roles), distinct(merged.Services), textMap(merged.Metadata)
	if len(system.HealthCheck.V) > 0 {
		model.DesiredSystem.HealthCheck = texts(system.HealthCheck.V)
	}
	encoded, _ := json.Marshal(model)
	if len(encoded) > maxModel {
		l.problems.Add(m.at, "the metadata, roles and services of %s are over the limit of 16 KiB; put large values in a task's files", m.subject())
	}
	return model
}

func (s installPlanSection) planned() desired.InstallPlan {
	return desired.InstallPlan{
		Configuration: string(s.Configuration.V), FlakeRef: string(s.FlakeRef.V), DiskoConfigPath: string(s.Disko.V),
		TargetDisk: string(s.Disk.V), TargetDiskByID: string(s.DiskByID.V),
	}
}

// addFleet needs the plan's servers.
func (l *loader) addFleet(members []member) {
	section, fleet := l.file.fleetSection, &l.spec.Desired.Fleet
	fleet.ClusterID, fleet.BootstrapNode = string(section.ClusterID.V), section.BootstrapNode.V
	fleet.LeaderPort, fleet.ASN = int(section.LeaderPort.V), uint32(section.BGP.ASN.V)
	for _, name := range section.Bootstrap.InitialPeers {
		fleet.InitialPeers = append(fleet.InitialPeers, name.V)
	}
	// An enrolled machine's name is not known here, so then only an export can tell.
	for _, name := range append(section.Bootstrap.InitialPeers, section.BootstrapNode) {
		names := l.spec.Desired.ServerNames()
		if name.Valid && !section.Enrollment.Valid && !slices.Contains(names, name.V) {
			l.problems.Add(name.At(), "unknown server %q%s", name.V, hintOr(name.V, names, "define it under servers"))
		}
	}
	for _, entry := range section.PeerGroups {
		l.addPeerGroup(entry)
	}
	for _, entry := range l.file.Classes {
		class := entry.V
		roles := class.Roles
		if class.Role.Valid {
			roles = append([]role{class.Role.V}, roles...)
		}
		fleet.Classes = append(fleet.Classes, desired.Class{
			Name: entry.Key, Description: class.Description.V, NixProfile: string(class.NixProfile.V),
			InstallPlan: class.InstallPlan.planned(), Roles: distinct(roles), Labels: textMap(class.Labels),
		})
	}
	for _, entry := range l.file.Pools {
		p := entry.V
		fleet.Pools = append(fleet.Pools, desired.Pool{
			Name: entry.Key, Description: p.Description.V, Class: p.Class.V, Min: ifGiven(p.Min), Max: ifGiven(p.Max), Labels: textMap(p.Labels),
		})
	}
	l.checkMachineIDs(members)
}

func (l *loader) addPeerGroup(entry document.Entry[peerGroup]) {
	group := desired.PeerGroup{Name: entry.Key, LeaderPort: int(entry.V.LeaderPort.V), Offset: entry.V.Offset.V}
	highest := exports.HighestAPIPort(&l.spec.Desired)
	switch {
	case !spelled(entry.Key, lowerAndDigits, "_") || entry.Key == "initial":
		l.problems.Add(entry.At, "%q cannot name a peer group; use lower-case letters, digits and underscores, and not the word initial", entry.Key)
	case !entry.V.LeaderPort.IsSet():
		l.problems.Add(entry.At, "peer group %s has no leader_port; add one", entry.Key)
	case highest+group.Offset > math.MaxUint16:
		l.problems.Add(entry.V.Offset.At(), "api_port %d and this come to more than a port can be; lower it", highest)
	}
	l.spec.Desired.Fleet.PeerGroups = append(l.spec.Desired.Fleet.PeerGroups, group)
}

func (l *loader) checkMachineIDs(members []member) {
	owners := map[machineID]string{}
	for i, m := range members {
		id := m.own.MachineID
		if other, taken := owners[id.V]; id.Valid && taken {
			l.problems.Add(id.At(), "%s and %s have the same machine_id; give a cloned machine a new one with systemd-machine-id-setup", other, m.name)
		}
		owners[id.V] = m.name
		if l.spec.Desired.Servers[i].AwaitsEnrollment() && !l.file.Enrollment.Valid {
			l.problems.Add(m.at, "%s has no address, and cannot phone home; add an address, or enrollment: {}", m.name)
		}
	}
}

// withdrawDraining comes after every check on the services, since a server that is draining is still one of theirs.
func (l *loader) withdrawDraining() {
	p, draining := &l.spec.Desired, map[string]bool{}
	for _, server := range p.Servers {
		draining[server.Name] = server.IsDraining()
	}
	for i := range p.Services {
		p.Services[i].Instances = slices.DeleteFunc(p.Services[i].Instances, func(i desired.Instance) bool { return draining[i.Server] })
	}
}
