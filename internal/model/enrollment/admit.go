package enrollment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// These limits keep the registry within one Temporal payload. Held claims have a share of their own, so that a flood
// of them keeps out no machine that a rule admits.
const (
	maxMachinesBytes   = 400 << 10
	maxHeldClaimsBytes = 96 << 10
)

// Decision is the response to a claim.
type Decision struct {
	Status Status `json:"state"`
	// Name is the server's, if the machine is enrolled.
	Name string `json:"name,omitempty"`
	// Reason says why the machine is not enrolled.
	Reason string `json:"reason,omitempty"`
}

// Admit enrolls the proposal's machine, or holds its claim. It is idempotent.
func (r *Registry) Admit(proposal Proposal, now time.Time) Decision {
	held := r.heldClaimIndex(proposal.Claim)
	wasRejected := held >= 0 && r.HeldClaims[held].Status == Rejected
	if wasRejected && proposal.ApprovedBy == "" {
		return Decision{Status: Rejected, Reason: r.HeldClaims[held].Reason}
	}

	record := r.FindMachine(proposal.Claim.MachineID)
	if record != nil && record.isUnchangedIn(proposal) {
		return r.confirm(proposal, record)
	}

	reason := cmp.Or(r.blockReason(proposal, record), approvalReason(proposal, record))
	if reason != "" {
		return r.hold(proposal.Claim, reason, now)
	}
	return r.enroll(proposal, record)
}

// isUnchangedIn reports whether the machine still has the host key and the address that it enrolled with.
func (m Record) isUnchangedIn(proposal Proposal) bool {
	hasAddress := m.Address == proposal.Address || slices.Contains(proposal.Claim.Addresses, m.Address)
	return m.HostKey == proposal.Claim.HostKey && hasAddress
}

// confirm answers an enrolled machine that phones home again, for example after a reboot.
func (r *Registry) confirm(proposal Proposal, record *Record) Decision {
	record.Name = cmp.Or(proposal.SpecName, record.Name)
	r.dropHeldClaim(proposal.Claim)
	if !proposal.TasksCompleted {
		r.markDue(record.Name)
	}
	return Decision{Status: Enrolled, Name: record.Name}
}

// enroll adds a machine or, if it has a record already, accepts its new host key or address.
func (r *Registry) enroll(proposal Proposal, record *Record) Decision {
	if record == nil {
		machine := desired.Machine{
			ID:       proposal.Claim.MachineID,
			Name:     r.allocateName(proposal),
			Template: proposal.Template,
		}
		r.Machines = append(r.Machines, Record{Machine: machine, Pool: proposal.Pool})
		record = &r.Machines[len(r.Machines)-1]
	}

	record.Name = cmp.Or(proposal.SpecName, record.Name)
	record.Hostname = proposal.Claim.Hostname
	record.Address = proposal.Address
	record.HostKey = proposal.Claim.HostKey
	record.ApprovedBy = proposal.ApprovedBy

	r.dropHeldClaim(proposal.Claim)
	r.markDue(record.Name)
	return Decision{Status: Enrolled, Name: record.Name}
}

// blockReason returns why the machine cannot enroll even with an approval, or "". record is nil for a new machine.
func (r *Registry) blockReason(proposal Proposal, record *Record) string {
	poolSize := 0
	usedBytes := 0
	for _, other := range r.Machines {
		if other.Address == proposal.Address && other.ID != proposal.Claim.MachineID {
			return fmt.Sprintf("%s is the address of %s; if that is gone, run slipway node remove %[2]s",
				proposal.Address, other.Name)
		}

		usedBytes += other.estimatedSize()
		if other.Pool == proposal.Pool {
			poolSize++
		}
	}

	isNew := record == nil
	switch {
	case proposal.BlockReason != "":
		return proposal.BlockReason
	case isNew && usedBytes > maxMachinesBytes:
		return "the cluster's register of machines is full; list further ones in the spec, with their addresses"
	case isNew && proposal.PoolCapacity != nil && poolSize >= *proposal.PoolCapacity:
		return fmt.Sprintf("pool %s is full", proposal.Pool)
	default:
		return ""
	}
}

// approvalReason returns why an operator still has to approve the machine, or "".
// record is nil for a new machine. Otherwise its host key or its address has changed.
func approvalReason(proposal Proposal, record *Record) string {
	switch {
	case proposal.ApprovedBy != "":
		return ""
	case record == nil:
		return proposal.ApprovalReason
	case record.HostKey != proposal.Claim.HostKey:
		return record.Name + " has a new host key"
	default:
		// The same host key is no proof of identity here: it is public, so anyone could repeat it.
		return record.Name + " has a new address"
	}
}

// hold stores a claim as pending, in place of the same machine's earlier one. It rejects it if there is no room.
func (r *Registry) hold(claim Claim, reason string, now time.Time) Decision {
	pending := HeldClaim{
		Claim:  claim,
		Status: Pending,
		Reason: reason,
		Since:  now,
	}
	earlier := r.heldClaimIndex(claim)
	if earlier >= 0 {
		pending.Since = r.HeldClaims[earlier].Since
		r.HeldClaims = slices.Delete(r.HeldClaims, earlier, earlier+1)
	}

	usedBytes := pending.estimatedSize()
	for _, held := range r.HeldClaims {
		usedBytes += held.estimatedSize()
	}
	if usedBytes > maxHeldClaimsBytes {
		const advice = ", and too many machines are pending already; phone home again once they are approved or rejected"
		return Decision{Status: Rejected, Reason: reason + advice}
	}

	r.HeldClaims = append(r.HeldClaims, pending)
	return Decision{Status: Pending, Reason: reason}
}

// allocateName returns the name in the spec, or else PREFIX-NUMBER with the next number that is free.
func (r *Registry) allocateName(proposal Proposal) string {
	if proposal.SpecName != "" {
		return proposal.SpecName
	}

	number := r.LastNumbers[proposal.Prefix] + 1
	for slices.Contains(proposal.UsedNumbers, number) {
		number++
	}

	if r.LastNumbers == nil {
		r.LastNumbers = map[string]int{}
	}
	r.LastNumbers[proposal.Prefix] = number
	return proposal.Prefix + "-" + strconv.Itoa(number)
}

func (r *Registry) markDue(name string) {
	if !slices.Contains(r.Due, name) {
		r.Due = append(r.Due, name)
	}
}

// estimatedSize returns about how many bytes the machine takes in the registry's JSON.
// Admit decides by it in workflow code, so a change to the estimate can break replay.
func (m Record) estimatedSize() int {
	const keysAndPunctuation = 140
	values := m.ID + m.Name + m.Hostname + m.Address + m.Template + m.Pool + m.ApprovedBy + string(m.HostKey)
	// The name may stand a second time, among the servers that are due.
	return keysAndPunctuation + len(values) + len(m.Name)
}

// estimatedSize returns about how many bytes the claim takes in the registry's JSON.
//
//workflowcheck:ignore A sum does not depend on the order of a map.
func (h HeldClaim) estimatedSize() int {
	const (
		keysAndPunctuation = 150
		labelPunctuation   = len(`"":"",`)
	)
	values := h.MachineID + h.Hostname + h.Reason + strings.Join(h.Addresses, `","`) + string(h.HostKey)

	size := keysAndPunctuation + len(values)
	for key, value := range h.Labels {
		size += labelPunctuation + len(key) + len(value)
	}
	return size
}
