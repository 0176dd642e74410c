package exports

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/desired"
)

// ClusterState is a whole fleet, as it is meant to be.
type ClusterState struct {
	Cluster struct {
		ID          string `json:"cluster_id"`
		Environment string `json:"environment,omitempty"`
	} `json:"cluster"`
	Nodes     []Node                   `json:"nodes"`
	Classes   []desired.Class          `json:"node_classes"`
	Pools     []desired.Pool           `json:"pools"`
	Rules     []desired.EnrollmentRule `json:"enrollment_rules"`
	Services  []Service                `json:"services"`
	Instances []Instance               `json:"instances"`
	// Policies is always empty. Readers of this format expect the field.
	Policies []struct{} `json:"mtls_policies"`
}

// Node is one server.
type Node struct {
	ID            string              `json:"node_id"`
	Hostname      string              `json:"hostname"`
	IP            string              `json:"ip,omitempty"`
	Roles         []string            `json:"roles"`
	Labels        map[string]string   `json:"labels"`
	MachineID     string              `json:"machine_id,omitempty"`
	Pool          string              `json:"pool,omitempty"`
	Class         string              `json:"node_class,omitempty"`
	FailureDomain string              `json:"failure_domain,omitempty"`
	NixProfile    string              `json:"nix_profile,omitempty"`
	InstallPlan   desired.InstallPlan `json:"install_plan,omitzero"`
	DesiredSystem *System             `json:"desired_system,omitempty"`
	State         desired.NodeState   `json:"state,omitempty"`
}

// System is a node's desired one.
type System struct {
	NodeID string `json:"node_id"`
	desired.DesiredSystem
	// HealthCheck hides the embedded one, which is left out when empty.
	HealthCheck []string `json:"health_check_command"`
}

// Service is one of the spec's.
type Service struct {
	Name    string `json:"name"`
	DNSName string `json:"dns_name,omitempty"`
	// Port is the load balancer's.
	Port     int              `json:"port,omitempty"`
	Protocol desired.Protocol `json:"protocol,omitempty"`
}

// Instance is a service on a node.
type Instance struct {
	ID      string `json:"instance_id"`
	Service string `json:"service"`
	NodeID  string `json:"node_id"`
	IP      string `json:"ip,omitempty"`
	Port    int    `json:"port"`
}

// ClusterStateOf leaves out the addresses that are not known.
func ClusterStateOf(p *desired.Cluster, addresses Addresses) ClusterState {
	state := ClusterState{
		Classes: byName(p.Fleet.Classes, func(c desired.Class) string { return c.Name }), Pools: byName(p.Fleet.Pools, func(p desired.Pool) string { return p.Name }),
		Rules: byName(cmp.Or(p.Enrollment, &desired.Enrollment{}).Rules, func(r desired.EnrollmentRule) string { return r.Name }),
		Nodes: []Node{}, Services: []Service{}, Instances: []Instance{}, Policies: []struct{}{},
	}
	state.Cluster.ID, state.Cluster.Environment = cmp.Or(p.Fleet.ClusterID, p.Name), p.Environment
	ips := map[string]string{}
	for _, server := range byName(p.Servers, func(s desired.Server) string { return s.Name }) {
		ips[server.Name] = addresses.of(&server.Host)
		state.Nodes = append(state.Nodes, nodeOf(server.Host, ips[server.Name]))
	}
	for i, class := range state.Classes {
		state.Classes[i].Roles = sorted(class.Roles)
	}
	for _, planned := range p.Services {
		service := Service{Name: planned.Name}
		if planned.Record != nil {
			service.DNSName = planned.Record.FullName()
		}
		if planned.Balancer != nil {
			service.Port, service.Protocol = planned.Balancer.Port, planned.Balancer.Protocol
		}
		state.Services = append(state.Services, service)
		for _, i := range planned.Instances {
			state.Instances = append(state.Instances, Instance{ID: planned.Name + "/" + i.Server, Service: planned.Name, NodeID: i.Server, IP: ips[i.Server], Port: i.Port})
		}
	}
	return state
}

func nodeOf(host desired.Host, ip string) Node {
	model := host.FleetNode
	node := Node{
		ID: host.Name, Hostname: cmp.Or(model.Hostname, host.Name), IP: ip, Roles: sorted(append([]string{host.Role}, model.Roles...)), Labels: orEmpty(host.Labels),
		MachineID: model.MachineID, Pool: host.Pool, Class: model.Class, FailureDomain: host.FailureDomain, NixProfile: model.NixProfile,
		InstallPlan: model.InstallPlan, State: model.State,
	}
	system := model.DesiredSystem
	if !system.IsZero() {
		node.DesiredSystem = &System{NodeID: host.Name, DesiredSystem: system, HealthCheck: append([]string{}, system.HealthCheck...)}
	}
	return node
}
