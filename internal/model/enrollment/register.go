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

// Standing is how a machine's last claim has fared.
type Standing string

// The standings.
const (
	Enrolled Standing = "enrolled"
	Pending  Standing = "pending"
	Rejected Standing = "rejected"
)

// Register is what the Fleet workflow holds.
type Register struct {
	Cluster string `json:"cluster"`
	// UID is the cluster's.
	UID      string   `json:"uid"`
	Tokens   []Token  `json:"tokens,omitempty"`
	Machines []Record `json:"machines,omitempty"`
	// Held has the claims that are pending, or have been rejected.
	Held []Held `json:"held,omitempty"`
	// Numbers has the last one given after each prefix. No name is given twice.
	Numbers map[string]int `json:"numbers,omitempty"`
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

// Held is a claim that has not been accepted.
type Held struct {
	Claim
	Standing Standing  `json:"state"`
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since,omitzero"`
}

// Verdict is the answer to a claim.
type Verdict struct {
	Standing Standing `json:"state"`
	Name     string   `json:"name,omitempty"`
	Reason   string   `json:"reason,omitempty"`
}

// Enrolled returns the machines as a plan takes them.
func (r *Register) Enrolled() []desired.Machine {
	machines := make([]desired.Machine, len(r.Machines))
	for i, record := range r.Machines {
		machines[i] = record.Machine
	}
	return machines
}

// Record returns a machine's, or nil.
func (r *Register) Record(machineID string) *Record {
	if i := slices.IndexFunc(r.Machines, func(m Record) bool { return m.ID == machineID }); i >= 0 {
		return &r.Machines[i]
	}
	return nil
}

func (c Claim) same(other Held) bool {
	return c.MachineID == other.MachineID && c.HostKey == other.HostKey
}

// Admit decides about a claim. Making the same one again changes nothing.
func (r *Register) Admit(p Proposal, now time.Time) Verdict {
	if i := slices.IndexFunc(r.Held, p.Claim.same); i >= 0 && r.Held[i].Standing == Rejected && p.ApprovedBy == "" {
		return Verdict{Standing: Rejected, Reason: r.Held[i].Reason}
	}
	record := r.Record(p.Claim.MachineID)
	if record != nil && record.HostKey == p.Claim.HostKey && (record.Address == p.Address || slices.Contains(p.Claim.Addresses, record.Address)) {
		r.Held = slices.DeleteFunc(r.Held, p.Claim.same)
		if record.Name = cmp.Or(p.Registered, record.Name); !p.Settled {
			r.makeDue(record.Name)
		}
		return Verdict{Standing: Enrolled, Name: record.Name}
	}
	if reason := r.objection(p, record); reason != "" {
		return r.hold(p.Claim, reason, now)
	}
	if record == nil {
		r.Machines = append(r.Machines, Record{Machine: desired.Machine{ID: p.Claim.MachineID, Name: r.name(p), Template: p.Template}, Pool: p.Pool})
		record = &r.Machines[len(r.Machines)-1]
	}
	record.Name, record.Hostname, record.Address = cmp.Or(p.Registered, record.Name), p.Claim.Hostname, p.Address
	record.HostKey, record.ApprovedBy = p.Claim.HostKey, p.ApprovedBy
	r.Held = slices.DeleteFunc(r.Held, p.Claim.same)
	r.makeDue(record.Name)
	return Verdict{Standing: Enrolled, Name: record.Name}
}

func (r *Register) objection(p Proposal, record *Record) string {
	members, size := 0, 0
	for _, other := range r.Machines {
		if size += 140 + len(other.ID+other.Name+other.Hostname+other.Address+other.Template+other.Pool+other.ApprovedBy) + len(other.Name) + len(other.HostKey); other.Pool == p.Pool {
			members++
		}
		if other.Address == p.Address && other.ID != p.Claim.MachineID {
			return fmt.Sprintf("%s is the address of %s; if that is gone, run slipway node remove %[2]s", p.Address, other.Name)
		}
	}
	switch {
	case p.Bar != "":
		return p.Bar
	case record == nil && size > maxRecordBytes:
		return "the cluster's register of machines is full; list further ones in the spec, with their addresses"
	case record == nil && p.Room != nil && members >= *p.Room:
		return fmt.Sprintf("pool %s is full", p.Pool)
	case p.ApprovedBy != "":
		return ""
	case record != nil && record.HostKey != p.Claim.HostKey:
		return record.Name + " has a new host key"
	// A host key is public, so anyone could repeat it.
	case record != nil:
		return record.Name + " has a new address"
	}
	return p.Doubt
}

func (r *Register) hold(claim Claim, reason string, now time.Time) Verdict {
	if i := slices.IndexFunc(r.Held, claim.same); i >= 0 {
		now, r.Held = r.Held[i].Since, slices.Delete(r.Held, i, i+1)
	}
	held := append(r.Held, Held{Claim: claim, Standing: Pending, Reason: reason, Since: now})
	size := 0
	for _, one := range held {
		size += one.size()
	}
	if size > maxClaimBytes {
		return Verdict{Standing: Rejected, Reason: reason + ", and too many machines are pending already; phone home again once they have been seen to"}
	}
	r.Held = held
	return Verdict{Standing: Pending, Reason: reason}
}

//workflowcheck:ignore A sum does not depend on the order of a map.
func (h Held) size() int {
	size := 150 + len(h.MachineID+h.Hostname+h.Reason+strings.Join(h.Addresses, "   ")) + len(h.HostKey)
	for key, value := range h.Labels {
		size += 6 + len(key+value)
	}
	return size
}

func (r *Register) name(p Proposal) string {
	if p.Registered != "" {
		return p.Registered
	}
	if r.Numbers == nil {
		r.Numbers = map[string]int{}
	}
	for r.Numbers[p.Prefix]++; slices.Contains(p.Taken, r.Numbers[p.Prefix]); {
		r.Numbers[p.Prefix]++
	}
	return p.Prefix + "-" + strconv.Itoa(r.Numbers[p.Prefix])
}

func (r *Register) makeDue(name string) {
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
func (r *Register) Amend(a Amendment, now time.Time) {
	r.Tokens = slices.DeleteFunc(r.Tokens, func(t Token) bool {
		return a.RevokeTokens || !t.Expires.After(now) || a.Token != nil && t.Hash == a.Token.Hash
	})
	if a.Token != nil {
		r.Tokens = append(r.Tokens, *a.Token)
	}
	if a.Dismiss != nil {
		r.Held = slices.DeleteFunc(r.Held, a.Dismiss.same)
	}
	for i, held := range r.Held {
		if a.Reject != nil && a.Reject.same(held) {
			r.Held[i] = Held{Claim: held.Claim, Standing: Rejected, Reason: "rejected by " + a.By, Since: now}
		}
	}
	r.Machines = slices.DeleteFunc(r.Machines, func(m Record) bool { return slices.Contains(a.Forget, m.Name) || slices.Contains(a.ForgetIDs, m.ID) })
	r.Closed = r.Closed || a.Close
}

// FindHeld returns the one claim with this machine ID, hostname or fingerprint of its host key.
func (r *Register) FindHeld(word string) (Held, error) {
	var found []Held
	var fingerprints []string
	for _, held := range r.Held {
		if strings.EqualFold(word, held.MachineID) || word == held.Hostname || word == held.HostKey.Fingerprint() {
			found, fingerprints = append(found, held), append(fingerprints, held.HostKey.Fingerprint())
		}
	}
	switch len(found) {
	case 0:
		return Held{}, fmt.Errorf("no machine %q is pending; slipway status lists those that are", word)
	case 1:
		return found[0], nil
	}
	return Held{}, fmt.Errorf("%d machines say that they are %s; name one by its host key: %s", len(found), word, text.List(fingerprints))
}
