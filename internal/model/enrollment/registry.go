package enrollment

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// Status is the result of a claim.
type Status string

// The statuses.
const (
	Enrolled Status = "enrolled"
	// Pending claims wait for an operator.
	Pending  Status = "pending"
	Rejected Status = "rejected"
)

// Registry is the state of a cluster's Fleet workflow: its enrolled machines, the claims that wait, and the tokens.
type Registry struct {
	Cluster string `json:"cluster"`
	// UID is the cluster's.
	UID      string   `json:"uid"`
	Tokens   []Token  `json:"tokens,omitempty"`
	Machines []Record `json:"machines,omitempty"`
	// HeldClaims are pending, or have been rejected.
	HeldClaims []HeldClaim `json:"held,omitempty"`
	// LastNumbers has the last number given out after each name prefix, so that no name is used twice.
	LastNumbers map[string]int `json:"numbers,omitempty"`
	// Due names the servers whose tasks are waiting for a run.
	Due []string `json:"due,omitempty"`
	// Running names the servers of the run that has been requested.
	Running []string `json:"running,omitempty"`
	// RunningSince is when that run was requested. An enrollment run that has started since then is that very run,
	// which is how a retried activity finds it.
	RunningSince time.Time `json:"running_since,omitzero"`
	// Closed is true once the cluster has been destroyed.
	Closed bool `json:"closed,omitempty"`
}

// Record is the registry's entry for an enrolled machine.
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

// isFrom reports whether both claims have the same machine ID and the same host key.
func (h HeldClaim) isFrom(claim Claim) bool {
	return h.MachineID == claim.MachineID && h.HostKey == claim.HostKey
}

// EnrolledMachines returns the machines in the form that the desired state takes.
func (r *Registry) EnrolledMachines() []desired.Machine {
	machines := make([]desired.Machine, len(r.Machines))
	for i, record := range r.Machines {
		machines[i] = record.Machine
	}
	return machines
}

// FindMachine returns the record of the machine with this ID, or nil.
func (r *Registry) FindMachine(machineID string) *Record {
	i := slices.IndexFunc(r.Machines, func(record Record) bool { return record.ID == machineID })
	if i < 0 {
		return nil
	}
	return &r.Machines[i]
}

// FindHeldClaim returns the held claim whose machine ID, hostname or host key fingerprint is query.
// It fails unless there is exactly one.
func (r *Registry) FindHeldClaim(query string) (HeldClaim, error) {
	var matches []HeldClaim
	var fingerprints []string
	for _, held := range r.HeldClaims {
		fingerprint := held.HostKey.Fingerprint()
		if strings.EqualFold(query, held.MachineID) || query == held.Hostname || query == fingerprint {
			matches = append(matches, held)
			fingerprints = append(fingerprints, fingerprint)
		}
	}

	switch len(matches) {
	case 0:
		return HeldClaim{}, fmt.Errorf("no machine %q is pending; slipway status lists those that are", query)
	case 1:
		return matches[0], nil
	default:
		return HeldClaim{}, fmt.Errorf("%d machines say that they are %s; name one by its host key: %s",
			len(matches), query, text.List(fingerprints))
	}
}

// heldClaimIndex returns the index of the same machine's held claim, or -1.
func (r *Registry) heldClaimIndex(claim Claim) int {
	return slices.IndexFunc(r.HeldClaims, func(held HeldClaim) bool { return held.isFrom(claim) })
}

func (r *Registry) dropHeldClaim(claim Claim) {
	r.HeldClaims = slices.DeleteFunc(r.HeldClaims, func(held HeldClaim) bool { return held.isFrom(claim) })
}
