package desired

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// MaxServers bounds a plan, with its enrolled machines.
const MaxServers = 5000

// enrolledTrust is the source of a host key that a machine has reported.
const enrolledTrust = "that the machine enrolled with"

// DefaultTemplate is for a machine that is approved with no rule and no pool.
const DefaultTemplate = "default:"

// RuleTemplate names a rule's template. No server can have such a name.
func RuleTemplate(rule string) string { return "rule:" + rule }

// PoolTemplate names the template of a pool of existing hosts.
func PoolTemplate(pool string) string { return "pool:" + pool }

// Enrollment is what a worker needs to take in a machine with no spec at hand.
type Enrollment struct {
	URL string `json:"url,omitempty"`
	// Rules are in the order that they are tried in.
	Rules     []EnrollmentRule `json:"rules,omitempty"`
	Templates []ServerTemplate `json:"templates"`
}

// EnrollmentRule is what is written under one name in enrollment.rules.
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

// ServerTemplate is a server that lacks only a name, an address and a host key.
type ServerTemplate struct {
	Server
	// Prefix starts the names of its servers.
	Prefix string `json:"prefix"`
	// Barriers lists the barriers that count its servers; Instances has their part in each service.
	Barriers  []int               `json:"feeds,omitempty"`
	Instances map[string]Instance `json:"instances,omitempty"`
}

// Template finds one by name, or returns nil.
func (e *Enrollment) Template(name string) *ServerTemplate {
	i := slices.IndexFunc(e.Templates, func(t ServerTemplate) bool { return t.Name == name })
	if i >= 0 {
		return &e.Templates[i]
	}
	return nil
}

// Machine is one that has been enrolled.
type Machine struct {
	ID       string      `json:"machine_id"`
	Name     string      `json:"name,omitempty"`
	Hostname string      `json:"hostname,omitempty"`
	Address  string      `json:"address,omitempty"`
	HostKey  hostkey.Key `json:"host_key,omitempty"`
	// Template is empty for a machine that the spec has an entry for.
	Template string `json:"template,omitempty"`
}

// WithMachines returns the plan with just these machines enrolled. Those whose template is gone are left out, and returned.
func (p *Cluster) WithMachines(machines []Machine) (next *Cluster, orphans []Machine) {
	next = p.withoutMachines()
	byID, names := map[string]int{}, map[string]bool{}
	for i, server := range next.Servers {
		byID[server.FleetNode.MachineID], names[server.Name] = i, true
	}
	for _, machine := range machines {
		i, registered := byID[machine.ID]
		template := p.Enrollment.Template(machine.Template)
		switch {
		case registered:
			host := &next.Servers[i].Host
			host.reachAs(machine)
			if host.RenamedFrom == "" && !names[machine.Name] {
				host.RenamedFrom = machine.Name
			}
		case names[machine.Name], machine.Template == "":
			// The spec has the last word on the entries that it has, or had.
		case template == nil:
			orphans = append(orphans, machine)
		default:
			next.instantiate(template, machine)
		}
	}
	for _, service := range next.Services {
		slices.SortFunc(service.Instances, func(a, b Instance) int { return cmp.Compare(a.Server, b.Server) })
	}
	return next, orphans
}

// reachAs takes from a machine's word only what the spec leaves open.
func (h *Host) reachAs(machine Machine) {
	if h.Hetzner != nil {
		return
	}
	if h.Address == "" {
		h.Address, h.Enrolled = machine.Address, true
		h.FleetNode.Hostname = cmp.Or(h.FleetNode.Hostname, machine.Hostname)
	}
	trust := &h.SSH.Trust
	if trust.TrustsOnFirstUse() || h.TrustsEnrolledKey() {
		trust.Source, trust.Keys = enrolledTrust, []hostkey.Key{machine.HostKey}
	}
}

// TrustsEnrolledKey reports whether the host's key is known from its enrollment.
func (h *Host) TrustsEnrolledKey() bool { return h.SSH.Trust.Source == enrolledTrust }

func (p *Cluster) instantiate(template *ServerTemplate, machine Machine) {
	server := template.Server
	server.Name, server.Template, server.FleetNode.MachineID = machine.Name, template.Name, machine.ID
	server.reachAs(machine)
	if server.Node != nil {
		server.Node = new(*server.Node)
		server.Node.Name = machine.Name
	}
	for _, index := range template.Barriers {
		p.Barriers[index].SetServers(append(p.Barriers[index].Servers, len(p.Servers)))
	}
	for i := range p.Services {
		if instance, serves := template.Instances[p.Services[i].Name]; serves {
			instance.Server = machine.Name
			p.Services[i].Instances = append(p.Services[i].Instances, instance)
		}
	}
	p.Servers = append(p.Servers, server)
}

// withoutMachines returns a copy that is safe to add to. Servers made from templates always come last.
func (p *Cluster) withoutMachines() *Cluster {
	next, gone := new(*p), map[string]bool{}
	next.Servers, next.Barriers, next.Services = nil, slices.Clone(p.Barriers), slices.Clone(p.Services)
	for _, server := range p.Servers {
		gone[server.Name] = server.Template != ""
		if gone[server.Name] {
			continue
		}
		if server.Enrolled {
			server.Address, server.Enrolled = "", false
		}
		next.Servers = append(next.Servers, server)
	}
	for i, barrier := range p.Barriers {
		next.Barriers[i].SetServers(slices.DeleteFunc(slices.Clone(barrier.Servers), func(s int) bool { return s >= len(next.Servers) }))
	}
	for i, service := range p.Services {
		next.Services[i].Instances = slices.DeleteFunc(slices.Clone(service.Instances), func(i Instance) bool { return gone[i.Server] })
	}
	return next
}

// SetServers makes the barrier stand for these servers.
func (b *Barrier) SetServers(servers []int) {
	b.Servers = servers
	if b.RequiresAll {
		b.Required = len(servers)
	}
}
