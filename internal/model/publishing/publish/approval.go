package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// Approval holds the deletions that an approved plan listed. It binds every pass until the next Switch.
//
// A nil approval allows every deletion. That is what a forecast uses, since it has to list them all, and what a state
// has that was stored before approvals were kept.
type Approval struct {
	Deletions []Deletion `json:"deletions,omitempty"`
	// Protections names the load balancers that the plan protects from deletion. A nil approval protects none.
	Protections []string `json:"protections,omitempty"`
}

// Deletion names a load balancer, a record or a zone that may be deleted.
type Deletion struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// ID is that of a load balancer or a zone at Hetzner, so that the approval covers no other of the same name.
	ID int64 `json:"id,omitempty"`
}

func (a *Approval) allows(deletion Deletion) bool {
	return a == nil || slices.Contains(a.Deletions, deletion)
}

// unapproved returns the deletions among the changes that the approval does not allow.
func (a *Approval) unapproved(changes []Change) []Deletion {
	var unapproved []Deletion
	for _, change := range changes {
		deletion := Deletion{
			Kind: change.Kind,
			Name: change.Name,
			ID:   change.ID,
		}
		if change.Action == Delete && !a.allows(deletion) {
			unapproved = append(unapproved, deletion)
		}
	}
	return unapproved
}

// RecordApproval is called when an apply has been approved, before it publishes its services.
//
// Until it does, only deletions that both the earlier approval and this one list may happen. An earlier one that this
// apply does not repeat expires, since its spec may want the resource again. A new one waits for the Switch.
func (s *State) RecordApproval(services desired.Services, approved Approval) {
	s.Protected = services.ProtectedNames()
	earlier := s.Approval
	s.Approval = &Approval{Protections: approved.Protections}

	// Nothing is published yet, so a pass would take everything that it discovers after a recovery for unwanted.
	if s.Desired == "" && earlier == nil {
		return
	}

	for _, deletion := range approved.Deletions {
		if earlier.allows(deletion) {
			s.Approval.Deletions = append(s.Approval.Deletions, deletion)
		}
	}
}

// RevokeApproval is called when a run is cancelled. The deletions that have not happened yet need a new approval.
func (s *State) RevokeApproval() { s.Approval = &Approval{} }

func (lb LoadBalancer) deletion() Deletion {
	return Deletion{
		Kind: KindBalancer,
		Name: lb.Title(),
		ID:   lb.hetznerID(),
	}
}

func (r DNSRecord) deletion() Deletion {
	return Deletion{Kind: KindRecord, Name: r.Spec.FullName()}
}

func (r DNSRecord) zoneDeletion() Deletion {
	return Deletion{
		Kind: KindZone,
		Name: r.Spec.Zone.Name,
		ID:   r.hetznerID(),
	}
}
