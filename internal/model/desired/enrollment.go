package desired

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// enrolledKeySource is the hostkey.Trust.Source of a key that a machine reported. It is stored and compared.
const enrolledKeySource = "that the machine enrolled with"

// DefaultTemplate names the template for a machine that is approved without a rule or a pool.
// Template names have a colon, so that no server can have the same name.
const DefaultTemplate = "default:"

// RuleTemplate returns the name of an enrollment rule's template.
func RuleTemplate(rule string) string { return "rule:" + rule }

// PoolTemplate returns the name of the template for a pool of existing hosts.
func PoolTemplate(pool string) string { return "pool:" + pool }

// Enrollment is what a worker needs to add a machine that phones home, without access to the spec's files.
type Enrollment struct {
	URL string `json:"url,omitempty"`
	// Rules are in the order in which they are tried.
	Rules     []EnrollmentRule `json:"rules,omitempty"`
	Templates []ServerTemplate `json:"templates"`
}

// Template returns the template that has a name, or nil.
func (e *Enrollment) Template(name string) *ServerTemplate {
	for i := range e.Templates {
		if e.Templates[i].Name == name {
			return &e.Templates[i]
		}
	}
	return nil
}

// EnrollmentRule is an entry of enrollment.rules, as it was written.
type EnrollmentRule struct {
	Name           string            `json:"name"`
	Priority       int               `json:"priority"`
	MatchLabels    map[string]string `json:"match_labels"`
	HostnamePrefix string            `json:"match_hostname_prefix,omitempty"`
	IPPrefixes     []string          `json:"match_ip_prefixes"`
	Pool           string            `json:"pool,omitempty"`
	Class          string            `json:"node_class,omitempty"`
	Role           string            `json:"role,omitempty"`
	Labels         map[string]string `json:"labels"`
	NixProfile     string            `json:"nix_profile,omitempty"`
	InstallPlan    InstallPlan       `json:"install_plan,omitzero"`
	Services       []string          `json:"services"`
	AuthorizedKeys []string          `json:"ssh_authorized_keys"`
	NodeIDPrefix   string            `json:"node_id_prefix,omitempty"`
}

// ServerTemplate becomes a server when an enrolling machine gives it a name, an address and a host key.
type ServerTemplate struct {
	Server
	// Prefix starts the names of the servers that are created from the template.
	Prefix string `json:"prefix"`
	// Barriers are the indexes of the barriers that those servers are added to.
	Barriers []int `json:"feeds,omitempty"`
	// Instances has the instance that each of those servers adds to a service, by the service's name.
	Instances map[string]Instance `json:"instances,omitempty"`
}

// Machine is a machine that has enrolled.
type Machine struct {
	ID       string      `json:"machine_id"`
	Name     string      `json:"name,omitempty"`
	Hostname string      `json:"hostname,omitempty"`
	Address  string      `json:"address,omitempty"`
	HostKey  hostkey.Key `json:"host_key,omitempty"`
	// Template is empty for a machine that has its own entry in the spec.
	Template string `json:"template,omitempty"`
}

// WithMachines returns a copy in which exactly these machines are enrolled. The orphans are the machines that were left
// out because their template is not in the spec.
func (c *Cluster) WithMachines(machines []Machine) (result *Cluster, orphans []Machine) {
	result = c.withoutMachines()
	indexByMachineID := map[string]int{}
	namesInSpec := map[string]bool{}
	for i, server := range result.Servers {
		indexByMachineID[server.FleetNode.MachineID] = i
		namesInSpec[server.Name] = true
	}

	for _, machine := range machines {
		index, hasEntry := indexByMachineID[machine.ID]
		template := c.Enrollment.Template(machine.Template)
		switch {
		case hasEntry:
			host := &result.Servers[index].Host
			host.fillFromMachine(machine)
			// The machine enrolled under another name than its entry has, and keeps its state.
			if host.RenamedFrom == "" && !namesInSpec[machine.Name] {
				host.RenamedFrom = machine.Name
			}
		case namesInSpec[machine.Name], machine.Template == "":
			// The spec has given the name to another server, or has dropped the machine's entry. The spec wins.
		case template == nil:
			orphans = append(orphans, machine)
		default:
			result.addFromTemplate(template, machine)
		}
	}

	for _, service := range result.Services {
		slices.SortFunc(service.Instances, func(a, b Instance) int { return cmp.Compare(a.Server, b.Server) })
	}
	return result, orphans
}

// fillFromMachine takes the address, host name and host key that a machine reported, unless the spec sets them.
func (h *Host) fillFromMachine(machine Machine) {
	if h.Hetzner != nil {
		return
	}
	if h.Address == "" {
		h.Address = machine.Address
		h.Enrolled = true
		h.FleetNode.Hostname = cmp.Or(h.FleetNode.Hostname, machine.Hostname)
	}
	if h.SSH.Trust.TrustsOnFirstUse() || h.TrustsEnrolledKey() {
		h.SSH.Trust.Source = enrolledKeySource
		h.SSH.Trust.Keys = []hostkey.Key{machine.HostKey}
	}
}

// TrustsEnrolledKey reports whether the trusted host key is the one that the machine reported when it enrolled.
func (h *Host) TrustsEnrolledKey() bool { return h.SSH.Trust.Source == enrolledKeySource }

// addFromTemplate appends a server for a machine, and adds it to the template's barriers and services.
func (c *Cluster) addFromTemplate(template *ServerTemplate, machine Machine) {
	server := template.Server
	server.Name = machine.Name
	server.Template = template.Name
	server.FleetNode.MachineID = machine.ID
	server.fillFromMachine(machine)
	if server.Node != nil {
		node := *server.Node
		node.Name = machine.Name
		server.Node = &node
	}
	serverIndex := len(c.Servers)
	c.Servers = append(c.Servers, server)

	for _, index := range template.Barriers {
		barrier := &c.Barriers[index]
		barrier.SetServers(append(barrier.Servers, serverIndex))
	}
	for i := range c.Services {
		service := &c.Services[i]
		if instance, ok := template.Instances[service.Name]; ok {
			instance.Server = machine.Name
			service.Instances = append(service.Instances, instance)
		}
	}
}

// withoutMachines undoes WithMachines. The copy has its own servers, barriers and instances to append to.
func (c *Cluster) withoutMachines() *Cluster {
	result := *c
	result.Servers = nil
	removed := map[string]bool{}
	for _, server := range c.Servers {
		if server.Template != "" {
			removed[server.Name] = true
			continue
		}
		if server.Enrolled {
			server.Address = ""
			server.Enrolled = false
		}
		result.Servers = append(result.Servers, server)
	}

	// Servers from templates always come last, so the others keep their indexes.
	isRemovedIndex := func(server int) bool { return server >= len(result.Servers) }
	result.Barriers = slices.Clone(c.Barriers)
	for i, barrier := range c.Barriers {
		result.Barriers[i].SetServers(slices.DeleteFunc(slices.Clone(barrier.Servers), isRemovedIndex))
	}

	isRemovedInstance := func(instance Instance) bool { return removed[instance.Server] }
	result.Services = slices.Clone(c.Services)
	for i, service := range c.Services {
		result.Services[i].Instances = slices.DeleteFunc(slices.Clone(service.Instances), isRemovedInstance)
	}
	return &result
}
