package publishing

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// fleet is some of a plan's servers, as they stand. Its slices run parallel, sorted by name.
type fleet struct {
	cluster  cluster.State
	machines []publish.Server
	states   []protocol.ServerState
}

// muster reads what the state has on servers, under whatever name it has them by now.
func (a *Activities) muster(ctx context.Context, clusterName string, p *desired.Cluster, names []string) (f fleet, err error) {
	f.cluster, err = entity.Cluster(ctx, a.client, clusterName)
	if err != nil {
		return f, err
	}
	applied, err := a.plan(ctx, protocol.BlobRef{Cluster: clusterName, Digest: f.cluster.Desired})
	if err != nil {
		return f, err
	}
	enrolled, formerly, nowCalled := map[string]bool{}, map[string]string{}, map[string]string{}
	for _, member := range f.cluster.Roster {
		enrolled[member.Name] = true
	}
	for _, server := range p.Servers {
		formerly[server.Name] = server.RenamedFrom
	}
	for _, server := range applied.Servers {
		nowCalled[server.RenamedFrom] = server.Name
	}
	var holders []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		machine, holder := publish.Server{Name: name, FormerName: formerly[name], Gone: true}, name
		for _, candidate := range []string{nowCalled[name], formerly[name], name} {
			if enrolled[candidate] {
				holder, machine.Gone = candidate, false
			}
		}
		f.machines, holders = append(f.machines, machine), append(holders, holder)
	}
	f.states, err = entity.Servers(ctx, a.client, clusterName, holders)
	if err != nil {
		return f, err
	}
	for i := range f.machines {
		describe(ctx, &f.machines[i], &f.states[i])
	}
	return f, nil
}

func describe(ctx context.Context, machine *publish.Server, state *protocol.ServerState) {
	machine.Gone = machine.Gone || state.Removed
	if machine.Gone {
		return
	}
	machine.ID, machine.Public, machine.Private = state.ProviderID, resolve(ctx, state.PublicIP), resolve(ctx, state.PrivateIP)
	machine.Unresolved = state.PublicIP != "" && machine.Public == "" || state.PrivateIP != "" && machine.Private == ""
	machine.Off, machine.Gone = state.ProviderState == protocol.ProviderOff, state.ProviderState == protocol.ProviderAbsent
	if state.Dir != "" {
		machine.StateName = state.Name
	}
}

// resolve picks the same of a host name's addresses every time, IPv4 first. It returns "" if the name does not resolve.
func resolve(ctx context.Context, host string) string {
	if host == "" {
		return ""
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range found {
		found[i] = found[i].Unmap().WithZone("")
	}
	found = slices.DeleteFunc(found, netip.Addr.IsUnspecified)
	if err != nil || len(found) == 0 {
		return ""
	}
	return slices.MinFunc(found, netip.Addr.Compare).String()
}

// askProvider replaces what was last seen of Hetzner's servers with how they stand now. What it cannot learn stays as it was.
func (a *Activities) askProvider(ctx context.Context, scope publish.Scope, f fleet) {
	if !slices.ContainsFunc(f.machines, func(m publish.Server) bool { return m.ID != 0 }) {
		return
	}
	credentials, err := a.blobs.Credentials(ctx, scope.Owner.Cluster, cmp.Or(f.cluster.Credentials, scope.Credentials))
	if err != nil || credentials.Cloud.Token == "" {
		return
	}
	api, err := a.clouds.Open(protocol.HetznerAccount{Access: credentials.Cloud, Owner: f.cluster.Owner})
	if err != nil {
		return
	}
	listed, err := api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: api.ListOwned()})
	for i := 0; i < len(f.machines) && err == nil; i++ {
		machine := &f.machines[i]
		var server *hcloud.Server
		at := slices.IndexFunc(listed, func(s *hcloud.Server) bool { return s.ID == machine.ID })
		if at >= 0 {
			server = listed[at]
		} else if machine.ID == 0 || machine.Gone || api.TokenHash != f.cluster.Project.Token {
			continue
		} else if server, _, err = api.Server.GetByID(ctx, machine.ID); err != nil {
			return
		}
		machine.Gone, machine.Off = server == nil, server != nil && server.Status == hcloud.ServerStatusOff
	}
}

// anticipate takes servers for what an apply is about to make of them.
func (f fleet) anticipate(ctx context.Context, servers []desired.Server) {
	for _, server := range servers {
		at, found := f.index(server.Name)
		if !found {
			continue
		}
		machine, unknown := &f.machines[at], publish.Placeholder(server.Name)
		switch {
		case server.Hetzner == nil:
			machine.Gone, machine.Public, machine.Private = false, resolve(ctx, server.Address), resolve(ctx, server.PrivateAddress)
		case machine.Gone || machine.ID == 0:
			*machine = publish.Server{Name: server.Name, Public: unknown, Private: unknown}
		case machine.Private == "":
			machine.Private = unknown
		}
	}
}

func (f fleet) index(name string) (int, bool) {
	return slices.BinarySearchFunc(f.machines, name, func(m publish.Server, name string) int { return cmp.Compare(m.Name, name) })
}
