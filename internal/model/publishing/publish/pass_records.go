package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// point brings a service's record in line. While its balancer's address is unknown, the record stays as it is.
func (p *pass) point(service desired.Service, balanced bool) {
	if service.Record == nil || service.Record.Mode == desired.RecordToBalancer && !balanced {
		return
	}
	record := DNSRecord{Spec: *service.Record}
	before := find(p.Records, func(r DNSRecord) bool { return !r.PendingDeletion && r.samePlace(record) })
	order := RecordRequest{Request: p.order(Resource{}), Record: record.Spec, Goal: p.recordGoal(service)}
	if before != nil {
		order.PreviousCredentials = p.fallback(before.Resource)
	}
	outcome := Outcome{Error: p.unresolved(order.Goal)}
	if outcome.Error == "" {
		outcome = p.world.ReconcileRecord(order)
	}
	fault := p.note(service.Name, KindRecord, record.Spec.FullName(), outcome)
	if !outcome.tells() {
		if before != nil {
			before.Error = fault
		}
		return
	}
	for _, candidate := range order.Goal.Candidates {
		if candidate.Server != "" && slices.Contains(outcome.Addresses, candidate.Value) {
			outcome.Servers = append(outcome.Servers, candidate.Server)
		}
	}
	if len(outcome.Addresses) == 0 && fault == "" {
		addLine(&p.report.Warnings, "%s: %s has no address to point at", service.Name, record.Spec.FullName())
	}
	record.Resource = p.entry(service, outcome, fault)
	if before != nil {
		record.Credentials = p.credentialsAfter(before.Resource, outcome)
	}
	p.bookRecord(before, record, outcome.Found)
}

// unresolved says why a goal cannot be trusted: an address that is not known may be one that the record has.
func (p *pass) unresolved(goal RecordGoal) string {
	for _, candidate := range goal.Candidates {
		if candidate.Value == "" && !candidate.Kept && p.survey.Server(candidate.Server).Unresolved {
			return "the host name of " + candidate.Server + " does not resolve, so the record stays as it is"
		}
	}
	return ""
}

func (p *pass) bookRecord(before *DNSRecord, record DNSRecord, found bool) {
	switch {
	case before == nil:
		p.Records = append(p.Records, record)
	case movedFrom(*before, record, found):
		before.PendingDeletion = true
		p.Records = append(p.Records, record)
	default:
		p.noteDepartures(before.Resource, record.Servers, record.ObservedAt)
		*before = record
	}
	p.Records = slices.DeleteFunc(p.Records, func(old DNSRecord) bool { return old.PendingDeletion && old.samePlace(record) && old.ID == record.ID })
}

// movedFrom reports whether a record lives on in another project, or on another name server.
// A name server that has the record already is the old one under a new address.
func movedFrom(before, after DNSRecord, found bool) bool {
	if before.ID == "" || before.ID == after.ID {
		return false
	}
	if before.Spec.Zone.Provider == desired.ProviderHetzner {
		return before.Credentials != after.Credentials
	}
	return !found && len(before.Addresses) > 0
}

func (p *pass) recordGoal(service desired.Service) RecordGoal {
	record := service.Record
	goal := RecordGoal{TTL: record.TTL, Types: record.Types, KeepEmpty: record.KeepEmpty}
	if record.Mode == desired.RecordToBalancer {
		goal.Candidates = p.fronts(service)
		if len(goal.Candidates) == 0 {
			for _, address := range service.PublishAddresses {
				goal.Candidates = append(goal.Candidates, Candidate{Value: address})
			}
		}
		if len(goal.Candidates) > 0 {
			return goal
		}
	}
	goal.FirstOnly = record.Mode != desired.RecordDirectMulti
	for i, instance := range p.service(service.Name).Instances {
		candidate := Candidate{Value: instance.Address, Server: instance.Server, Kept: instance.Membership == Kept}
		if service.Instances[i].Private != record.Private {
			candidate.Value = p.survey.Server(instance.Server).Address(record.Private)
		}
		// Resolvers remember a missing name for longer than a restart takes, so a drain never empties a record.
		candidate.Fallback = instance.Health == Draining && !p.mark(instance.Server).Permanent
		if instance.Membership != Excluded || candidate.Fallback {
			goal.Candidates = append(goal.Candidates, candidate)
		}
	}
	return goal
}
