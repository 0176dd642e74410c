package exports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// The ports that apply where the spec names none.
const (
	defaultRaftPort   = 2380
	defaultAPIPort    = 2379
	defaultLeaderPort = 8081
)

// NodeConfig is what a node needs to know to find its peers.
type NodeConfig struct {
	NodeID      string `json:"node_id"`
	NodeRole    string `json:"node_role"`
	ClusterName string `json:"cluster_name"`
	// Bootstrap is true on the node that the others join.
	Bootstrap    bool              `json:"bootstrap"`
	LeaderURL    string            `json:"leader_url,omitempty"`
	RaftAddr     string            `json:"raft_addr,omitempty"`
	InitialPeers []Peer            `json:"initial_peers"`
	Services     []string          `json:"services"`
	Metadata     map[string]string `json:"metadata"`
	ASN          uint32            `json:"bgp_asn,omitempty"`

	peerGroups []peerGroup
}

// Peer is a control plane, with the address of its Raft port.
type Peer struct {
	ID   string `json:"id"`
	Addr string `json:"addr"`
}

// peerGroup is a further service that runs on the control planes, on ports of its own.
type peerGroup struct {
	name      string
	leaderURL string
	peers     []string
}

// MarshalJSON adds the fields NAME_leader_url and NAME_peers for each peer group.
func (c NodeConfig) MarshalJSON() ([]byte, error) {
	type withoutMethods NodeConfig
	encoded, err := json.Marshal(withoutMethods(c))
	if err != nil {
		return nil, err
	}

	// The fields are appended as text, because tasks' input hashes depend on their order.
	encoded = bytes.TrimSuffix(encoded, []byte("}"))
	for _, group := range c.peerGroups {
		leaderURL, _ := json.Marshal(group.leaderURL) // Text always encodes.
		peers, _ := json.Marshal(group.peers)
		encoded = fmt.Appendf(encoded, `,"%s_leader_url":%s,"%s_peers":%s`, group.name, leaderURL, group.name, peers)
	}
	return append(encoded, '}'), nil
}

// HighestAPIPort returns the highest API port of any server. A peer group's offset is added to it.
func HighestAPIPort(want *desired.Cluster) int {
	highest := 0
	for i := range want.Servers {
		highest = max(highest, apiPort(&want.Servers[i].Host))
	}
	return highest
}

func apiPort(host *desired.Host) int  { return cmp.Or(host.FleetNode.APIPort, defaultAPIPort) }
func raftPort(host *desired.Host) int { return cmp.Or(host.FleetNode.RaftPort, defaultRaftPort) }

// NodeConfigOf returns the configuration of the server at index. A bootstrapNode that is not empty overrides the
// spec's.
//
// If there is no bootstrap node, or a server has no address, it returns an error together with the part of the
// configuration that is about the node itself.
func NodeConfigOf(want *desired.Cluster, addresses Addresses, index int, bootstrapNode string) (NodeConfig, error) {
	host := &want.Servers[index].Host
	raftAddr, ownAddressErr := addresses.hostPort(host, raftPort(host))
	config := NodeConfig{
		NodeID:       host.Name,
		NodeRole:     host.Role,
		ClusterName:  want.Name,
		RaftAddr:     raftAddr,
		InitialPeers: []Peer{},
		Services:     sortedSet(host.FleetNode.Services),
		Metadata:     orEmpty(host.FleetNode.Metadata),
		ASN:          want.Fleet.ASN,
	}

	topology := topology{addresses: addresses, controlPlanes: controlPlanes(want)}
	leader, err := findBootstrapNode(want, topology.controlPlanes, bootstrapNode)
	if err != nil {
		return config, err
	}
	topology.leader = leader
	config.Bootstrap = leader.Name == host.Name
	if ownAddressErr != nil {
		return config, ownAddressErr
	}

	complete, err := topology.addPeers(config, want.Fleet)
	if err != nil {
		return config, err
	}
	return complete, nil
}

// topology is the servers that a node must be able to find.
type topology struct {
	addresses     Addresses
	leader        *desired.Host
	controlPlanes []*desired.Host
}

func (t topology) addPeers(config NodeConfig, fleet desired.Fleet) (NodeConfig, error) {
	leader, err := t.addresses.hostPort(t.leader, cmp.Or(fleet.LeaderPort, defaultLeaderPort))
	if err != nil {
		return NodeConfig{}, err
	}
	config.LeaderURL = "http://" + leader

	for _, plane := range t.controlPlanes {
		address, err := t.addresses.hostPort(plane, raftPort(plane))
		if err != nil {
			return NodeConfig{}, err
		}
		config.InitialPeers = append(config.InitialPeers, Peer{ID: plane.Name, Addr: address})
	}

	for _, wanted := range sortedByName(fleet.PeerGroups, func(g desired.PeerGroup) string { return g.Name }) {
		group, err := t.peerGroup(wanted)
		if err != nil {
			return NodeConfig{}, err
		}
		config.peerGroups = append(config.peerGroups, group)
	}
	return config, nil
}

func (t topology) peerGroup(wanted desired.PeerGroup) (peerGroup, error) {
	leader, err := t.addresses.hostPort(t.leader, wanted.LeaderPort)
	if err != nil {
		return peerGroup{}, err
	}

	group := peerGroup{name: wanted.Name, leaderURL: "http://" + leader, peers: []string{}}
	for _, plane := range t.controlPlanes {
		address, err := t.addresses.hostPort(plane, apiPort(plane)+wanted.Offset)
		if err != nil {
			return peerGroup{}, err
		}
		group.peers = append(group.peers, address)
	}
	return group, nil
}

// controlPlanes returns the servers with that role, sorted by name.
func controlPlanes(want *desired.Cluster) []*desired.Host {
	var planes []*desired.Host
	for i := range want.Servers {
		if want.Servers[i].Role == desired.RoleControlPlane {
			planes = append(planes, &want.Servers[i].Host)
		}
	}
	return sortedByName(planes, func(host *desired.Host) string { return host.Name })
}

// findBootstrapNode takes the first that is set of override, bootstrap_node, initial_peers and the control planes.
func findBootstrapNode(want *desired.Cluster, planes []*desired.Host, override string) (*desired.Host, error) {
	name := cmp.Or(override, want.Fleet.BootstrapNode, cmp.Or(want.Fleet.InitialPeers...))
	if name == "" && len(planes) > 0 {
		return planes[0], nil
	}
	if name == "" {
		return nil, errors.New("there is no bootstrap node; " +
			"give a server the role control-plane, set bootstrap_node, or use --bootstrap-node")
	}

	for i := range want.Servers {
		if want.Servers[i].Name == name {
			return &want.Servers[i].Host, nil
		}
	}
	return nil, fmt.Errorf("the bootstrap node %q is no server%s", name, text.Suggest(name, want.ServerNames()))
}
