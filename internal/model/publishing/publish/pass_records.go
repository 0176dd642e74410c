package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// point brings a service's record in line. While its balancer's address is unknown, the record stays as it is.
func (p *pass) point(service desired.Service, balanced bool) {
	if service.Record == nil || service.Record.Mode == desired.ToBalancer && !balanced {
		return
	}
	record := Record{Record: *service.Record}
	before := find(p.Records, func(r Record) bool { return !r.Retired && r.samePlace(record) })
	order := RecordOrder{Order: p.order(Entry{}), Record: record.Record, Goal: p.recordGoal(service)}
	if before != nil {
		order.Earlier = p.fallback(before.Entry)
	}
	outcome := Outcome{Fault: p.unresolved(order.Goal)}
	if outcome.Fault == "" {
		outcome = p.world.Point(order)
	}
	fault := p.note(service.Name, KindRecord, record.Record.FullName(), outcome)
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
		addLine(&p.report.Warnings, "%s: %s has no address to point at", service.Name, record.Record.FullName())
	}
	record.Entry = p.entry(service, outcome, fault)
	if before != nil {
		record.Credentials = p.credentialsAfter(before.Entry, outcome)
	}
	p.bookRecord(before, record, outcome.Found)
}

// unresolved says why a goal cannot be trusted: an address that is not known may be one that the record has.
func (p *pass) unresolved(goal RecordGoal) string {
	for _, candidate := range goal.Candidates {
		if candidate.Value == "" && !candidate.Held && p.survey.Machine(candidate.Server).Unresolved {
			return "the host name of " + candidate.Server + " does not resolve, so the record stays as it is"
		}
	}
	return ""
}

func (p *pass) bookRecord(before *Record, record Record, found bool) {
	switch {
	case before == nil:
		p.Records = append(p.Records, record)
	case movedFrom(*before, record, found):
		before.Retired = true
		p.Records = append(p.Records, record)
	default:
		p.noteDepartures(before.Entry, record.Servers, record.ObservedAt)
		*before = record
	}
	p.Records = slices.DeleteFunc(p.Records, func(old Record) bool { return old.Retired && old.samePlace(record) && old.ID == record.ID })
}

// movedFrom reports whether a record lives on in another project, or on another name server.
// A name server that has the record already is the old one under a new address.
func movedFrom(before, after Record, found bool) bool {
	if before.ID == "" || before.ID == after.ID {
		return false
	}
	if before.Record.Zone.Provider == desired.ProviderHetzner {
		return before.Credentials != after.Credentials
	}
	return !found && len(before.Addresses) > 0
}

func (p *pass) recordGoal(service desired.Service) RecordGoal {
	record := service.Record
	goal := RecordGoal{TTL: record.TTL, Types: record.Types, KeepEmpty: record.KeepEmpty}
	if record.Mode == desired.ToBalancer {
		if goal.Candidates = p.fronts(service); len(goal.Candidates) == 0 {
			for _, address := range service.PublishAddresses {
				goal.Candidates = append(goal.Candidates, Candidate{Value: address})
			}
		}
		if len(goal.Candidates) > 0 {
			return goal
		}
	}
	goal.First = record.Mode != desired.DirectMulti
	for i, instance := range p.service(service.Name).Instances {
		candidate := Candidate{Value: instance.Address, Server: instance.Server, Held: instance.Standing == Held}
		if service.Instances[i].Private != record.Private {
			candidate.Value = p.survey.Machine(instance.Server).Address(record.Private)
		}
		// Resolvers remember a missing name for longer than a restart takes, so a drain never empties a record.
		if candidate.Reserve = instance.Health == Draining && !p.mark(instance.Server).ForGood; instance.Standing != Out || candidate.Reserve {
			goal.Candidates = append(goal.Candidates, candidate)
		}
	}
	return goal
}
