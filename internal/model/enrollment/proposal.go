package enrollment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

// Proposal is what the applied plan says of a claim. The register has the last word, since only it knows who else has just come.
type Proposal struct {
	Claim   Claim  `json:"claim"`
	Address string `json:"address"`
	// SpecName is the name of the spec's entry for the machine. Otherwise Template says what it becomes.
	SpecName string `json:"registered,omitempty"`
	Template string `json:"template,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
	// UsedNumbers has the numbers that other servers have after Prefix.
	UsedNumbers []int `json:"taken,omitempty"`
	// Room, if set, is how many machines Pool has place for.
	Pool         string `json:"pool,omitempty"`
	PoolCapacity *int   `json:"room,omitempty"`
	// ApprovalReason says why someone must approve. Bar says why not even that would do.
	ApprovalReason string `json:"doubt,omitempty"`
	BlockReason    string `json:"bar,omitempty"`
	// TasksCompleted is true if the machine's tasks have all been completed before.
	TasksCompleted bool   `json:"settled,omitempty"`
	ApprovedBy     string `json:"approved_by,omitempty"`
}

// KnownServer is what the cluster's state has on a machine's server.
type KnownServer struct {
	HostKey        hostkey.Key
	TasksCompleted bool
}

// FindServer returns the plan's server with this machine ID, or nil.
func FindServer(p *desired.Cluster, machineID string) *desired.Server {
	i := slices.IndexFunc(p.Servers, func(s desired.Server) bool { return s.FleetNode.MachineID == machineID })
	if i >= 0 {
		return &p.Servers[i]
	}
	return nil
}

// Propose takes the names of all servers that have state, and a template only if an approval has chosen one.
func Propose(p *desired.Cluster, roster []string, claim Claim, known KnownServer, template string) Proposal {
	proposal := Proposal{Claim: claim, Address: claim.Addresses[0], TasksCompleted: known.TasksCompleted}
	server := FindServer(p, claim.MachineID)
	if server != nil && server.Template == "" {
		proposal.register(server, known)
	} else {
		proposal.place(p, roster, template)
	}
	for _, other := range p.Servers {
		if other.Template == "" && other.FleetNode.MachineID != claim.MachineID && (other.Address == proposal.Address || other.PrivateAddress == proposal.Address) {
			proposal.BlockReason = fmt.Sprintf("%s is the address of %s; if this is that machine, add its machine_id there", proposal.Address, other.Name)
		}
	}
	return proposal
}

func (p *Proposal) register(server *desired.Server, known KnownServer) {
	p.SpecName = server.Name
	if server.Address != "" && !server.Enrolled {
		p.Address = server.Address
	}
	trust := server.SSH.Trust
	switch {
	case server.Hetzner != nil:
		p.BlockReason = server.Name + " is a server that Slipway makes at Hetzner"
	case len(trust.Keys) > 0 && !server.TrustsEnrolledKey() && !slices.Contains(trust.Keys, p.Claim.HostKey):
		p.BlockReason = fmt.Sprintf("its host key is not the one %s; change that first", trust.Source)
	case known.HostKey != "" && known.HostKey != p.Claim.HostKey:
		p.ApprovalReason = server.Name + " has a new host key"
	}
}

func (p *Proposal) place(applied *desired.Cluster, roster []string, chosen string) {
	rules := applied.Enrollment.Rules
	at := slices.IndexFunc(rules, func(rule desired.EnrollmentRule) bool {
		return desired.RuleTemplate(rule.Name) == chosen || chosen == "" && matches(rule, p.Claim)
	})
	p.Template = cmp.Or(chosen, desired.DefaultTemplate)
	if at >= 0 {
		p.Template, p.Address = desired.RuleTemplate(rules[at].Name), cmp.Or(addressWithin(rules[at], p.Claim), p.Address)
	} else {
		p.ApprovalReason = "no rule matches it"
	}
	template := applied.Enrollment.Template(p.Template)
	if template.Role == desired.RoleControlPlane || slices.Contains(template.FleetNode.Roles, desired.RoleControlPlane) {
		p.ApprovalReason = "it would be a control plane"
	}
	p.Prefix, p.Pool = template.Prefix, template.Pool
	listed, enrolled := 0, map[string]bool{}
	for _, server := range applied.Servers {
		enrolled[server.Name] = server.Template != ""
		if server.Template == "" && server.Pool == p.Pool {
			listed++
		}
	}
	for _, name := range roster {
		number := numberAfter(p.Prefix, name)
		if number > 0 && !enrolled[name] {
			p.UsedNumbers = append(p.UsedNumbers, number)
		}
	}
	for _, pool := range applied.Fleet.Pools {
		if pool.Name == p.Pool && pool.Max != nil {
			p.PoolCapacity = new(*pool.Max - listed)
		}
	}
	if len(applied.Servers) >= desired.MaxServers {
		p.BlockReason = "the cluster is at the limit of 5,000 servers"
	}
}

// numberAfter returns 0 for a name that is not PREFIX-NUMBER.
func numberAfter(prefix, name string) int {
	rest, found := strings.CutPrefix(name, prefix+"-")
	number, err := strconv.Atoi(rest)
	if found && err == nil {
		return number
	}
	return 0
}
