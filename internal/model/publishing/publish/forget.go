package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// Forget stops tracking the named resources, without deleting them. Only one that is pending deletion can be forgotten.
// A load balancer goes by its name, and a record by its full name.
func (s *State) Forget(names []string) Report {
	var report Report
	for _, name := range names {
		changes := slices.Concat(s.forgetBalancers(name), s.forgetRecords(name))
		report.Changes = append(report.Changes, changes...)

		if len(changes) == 0 {
			problem := "nothing named " + text.Line(name, maxLine) + " is waiting to be removed; slipway status lists what is"
			report.Errors = append(report.Errors, problem)
		}
	}
	return report
}

func (s *State) forgetBalancers(name string) []Change {
	matches := func(lb LoadBalancer) bool { return lb.PendingDeletion && lb.Spec.Name == name }

	var changes []Change
	for _, lb := range s.LoadBalancers {
		if matches(lb) {
			changes = append(changes, forgetChange(lb.Service, KindBalancer, lb.Title()))
		}
	}

	s.LoadBalancers = slices.DeleteFunc(s.LoadBalancers, matches)
	return changes
}

func (s *State) forgetRecords(name string) []Change {
	matches := func(record DNSRecord) bool { return record.PendingDeletion && record.Spec.FullName() == name }

	var changes []Change
	for _, record := range s.Records {
		if matches(record) {
			changes = append(changes, forgetChange(record.Service, KindRecord, name))
		}
	}

	s.Records = slices.DeleteFunc(s.Records, matches)
	return changes
}

func forgetChange(service string, kind Kind, name string) Change {
	return Change{
		Service: service,
		Kind:    kind,
		Name:    name,
		Action:  Forget,
		Detail:  "remove it by hand if it still exists",
	}
}

// AbandonNginxBalancers stops tracking the nginx load balancers that a destroy could not delete, provided that nothing
// else is left. It replaces the report's errors with warnings. Otherwise a server that is permanently down would make
// its cluster impossible to destroy.
func (s *State) AbandonNginxBalancers(report *Report) {
	hasHetznerBalancer := slices.ContainsFunc(s.LoadBalancers, func(lb LoadBalancer) bool { return !lb.isNginx() })
	if hasHetznerBalancer || len(s.Records) > 0 || s.needsDiscovery() {
		return
	}

	for _, lb := range s.LoadBalancers {
		addLine(&report.Warnings, "%s is still on %s; if that server stays, remove the file by hand (%s)",
			text.List(lb.Spec.NginxPaths()), lb.Edge, lb.Error)
	}
	s.LoadBalancers = nil
	report.Errors = nil
}
