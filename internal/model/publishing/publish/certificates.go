package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// wantedCertificates returns the domains of the managed certificates that the observed services want, and the tracked
// load balancers other than this one, which may be nil.
func (p pass) wantedCertificates(except *LoadBalancer) [][]string {
	var wanted [][]string
	for i := range p.state.LoadBalancers {
		lb := &p.state.LoadBalancers[i]
		if lb != except && !lb.PendingDeletion && len(lb.Spec.ManagedDomains) > 0 {
			wanted = append(wanted, lb.Spec.ManagedDomains)
		}
	}
	for _, service := range p.observed.Services {
		if hasManagedCertificate(service) {
			wanted = append(wanted, service.Balancer.ManagedDomains)
		}
	}
	slices.SortFunc(wanted, slices.Compare)
	return slices.CompactFunc(wanted, slices.Equal)
}

func hasManagedCertificate(service desired.Service) bool {
	return service.Balancer != nil && len(service.Balancer.ManagedDomains) > 0
}

// zonesForCertificate returns the zones of the observed services that are in the project of this service's managed
// certificate, if it has one.
func (p pass) zonesForCertificate(service desired.Service) []string {
	if !hasManagedCertificate(service) {
		return nil
	}

	var names []string
	for _, other := range p.observed.Services {
		if other.Record == nil {
			continue
		}
		zone := other.Record.Zone
		if zone.Provider == desired.ProviderHetzner && zone.Secret == service.Balancer.Hetzner.Token {
			names = append(names, zone.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// retryCertificatesInNewZones asks for another pass if this one has created a zone. Hetzner issues a certificate only
// for a zone that it has, and zones are created after the load balancers.
func (p pass) retryCertificatesInNewZones() {
	createdZone := slices.ContainsFunc(p.reporter.report.Changes, func(change Change) bool {
		return change.Kind == KindZone && change.Action == Create
	})
	p.state.retriesCertificates = createdZone && slices.ContainsFunc(p.observed.Services, hasManagedCertificate)
	if p.state.retriesCertificates {
		p.reporter.report.Starting = true
	}
}
