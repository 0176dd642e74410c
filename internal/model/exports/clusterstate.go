package exports

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/desired"
)

// ClusterState describes a whole fleet as the spec wants it.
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

// System is the NixOS system that a node is meant to run.
type System struct {
	NodeID string `json:"node_id"`
	desired.System
	// HealthCheck shadows the embedded field, so that an empty command is written as [] and not left out.
	HealthCheck []string `json:"health_check_command"`
}

// Service is one of the spec's services.
type Service struct {
	Name    string `json:"name"`
	DNSName string `json:"dns_name,omitempty"`
	// Port and Protocol are those of the main listener of the service's load balancer.
	Port     int              `json:"port,omitempty"`
	Protocol desired.Protocol `json:"protocol,omitempty"`
	// Listeners is left out if Port and Protocol say all that there is.
	Listeners []desired.Listener `json:"listeners,omitempty"`
}

// Instance is a service on one node.
type Instance struct {
	ID      string `json:"instance_id"`
	Service string `json:"service"`
	NodeID  string `json:"node_id"`
	IP      string `json:"ip,omitempty"`
	Port    int    `json:"port"`
}

// ClusterStateOf describes the fleet. It leaves out the addresses that are not known.
func ClusterStateOf(want *desired.Cluster, addresses Addresses) ClusterState {
	var rules []desired.EnrollmentRule
	if want.Enrollment != nil {
		rules = want.Enrollment.Rules
	}
	state := ClusterState{
		Nodes:     []Node{},
		Classes:   sortedByName(want.Fleet.Classes, func(class desired.Class) string { return class.Name }),
		Pools:     sortedByName(want.Fleet.Pools, func(pool desired.Pool) string { return pool.Name }),
		Rules:     sortedByName(rules, func(rule desired.EnrollmentRule) string { return rule.Name }),
		Services:  []Service{},
		Instances: []Instance{},
		Policies:  []struct{}{},
	}
	state.Cluster.ID = cmp.Or(want.Fleet.ClusterID, want.Name)
	state.Cluster.Environment = want.Environment
	for i, class := range state.Classes {
		state.Classes[i].Roles = sortedSet(class.Roles)
	}

	ipByServer := map[string]string{}
	for _, server := range sortedByName(want.Servers, func(server desired.Server) string { return server.Name }) {
		ip := addresses.of(&server.Host)
		ipByServer[server.Name] = ip
		state.Nodes = append(state.Nodes, nodeOf(server.Host, ip))
	}

	for _, service := range want.Services {
		state.Services = append(state.Services, serviceOf(service))
		for _, instance := range service.Instances {
			state.Instances = append(state.Instances, Instance{
				ID:      service.Name + "/" + instance.Server,
				Service: service.Name,
				NodeID:  instance.Server,
				IP:      ipByServer[instance.Server],
				Port:    instance.Port,
			})
		}
	}
	return state
}

func serviceOf(want desired.Service) Service {
	service := Service{Name: want.Name}
	if want.Record != nil {
		service.DNSName = want.Record.FullName()
	}
	if want.Balancer != nil {
		service.Port = want.Balancer.Port
		service.Protocol = want.Balancer.Protocol
		service.Listeners = want.Balancer.Listeners
	}
	return service
}

func nodeOf(host desired.Host, ip string) Node {
	fleet := host.FleetNode
	node := Node{
		ID:            host.Name,
		Hostname:      cmp.Or(fleet.Hostname, host.Name),
		IP:            ip,
		Roles:         sortedSet(rolesOf(host)),
		Labels:        orEmpty(host.Labels),
		MachineID:     fleet.MachineID,
		Pool:          host.Pool,
		Class:         fleet.Class,
		FailureDomain: host.FailureDomain,
		NixProfile:    fleet.NixProfile,
		InstallPlan:   fleet.InstallPlan,
		State:         fleet.State,
	}
	if !fleet.DesiredSystem.IsZero() {
		node.DesiredSystem = &System{
			NodeID:      host.Name,
			System:      fleet.DesiredSystem,
			HealthCheck: append([]string{}, fleet.DesiredSystem.HealthCheck...),
		}
	}
	return node
}

// rolesOf returns a host's main role, followed by its further ones.
func rolesOf(host desired.Host) []string {
	return append([]string{host.Role}, host.FleetNode.Roles...)
}
