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

// Proposal is a claim, with what the applied desired state says about it.
// The Registry makes the final decision, since only it knows which other machines have just enrolled.
type Proposal struct {
	Claim Claim `json:"claim"`
	// Address is the one at which workers are to reach the machine.
	Address string `json:"address"`

	// SpecName is set if the spec lists a server with the machine's ID.
	SpecName string `json:"registered,omitempty"`

	// Template says what kind of server the machine becomes, if the spec does not list it.
	Template string `json:"template,omitempty"`
	// Prefix starts the machine's name, which is PREFIX-NUMBER.
	Prefix string `json:"prefix,omitempty"`
	// UsedNumbers are those that servers have after Prefix, other than enrolled ones.
	UsedNumbers []int  `json:"taken,omitempty"`
	Pool        string `json:"pool,omitempty"`
	// PoolCapacity is how many enrolled machines fit into Pool. It is nil if there is no limit.
	PoolCapacity *int `json:"room,omitempty"`

	// ApprovalReason, if set, says why an operator has to approve the machine.
	ApprovalReason string `json:"doubt,omitempty"`
	// BlockReason, if set, says why the machine cannot enroll even with an approval.
	BlockReason string `json:"bar,omitempty"`
	// TasksCompleted is true if the machine's server has completed all its tasks before.
	TasksCompleted bool   `json:"settled,omitempty"`
	ApprovedBy     string `json:"approved_by,omitempty"`
}

// KnownServer is what the cluster's state has on a machine's server. It is the zero value for a new machine.
type KnownServer struct {
	HostKey        hostkey.Key
	TasksCompleted bool
}

// FindServer returns the desired server with this machine ID, or nil.
func FindServer(applied *desired.Cluster, machineID string) *desired.Server {
	i := slices.IndexFunc(applied.Servers, func(server desired.Server) bool {
		return server.FleetNode.MachineID == machineID
	})
	if i < 0 {
		return nil
	}
	return &applied.Servers[i]
}

// Propose compares a normalized claim with the applied desired state.
// roster names all servers that have state. template is empty unless an operator chose one when approving.
func Propose(applied *desired.Cluster, roster []string, claim Claim, known KnownServer, template string) Proposal {
	proposal := Proposal{
		Claim:          claim,
		Address:        claim.Addresses[0],
		TasksCompleted: known.TasksCompleted,
	}

	server := FindServer(applied, claim.MachineID)
	if server != nil && isListedInSpec(*server) {
		proposal.matchListedServer(server, known)
	} else {
		proposal.chooseTemplate(applied, template)
		proposal.UsedNumbers = usedNumbers(applied, roster, proposal.Prefix)
		proposal.PoolCapacity = poolCapacity(applied, proposal.Pool)
		if len(applied.Servers) >= desired.MaxServers {
			proposal.BlockReason = "the cluster is at the limit of 5,000 servers"
		}
	}

	proposal.checkAddressIsFree(applied)
	return proposal
}

// isListedInSpec is false for a server that was created from a template when its machine enrolled.
func isListedInSpec(server desired.Server) bool { return server.Template == "" }

// matchListedServer fills in the proposal for a machine that the spec lists by its ID.
func (p *Proposal) matchListedServer(server *desired.Server, known KnownServer) {
	p.SpecName = server.Name
	// An address that the spec gives wins. One from an earlier enrollment does not.
	if server.Address != "" && !server.Enrolled {
		p.Address = server.Address
	}

	trust := server.SSH.Trust
	specPinsKeys := len(trust.Keys) > 0 && !server.TrustsEnrolledKey()
	switch {
	case server.Hetzner != nil:
		p.BlockReason = server.Name + " is a server that Slipway creates at Hetzner"
	case specPinsKeys && !slices.Contains(trust.Keys, p.Claim.HostKey):
		p.BlockReason = fmt.Sprintf("its host key is not the one %s; change that first", trust.Source)
	case known.HostKey != "" && known.HostKey != p.Claim.HostKey:
		p.ApprovalReason = server.Name + " has a new host key"
	}
}

// chooseTemplate takes the operator's choice, or else the template of the first rule that matches, or else the default.
func (p *Proposal) chooseTemplate(applied *desired.Cluster, chosen string) {
	rules := applied.Enrollment.Rules
	i := slices.IndexFunc(rules, func(rule desired.EnrollmentRule) bool {
		if chosen != "" {
			return desired.RuleTemplate(rule.Name) == chosen
		}
		return ruleMatches(rule, p.Claim)
	})

	if i >= 0 {
		p.Template = desired.RuleTemplate(rules[i].Name)
		p.Address = cmp.Or(firstAllowedAddress(rules[i], p.Claim), p.Address)
	} else {
		p.Template = cmp.Or(chosen, desired.DefaultTemplate)
		p.ApprovalReason = "no rule matches it"
	}

	template := applied.Enrollment.Template(p.Template)
	p.Prefix = template.Prefix
	p.Pool = template.Pool
	if template.Role == desired.RoleControlPlane || slices.Contains(template.FleetNode.Roles, desired.RoleControlPlane) {
		p.ApprovalReason = "it would be a control plane"
	}
}

// checkAddressIsFree blocks a machine whose address the spec gives to another server.
func (p *Proposal) checkAddressIsFree(applied *desired.Cluster) {
	for _, other := range applied.Servers {
		hasAddress := other.Address == p.Address || other.PrivateAddress == p.Address
		if hasAddress && isListedInSpec(other) && other.FleetNode.MachineID != p.Claim.MachineID {
			p.BlockReason = fmt.Sprintf("%s is the address of %s; if this is that machine, add its machine_id there",
				p.Address, other.Name)
		}
	}
}

// usedNumbers returns the numbers of the roster's servers that are called PREFIX-NUMBER.
// It leaves out enrolled servers, whose numbers the Registry has given out itself.
func usedNumbers(applied *desired.Cluster, roster []string, prefix string) []int {
	enrolled := map[string]bool{}
	for _, server := range applied.Servers {
		enrolled[server.Name] = !isListedInSpec(server)
	}

	var numbers []int
	for _, name := range roster {
		suffix, hasPrefix := strings.CutPrefix(name, prefix+"-")
		if !hasPrefix || enrolled[name] {
			continue
		}
		number, err := strconv.Atoi(suffix)
		if err == nil && number > 0 {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// poolCapacity returns the pool's maximum less the servers that the spec lists in it, or nil if it has no maximum.
func poolCapacity(applied *desired.Cluster, poolName string) *int {
	listed := 0
	for _, server := range applied.Servers {
		if isListedInSpec(server) && server.Pool == poolName {
			listed++
		}
	}

	for _, pool := range applied.Fleet.Pools {
		if pool.Name == poolName && pool.Max != nil {
			return new(*pool.Max - listed)
		}
	}
	return nil
}
