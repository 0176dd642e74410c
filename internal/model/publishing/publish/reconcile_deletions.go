package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// deleter is the step of a pass that deletes the resources that are pending deletion.
// It deletes one only when nothing depends on it any more, and only as far as the state's approval allows.
type deleter struct{ pass }

// deleteRecords deletes the old records. A service keeps its old name until its new one works.
func (d deleter) deleteRecords() {
	incomplete := d.reporter.incompleteServices()

	for i := 0; i < len(d.state.Records); {
		record := &d.state.Records[i]
		if !d.canDeleteRecord(*record, incomplete) {
			i++
			continue
		}

		outcome := d.deleteRecord(record, d.isLastInZone(i))
		record.Error = d.reporter.addOutcome(record.Service, KindRecord, record.Spec.FullName(), outcome)
		if outcome.Error != "" {
			i++
			continue
		}

		d.state.startDraining(record.Resource, nil, d.providers.Now())
		d.state.Records = slices.Delete(d.state.Records, i, i+1)
	}
}

func (d deleter) canDeleteRecord(record DNSRecord, incomplete []string) bool {
	if !record.PendingDeletion || !d.observed.covers(record.Service) {
		return false
	}

	service := d.observed.findService(record.Service)
	hasReplacement := service != nil && service.Record != nil
	return !hasReplacement || !slices.Contains(incomplete, record.Service)
}

// isLastInZone reports whether the state tracks no other record in the zone of the record with this index.
func (d deleter) isLastInZone(index int) bool {
	record := d.state.Records[index]
	for i, other := range d.state.Records {
		sameZone := other.Spec.Zone.Name == record.Spec.Zone.Name && other.ID == record.ID
		if i != index && sameZone {
			return false
		}
	}
	return true
}

// deleteRecord deletes as much of a record and its zone as is approved. If the zone has to stay, the outcome is an
// error. The record then stays tracked, so that a later plan lists the zone.
func (d deleter) deleteRecord(record *DNSRecord, lastInZone bool) Outcome {
	approval := d.state.Approval
	request := RecordRequest{
		Request:    d.newDeleteRequest(record.Resource),
		Record:     record.Spec,
		LastInZone: lastInZone,
	}

	// Slipway creates and deletes zones only at Hetzner.
	mayDeleteZone := lastInZone && record.Spec.Zone.Provider == desired.ProviderHetzner
	zoneApproved := !mayDeleteZone || approval.allows(record.zoneDeletion())
	if approval.allows(record.deletion()) && zoneApproved {
		return d.providers.ReconcileRecord(request)
	}

	// What is gone already needs no approval, so a dry run finds out what there is to delete.
	dryRun := request
	dryRun.DryRun = true
	predicted := d.providers.ReconcileRecord(dryRun)
	if predicted.Error != "" {
		return Outcome{Error: predicted.Error}
	}
	unapproved := approval.unapproved(predicted.Changes)
	if slices.Contains(unapproved, record.deletion()) {
		return Outcome{Error: d.reportUnapproved(unapproved)}
	}

	deletesZone := slices.ContainsFunc(predicted.Changes, func(change Change) bool { return change.Kind == KindZone })
	request.LastInZone = deletesZone && len(unapproved) == 0
	outcome := d.providers.ReconcileRecord(request)

	onlyZoneIsLeft := outcome.Error == "" && len(unapproved) > 0
	if onlyZoneIsLeft {
		d.state.startDraining(record.Resource, nil, d.providers.Now())
		record.Addresses = nil
		record.Servers = nil
		outcome.Error = d.reportUnapproved(unapproved)
	}
	return outcome
}

// deleteBalancers deletes the old load balancers. One stays while a name may point at it, or its replacement fails.
func (d deleter) deleteBalancers() {
	incomplete := d.reporter.incompleteServices()

	for i := 0; i < len(d.state.LoadBalancers); {
		lb := &d.state.LoadBalancers[i]
		if !d.canDeleteBalancer(*lb, incomplete) {
			i++
			continue
		}

		outcome := d.deleteBalancer(*lb)
		lb.Error = d.reporter.addOutcome(lb.Service, KindBalancer, lb.Title(), outcome)
		if outcome.Error != "" {
			i++
			continue
		}

		d.state.startDraining(lb.Resource, nil, d.providers.Now())
		d.state.LoadBalancers = slices.Delete(d.state.LoadBalancers, i, i+1)
	}
}

func (d deleter) canDeleteBalancer(lb LoadBalancer, incomplete []string) bool {
	if !lb.PendingDeletion || !d.observed.covers(lb.Service) {
		return false
	}
	if lb.isNginx() && d.observed.SkipSSH {
		return false
	}
	if d.observed.Server(lb.Edge).Gone {
		return true
	}

	serviceIncomplete := slices.Contains(incomplete, lb.Service)
	if d.mayBeInDNS(lb, serviceIncomplete) {
		return false
	}
	return !serviceIncomplete || !d.lacksWorkingReplacement(lb)
}

// mayBeInDNS reports whether a record of the load balancer's service may still point at it: an old record that is not
// deleted yet, or one with its address that the pass could not update.
func (d deleter) mayBeInDNS(lb LoadBalancer, serviceIncomplete bool) bool {
	isOwnAddress := func(address string) bool { return slices.Contains(lb.Addresses, address) }

	return slices.ContainsFunc(d.state.Records, func(record DNSRecord) bool {
		if record.Service != lb.Service {
			return false
		}
		return record.PendingDeletion || serviceIncomplete && slices.ContainsFunc(record.Addresses, isOwnAddress)
	})
}

// lacksWorkingReplacement reports whether the service should have another load balancer, and has none that works.
func (d deleter) lacksWorkingReplacement(old LoadBalancer) bool {
	service := d.observed.findService(old.Service)
	if service == nil || len(d.wantedBalancers(*service)) == 0 {
		return false
	}

	return !slices.ContainsFunc(d.state.LoadBalancers, func(lb LoadBalancer) bool {
		works := lb.Verified && lb.Error == ""
		return lb.Service == old.Service && !lb.PendingDeletion && works
	})
}

// deleteBalancer deletes a load balancer if that is approved, or needs no approval.
func (d deleter) deleteBalancer(lb LoadBalancer) Outcome {
	request := BalancerRequest{
		Request:          d.newDeleteRequest(lb.Resource),
		Balancer:         lb.Spec,
		Edge:             d.observed.Server(lb.Edge),
		FormerFiles:      lb.FormerFiles,
		KeepCertificates: d.wantedCertificates(nil),
		DeletedBalancers: d.reporter.deletedBalancers(),
	}

	successor := d.findSuccessor(lb)
	if successor != nil {
		return d.deleteSuperseded(request, *successor)
	}

	// An nginx goes together with its server, whose removal has had an approval of its own.
	goesWithServer := lb.isNginx() && (request.Edge.Gone || d.state.isLeavingPermanently(lb.Edge))
	if goesWithServer || d.state.Approval.allows(lb.deletion()) {
		return d.providers.ReconcileBalancer(request)
	}

	// What is gone already needs no approval, so a dry run finds out whether there is anything to delete.
	dryRun := request
	dryRun.DryRun = true
	predicted := d.providers.ReconcileBalancer(dryRun)
	if predicted.Error != "" {
		return Outcome{Error: predicted.Error}
	}
	unapproved := d.state.Approval.unapproved(predicted.Changes)
	if len(unapproved) > 0 {
		return Outcome{Error: d.reportUnapproved(unapproved)}
	}
	return d.providers.ReconcileBalancer(request)
}

// findSuccessor returns the nginx load balancer of the same service that has taken over an old one's port, or nil.
func (d deleter) findSuccessor(old LoadBalancer) *LoadBalancer {
	return find(d.state.LoadBalancers, func(lb LoadBalancer) bool {
		inUse := !lb.PendingDeletion && lb.Verified
		return inUse && lb.Service == old.Service && lb.supersedes(old)
	})
}

// deleteSuperseded deletes an nginx file whose port another file serves now. Clients notice nothing, so this is
// reported as an update, and needs no approval.
func (d deleter) deleteSuperseded(request BalancerRequest, successor LoadBalancer) Outcome {
	outcome := d.providers.ReconcileBalancer(request)
	for i := range outcome.Changes {
		change := &outcome.Changes[i]
		if change.Action == Delete {
			change.Action = Update
			change.Detail = "its port passes to " + text.List(successor.Spec.NginxPaths())
		}
	}
	return outcome
}

// newDeleteRequest uses the credentials that the resource was published with.
// The published ones may belong to another project by now.
func (d deleter) newDeleteRequest(resource Resource) Request {
	request := d.newRequest()
	request.Delete = true
	request.ID = resource.ID
	request.Credentials = resource.Credentials
	return request
}

// reportUnapproved counts the deletions as skipped, and returns the error message for them.
func (d deleter) reportUnapproved(deletions []Deletion) string {
	d.reporter.report.Unapproved += len(deletions)

	var titles []string
	for _, deletion := range deletions {
		titles = append(titles, string(deletion.Kind)+" "+deletion.Name)
	}
	return "no approved plan has listed the deletion of " + text.List(titles) +
		", so that is left undone; run slipway plan to see it, and slipway apply or slipway destroy to approve it"
}
