// Package exports turns a plan into the files that other tools read. Their JSON is what scripts get:
// sorted, without unset fields, and with every list and map, be it empty.
package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// The ports that a spec need not name.
const (
	defaultRaftPort   = 2380
	defaultAPIPort    = 2379
	defaultLeaderPort = 8081
)

// Addresses has, by name, those that a plan cannot know.
type Addresses map[string]string

// of prefers the private network, where peers talk to each other.
func (a Addresses) of(host *desired.Host) string {
	return cmp.Or(host.PrivateAddress, host.Address, a[host.Name])
}

func (a Addresses) at(host *desired.Host, port int) (string, error) {
	if a.of(host) == "" {
		return "", fmt.Errorf("%s has no address yet; run slipway apply, or have it phone home", host.Name)
	}
	return net.JoinHostPort(a.of(host), strconv.Itoa(port)), nil
}

// HighestAPIPort is what a peer group's offset must leave room for.
func HighestAPIPort(p *desired.Cluster) (highest int) {
	for _, server := range p.Servers {
		highest = max(highest, cmp.Or(server.FleetNode.APIPort, defaultAPIPort))
	}
	return highest
}

// NodeConfig is what a node needs to know to find its peers.
type NodeConfig struct {
	NodeID       string            `json:"node_id"`
	NodeRole     string            `json:"node_role"`
	ClusterName  string            `json:"cluster_name"`
	Bootstrap    bool              `json:"bootstrap"`
	LeaderURL    string            `json:"leader_url,omitempty"`
	RaftAddr     string            `json:"raft_addr,omitempty"`
	InitialPeers []Peer            `json:"initial_peers"`
	Services     []string          `json:"services"`
	Metadata     map[string]string `json:"metadata"`
	ASN          uint32            `json:"bgp_asn,omitempty"`

	groups []group
}

// Peer is a control plane.
type Peer struct {
	ID   string `json:"id"`
	Addr string `json:"addr"`
}

type group struct {
	name, leaderURL string
	peers           []string
}

// MarshalJSON adds two fields for each peer group.
func (c NodeConfig) MarshalJSON() ([]byte, error) {
	type fixed NodeConfig
	encoded, err := json.Marshal(fixed(c))
	for _, g := range c.groups {
		leader, _ := json.Marshal(g.leaderURL) // Text always encodes.
		peers, _ := json.Marshal(g.peers)
		encoded = fmt.Appendf(encoded[:len(encoded)-1], `,"%s_leader_url":%s,"%[1]s_peers":%[3]s}`, g.name, leader, peers)
	}
	return encoded, err
}

// NodeConfigOf takes a bootstrap node that wins over the spec's, or "". With an error, it still returns what is the node's own.
func NodeConfigOf(p *desired.Cluster, addresses Addresses, index int, bootstrapNode string) (NodeConfig, error) {
	host := &p.Servers[index].Host
	own := NodeConfig{
		NodeID: host.Name, NodeRole: host.Role, ClusterName: p.Name, InitialPeers: []Peer{},
		Services: sorted(host.FleetNode.Services), Metadata: orEmpty(host.FleetNode.Metadata), ASN: p.Fleet.ASN,
	}
	var missing error
	own.RaftAddr, missing = addresses.at(host, cmp.Or(host.FleetNode.RaftPort, defaultRaftPort))
	planes := controlPlanes(p)
	leader, err := bootstrap(p, planes, bootstrapNode)
	if err != nil {
		return own, err
	}
	own.Bootstrap = leader.Name == host.Name
	config, at := own, func(host *desired.Host, port int) string {
		address, err := addresses.at(host, port)
		missing = cmp.Or(missing, err)
		return address
	}
	config.LeaderURL = "http://" + at(leader, cmp.Or(p.Fleet.LeaderPort, defaultLeaderPort))
	for _, plane := range planes {
		config.InitialPeers = append(config.InitialPeers, Peer{ID: plane.Name, Addr: at(plane, cmp.Or(plane.FleetNode.RaftPort, defaultRaftPort))})
	}
	for _, wanted := range byName(p.Fleet.PeerGroups, func(g desired.PeerGroup) string { return g.Name }) {
		g := group{name: wanted.Name, leaderURL: "http://" + at(leader, wanted.LeaderPort), peers: []string{}}
		for _, plane := range planes {
			g.peers = append(g.peers, at(plane, cmp.Or(plane.FleetNode.APIPort, defaultAPIPort)+wanted.Offset))
		}
		config.groups = append(config.groups, g)
	}
	if missing != nil {
		return own, missing
	}
	return config, nil
}

func controlPlanes(p *desired.Cluster) (planes []*desired.Host) {
	for i := range p.Servers {
		if p.Servers[i].Role == desired.RoleControlPlane {
			planes = append(planes, &p.Servers[i].Host)
		}
	}
	return byName(planes, func(h *desired.Host) string { return h.Name })
}

func bootstrap(p *desired.Cluster, planes []*desired.Host, chosen string) (*desired.Host, error) {
	name := cmp.Or(append([]string{chosen, p.Fleet.BootstrapNode}, p.Fleet.InitialPeers...)...)
	if name == "" && len(planes) == 0 {
		return nil, errors.New("there is no bootstrap node; give a server the role control-plane, set bootstrap_node, or use --bootstrap-node")
	} else if name == "" {
		return planes[0], nil
	}
	for i := range p.Servers {
		if p.Servers[i].Name == name {
			return &p.Servers[i].Host, nil
		}
	}
	return nil, fmt.Errorf("the bootstrap node %q is no server%s", name, text.Suggest(name, p.ServerNames()))
}

func sorted(values []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(values)))...)
}

func byName[T any](items []T, name func(T) string) []T {
	return append([]T{}, slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(name(a), name(b)) })...)
}

func orEmpty(values map[string]string) map[string]string {
	if values == nil {
		return map[string]string{}
	}
	return values
}
