package enrollment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// These keep the register within one payload. Claims that wait have a share of their own, so that a flood of them keeps out no machine that a rule admits.
const (
	maxRecordBytes = 400 << 10
	maxClaimBytes  = 96 << 10
)

// Status is how a machine's last claim has fared.
type Status string

// The standings.
const (
	Enrolled Status = "enrolled"
	Pending  Status = "pending"
	Rejected Status = "rejected"
)

// Registry is what the Fleet workflow holds.
type Registry struct {
	Cluster string `json:"cluster"`
	// UID is the cluster's.
	UID      string   `json:"uid"`
	Tokens   []Token  `json:"tokens,omitempty"`
	Machines []Record `json:"machines,omitempty"`
	// HeldClaims has the claims that are pending, or have been rejected.
	HeldClaims []HeldClaim `json:"held,omitempty"`
	// LastNumbers has the last one given after each prefix. No name is given twice.
	LastNumbers map[string]int `json:"numbers,omitempty"`
	// Due names the servers whose tasks are yet to be run; Running, those of the run that is under way.
	Due     []string `json:"due,omitempty"`
	Running []string `json:"running,omitempty"`
	// RunningSince is when that run was asked for. A run of enrollment's that has started since is that one.
	RunningSince time.Time `json:"running_since,omitzero"`
	Closed       bool      `json:"closed,omitempty"`
}

// Record is an enrolled machine.
type Record struct {
	desired.Machine
	Pool       string `json:"pool,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
}

// HeldClaim is a claim that has not been accepted.
type HeldClaim struct {
	Claim
	Status Status    `json:"state"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since,omitzero"`
}

// Decision is the answer to a claim.
type Decision struct {
	Status Status `json:"state"`
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// EnrolledMachines returns the machines as a plan takes them.
func (r *Registry) EnrolledMachines() []desired.Machine {
	machines := make([]desired.Machine, len(r.Machines))
	for i, record := range r.Machines {
		machines[i] = record.Machine
	}
	return machines
}

// FindMachine returns a machine's, or nil.
func (r *Registry) FindMachine(machineID string) *Record {
	i := slices.IndexFunc(r.Machines, func(m Record) bool { return m.ID == machineID })
	if i >= 0 {
		return &r.Machines[i]
	}
	return nil
}

func (c Claim) same(other HeldClaim) bool {
	return c.MachineID == other.MachineID && c.HostKey == other.HostKey
}

// Admit decides about a claim. Making the same one again changes nothing.
func (r *Registry) Admit(p Proposal, now time.Time) Decision {
	i := slices.IndexFunc(r.HeldClaims, p.Claim.same)
	if i >= 0 && r.HeldClaims[i].Status == Rejected && p.ApprovedBy == "" {
		return Decision{Status: Rejected, Reason: r.HeldClaims[i].Reason}
	}
	record := r.FindMachine(p.Claim.MachineID)
	if record != nil && record.HostKey == p.Claim.HostKey && (record.Address == p.Address || slices.Contains(p.Claim.Addresses, record.Address)) {
		r.HeldClaims = slices.DeleteFunc(r.HeldClaims, p.Claim.same)
		record.Name = cmp.Or(p.SpecName, record.Name)
		if !p.TasksCompleted {
			r.makeDue(record.Name)
		}
		return Decision{Status: Enrolled, Name: record.Name}
	}
	reason := r.objection(p, record)
	if reason != "" {
		return r.hold(p.Claim, reason, now)
	}
	if record == nil {
		r.Machines = append(r.Machines, Record{Machine: desired.Machine{ID: p.Claim.MachineID, Name: r.name(p), Template: p.Template}, Pool: p.Pool})
		record = &r.Machines[len(r.Machines)-1]
	}
	record.Name, record.Hostname, record.Address = cmp.Or(p.SpecName, record.Name), p.Claim.Hostname, p.Address
	record.HostKey, record.ApprovedBy = p.Claim.HostKey, p.ApprovedBy
	r.HeldClaims = slices.DeleteFunc(r.HeldClaims, p.Claim.same)
	r.makeDue(record.Name)
	return Decision{Status: Enrolled, Name: record.Name}
}

func (r *Registry) objection(p Proposal, record *Record) string {
	members, size := 0, 0
	for _, other := range r.Machines {
		size += 140 + len(other.ID+other.Name+other.Hostname+other.Address+other.Template+other.Pool+other.ApprovedBy) + len(other.Name) + len(other.HostKey)
		if other.Pool == p.Pool {
			members++
		}
		if other.Address == p.Address && other.ID != p.Claim.MachineID {
			return fmt.Sprintf("%s is the address of %s; if that is gone, run slipway node remove %[2]s", p.Address, other.Name)
		}
	}
	switch {
	case p.BlockReason != "":
		return p.BlockReason
	case record == nil && size > maxRecordBytes:
		return "the cluster's register of machines is full; list further ones in the spec, with their addresses"
	case record == nil && p.PoolCapacity != nil && members >= *p.PoolCapacity:
		return fmt.Sprintf("pool %s is full", p.Pool)
	case p.ApprovedBy != "":
		return ""
	case record != nil && record.HostKey != p.Claim.HostKey:
		return record.Name + " has a new host key"
	// A host key is public, so anyone could repeat it.
	case record != nil:
		return record.Name + " has a new address"
	}
	return p.ApprovalReason
}

func (r *Registry) hold(claim Claim, reason string, now time.Time) Decision {
	i := slices.IndexFunc(r.HeldClaims, claim.same)
	if i >= 0 {
		now, r.HeldClaims = r.HeldClaims[i].Since, slices.Delete(r.HeldClaims, i, i+1)
	}
	held := append(r.HeldClaims, HeldClaim{Claim: claim, Status: Pending, Reason: reason, Since: now})
	size := 0
	for _, one := range held {
		size += one.size()
	}
	if size > maxClaimBytes {
		return Decision{Status: Rejected, Reason: reason + ", and too many machines are pending already; phone home again once they have been seen to"}
	}
	r.HeldClaims = held
	return Decision{Status: Pending, Reason: reason}
}

//workflowcheck:ignore A sum does not depend on the order of a map.
func (h HeldClaim) size() int {
	size := 150 + len(h.MachineID+h.Hostname+h.Reason+strings.Join(h.Addresses, "   ")) + len(h.HostKey)
	for key, value := range h.Labels {
		size += 6 + len(key+value)
	}
	return size
}

func (r *Registry) name(p Proposal) string {
	if p.SpecName != "" {
		return p.SpecName
	}
	if r.LastNumbers == nil {
		r.LastNumbers = map[string]int{}
	}
	for r.LastNumbers[p.Prefix]++; slices.Contains(p.UsedNumbers, r.LastNumbers[p.Prefix]); {
		r.LastNumbers[p.Prefix]++
	}
	return p.Prefix + "-" + strconv.Itoa(r.LastNumbers[p.Prefix])
}

func (r *Registry) makeDue(name string) {
	if !slices.Contains(r.Due, name) {
		r.Due = append(r.Due, name)
	}
}

// Amendment is any other change to the register.
type Amendment struct {
	// RevokeTokens comes before Token is added.
	RevokeTokens bool   `json:"revoke_tokens,omitempty"`
	Token        *Token `json:"token,omitempty"`
	// Reject turns a claim away for good; Dismiss only drops it.
	Reject  *Claim `json:"reject,omitempty"`
	Dismiss *Claim `json:"dismiss,omitempty"`
	By      string `json:"by,omitempty"`
	// Forget names servers that have been removed, and ForgetIDs their machines.
	Forget    []string `json:"forget,omitempty"`
	ForgetIDs []string `json:"forget_ids,omitempty"`
	Close     bool     `json:"close,omitempty"`
}

// Amend makes the change. Making it again changes nothing.
func (r *Registry) Amend(a Amendment, now time.Time) {
	r.Tokens = slices.DeleteFunc(r.Tokens, func(t Token) bool {
		return a.RevokeTokens || !t.Expires.After(now) || a.Token != nil && t.Hash == a.Token.Hash
	})
	if a.Token != nil {
		r.Tokens = append(r.Tokens, *a.Token)
	}
	if a.Dismiss != nil {
		r.HeldClaims = slices.DeleteFunc(r.HeldClaims, a.Dismiss.same)
	}
	for i, held := range r.HeldClaims {
		if a.Reject != nil && a.Reject.same(held) {
			r.HeldClaims[i] = HeldClaim{Claim: held.Claim, Status: Rejected, Reason: "rejected by " + a.By, Since: now}
		}
	}
	r.Machines = slices.DeleteFunc(r.Machines, func(m Record) bool { return slices.Contains(a.Forget, m.Name) || slices.Contains(a.ForgetIDs, m.ID) })
	r.Closed = r.Closed || a.Close
}

// FindHeldClaim returns the one claim with this machine ID, hostname or fingerprint of its host key.
func (r *Registry) FindHeldClaim(word string) (HeldClaim, error) {
	var found []HeldClaim
	var fingerprints []string
	for _, held := range r.HeldClaims {
		if strings.EqualFold(word, held.MachineID) || word == held.Hostname || word == held.HostKey.Fingerprint() {
			found, fingerprints = append(found, held), append(fingerprints, held.HostKey.Fingerprint())
		}
	}
	switch len(found) {
	case 0:
		return HeldClaim{}, fmt.Errorf("no machine %q is pending; slipway status lists those that are", word)
	case 1:
		return found[0], nil
	}
	return HeldClaim{}, fmt.Errorf("%d machines say that they are %s; name one by its host key: %s", len(found), word, text.List(fingerprints))
}
