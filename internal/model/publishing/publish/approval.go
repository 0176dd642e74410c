package publish

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// Approval holds the deletions that an approved plan listed. It binds every pass until the next plan is published.
type Approval struct {
	Deletions []Deletion `json:"deletions,omitempty"`
}

// Deletion names a balancer, a record or a zone. ID is zero for what has none at Hetzner.
type Deletion struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	ID   int64  `json:"id,omitempty"`
}

// allows reports whether something may be deleted. There is no approval in a forecast, which has to list
// every deletion, or in books that were written before approvals were kept.
func (a *Approval) allows(deletion Deletion) bool {
	return a == nil || slices.Contains(a.Deletions, deletion)
}

// unlisted returns the deletions among the changes that are not allowed.
func (a *Approval) unlisted(changes []Change) (unlisted []Deletion) {
	for _, change := range changes {
		deletion := Deletion{Kind: change.Kind, Name: change.Name, ID: change.ID}
		if change.Action == Delete && !a.allows(deletion) {
			unlisted = append(unlisted, deletion)
		}
	}
	return unlisted
}

// RecordApproval takes note of an approved apply before its plan is published.
// An earlier approval of a deletion lapses unless this apply lists it too, since its spec may want the thing again.
func (s *State) RecordApproval(services desired.Services, approved Approval) {
	s.Protected = services.ProtectedNames()
	earlier := s.Approval
	s.Approval = &Approval{}
	// With nothing published yet, a pass would take all that it finds after a recovery for dropped.
	if s.Desired == "" && earlier == nil {
		return
	}
	for _, deletion := range approved.Deletions {
		if earlier.allows(deletion) {
			s.Approval.Deletions = append(s.Approval.Deletions, deletion)
		}
	}
}

func (s LoadBalancer) deletion() Deletion {
	id, _ := strconv.ParseInt(s.ID, 10, 64) // An nginx balancer has none.
	return Deletion{Kind: KindBalancer, Name: s.Title(), ID: id}
}

func (r DNSRecord) deletion() Deletion {
	return Deletion{Kind: KindRecord, Name: r.Spec.FullName()}
}

func (r DNSRecord) zoneDeletion() Deletion {
	id, _ := strconv.ParseInt(r.ID, 10, 64) // Only a zone at Hetzner has one, and only such a zone is ever deleted.
	return Deletion{Kind: KindZone, Name: r.Spec.Zone.Name, ID: id}
}

// deleteSite carries out a removal if it is approved. Otherwise it only looks whether the balancer is still there.
func (p *pass) deleteSite(site LoadBalancer) Outcome {
	order := BalancerRequest{Request: p.order(site.Resource), Balancer: site.Spec, Edge: p.survey.Server(site.Edge)}
	successor := p.successor(site)
	if successor != nil {
		outcome := p.world.ReconcileBalancer(order)
		for i, change := range outcome.Changes {
			if change.Action == Delete {
				outcome.Changes[i].Action = Update
				outcome.Changes[i].Detail = "its port passes to " + successor.Spec.NginxConfigPath()
			}
		}
		return outcome
	}
	// nginx goes with its server, whose removal has had an approval of its own.
	mark := p.mark(site.Edge)
	edgeGoes := site.Edge != "" && (order.Edge.Gone || mark != nil && mark.Permanent)
	if edgeGoes || p.Approval.allows(site.deletion()) {
		return p.world.ReconcileBalancer(order)
	}
	trial := order
	trial.DryRun = true
	foreseen := p.world.ReconcileBalancer(trial)
	if foreseen.Error != "" {
		return Outcome{Error: foreseen.Error}
	}
	unlisted := p.Approval.unlisted(foreseen.Changes)
	if len(unlisted) > 0 {
		return Outcome{Error: p.keep(unlisted)}
	}
	return p.world.ReconcileBalancer(order)
}

// successor returns the nginx balancer of the same service that has taken over a retired one's port, or nil.
func (p *pass) successor(old LoadBalancer) *LoadBalancer {
	return find(p.LoadBalancers, func(site LoadBalancer) bool {
		return !site.PendingDeletion && site.Verified && site.Service == old.Service && site.supersedes(old)
	})
}

// deleteRecord carries out as much of a removal as is approved. A record whose zone has to stay
// remains on the books, so that a later plan lists the zone.
func (p *pass) deleteRecord(record *DNSRecord, lastInZone bool) Outcome {
	order := RecordRequest{Request: p.order(record.Resource), Record: record.Spec, LastInZone: lastInZone}
	takesZone := lastInZone && record.Spec.Zone.Provider == desired.ProviderHetzner
	if p.Approval.allows(record.deletion()) && (!takesZone || p.Approval.allows(record.zoneDeletion())) {
		return p.world.ReconcileRecord(order)
	}
	trial := order
	trial.DryRun = true
	foreseen := p.world.ReconcileRecord(trial)
	if foreseen.Error != "" {
		return Outcome{Error: foreseen.Error}
	}
	unlisted := p.Approval.unlisted(foreseen.Changes)
	if slices.Contains(unlisted, record.deletion()) {
		return Outcome{Error: p.keep(unlisted)}
	}
	order.LastInZone = len(unlisted) == 0 && slices.ContainsFunc(foreseen.Changes, func(c Change) bool { return c.Kind == KindZone })
	outcome := p.world.ReconcileRecord(order)
	if outcome.Error == "" && len(unlisted) > 0 {
		p.noteDepartures(record.Resource, nil, p.world.Now())
		record.Addresses, record.Servers = nil, nil
		outcome.Error = p.keep(unlisted)
	}
	return outcome
}

// keep counts deletions as held back, and returns the reason.
func (p *pass) keep(unlisted []Deletion) string {
	var titles []string
	for _, deletion := range unlisted {
		titles = append(titles, string(deletion.Kind)+" "+deletion.Name)
	}
	p.report.Unapproved += len(unlisted)
	return "no approved plan has listed the deletion of " + text.List(titles) +
		", so that is left undone; run slipway plan to see it, and slipway apply or slipway destroy to approve it"
}
