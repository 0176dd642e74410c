package publishing

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// serverSet is what is known of some of a cluster's servers. The two slices are parallel, and sorted by name.
type serverSet struct {
	cluster  cluster.State
	observed []publish.Server
	states   []protocol.ServerState
}

// readServers reads the stored states of the named servers of want, under whichever names they have by now.
func (s store) readServers(
	ctx context.Context, clusterName string, want *desired.Cluster, names []string,
) (serverSet, error) {
	state, err := entity.Cluster(ctx, s.client, clusterName)
	if err != nil {
		return serverSet{}, err
	}
	applied, err := s.desiredState(ctx, clusterName, state.Desired)
	if err != nil {
		return serverSet{}, err
	}

	servers, stateNames := publish.LocateServers(names, want, applied, cluster.Names(state.Roster))
	states, err := entity.Servers(ctx, s.client, clusterName, stateNames)
	if err != nil {
		return serverSet{}, err
	}

	for i := range servers {
		servers[i] = withStoredState(ctx, servers[i], &states[i])
	}
	return serverSet{cluster: state, observed: servers, states: states}, nil
}

func withStoredState(ctx context.Context, server publish.Server, state *protocol.ServerState) publish.Server {
	if server.Gone || state.Removed {
		server.Gone = true
		return server
	}

	server.ID = state.HetznerID
	server.Off = state.ProviderState == protocol.ProviderOff
	server.Gone = state.ProviderState == protocol.ProviderAbsent

	server.Public = resolveHost(ctx, state.PublicIP)
	server.Private = resolveHost(ctx, state.PrivateIP)
	publicUnresolved := state.PublicIP != "" && server.Public == ""
	privateUnresolved := state.PrivateIP != "" && server.Private == ""
	server.Unresolved = publicUnresolved || privateUnresolved

	// A server has a working directory once a run has logged in to it.
	if state.Dir != "" {
		server.StateName = state.Name
	}
	return server
}

// assumeApplied changes the observed servers to how an apply of these desired ones will leave them.
func (s serverSet) assumeApplied(ctx context.Context, wanted []desired.Server) {
	for _, want := range wanted {
		i, found := publish.ServerIndex(s.observed, want.Name)
		if !found {
			continue
		}

		server := &s.observed[i]
		if want.Hetzner != nil {
			*server = server.AfterHetznerApply()
			continue
		}
		server.Gone = false
		server.Public = resolveHost(ctx, want.Address)
		server.Private = resolveHost(ctx, want.PrivateAddress)
	}
}

// disableSSH makes every server look like one that cannot be logged in to.
func (s serverSet) disableSSH() {
	for i := range s.observed {
		s.observed[i].StateName = ""
	}
}

// resolveHost returns an IP address for a host name or an address, or "" if there is none.
// Of several it takes the lowest, with IPv4 first, so that the result does not depend on the order of a DNS answer.
func resolveHost(ctx context.Context, host string) string {
	if host == "" {
		return ""
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return ""
	}

	var usable []netip.Addr
	for _, address := range found {
		address = address.Unmap().WithZone("")
		if !address.IsUnspecified() {
			usable = append(usable, address)
		}
	}
	if len(usable) == 0 {
		return ""
	}
	return slices.MinFunc(usable, netip.Addr.Compare).String()
}
