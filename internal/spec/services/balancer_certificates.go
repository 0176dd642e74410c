package services

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// maxManagedDomains is what Let's Encrypt takes for one certificate.
const maxManagedDomains = 100

func (b *builder) setCertificates(balancer *desired.Balancer, listeners []listener) {
	section := b.section.Balancer.V
	isEmpty := func(name string) bool { return name == "" }
	names := slices.DeleteFunc(schema.DistinctStrings(section.Certificate.V), isEmpty)
	if len(names) > 0 {
		balancer.Certificate = names[0]
		balancer.MoreCertificates = append(balancer.MoreCertificates, names[1:]...)
	}

	managed := section.ManagedCertificate
	certificateAt := cmp.Or(section.Certificate.At(), section.Key.At())
	if managed.V.Enabled {
		certificateAt = managed.At()
	}

	terminating := slices.IndexFunc(listeners, func(l listener) bool { return l.Protocol == desired.TerminatedHTTPS })
	switch {
	case terminating >= 0 && len(names) == 0 && !managed.V.Enabled:
		b.Problems.Add(listeners[terminating].section.Protocol.At(), "terminated_https needs a certificate; "+
			"set load_balancer.certificate to its name at Hetzner or its path for nginx, or set managed_certificate")
	case terminating < 0 && certificateAt.Line > 0:
		b.Problems.Add(certificateAt, "only protocol terminated_https uses a certificate; set that, or remove this")
	}
}

// managedDomains returns the names for the balancer's managed certificate. It needs the service's record.
func (b *builder) managedDomains() []string {
	written := b.section.Balancer.V.ManagedCertificate
	if !written.Valid || !written.V.Enabled {
		return nil
	}

	domains := schema.SortedStrings(written.V.Domains)
	if len(domains) > maxManagedDomains {
		b.Problems.Add(written.At(), "over the limit of %d names for one certificate; remove some", maxManagedDomains)
	}
	if len(domains) > 0 {
		return domains
	}

	if b.service.Record == nil {
		b.Problems.Add(written.At(), "this certificate has no names; list them here, or give the service a dns section")
		return nil
	}
	name := b.service.Record.FullName()
	if err := schema.Validate[schema.CertificateDomain](name); err != nil {
		b.Problems.Add(written.At(), "the service's name %s cannot be in a certificate; change dns.name", name)
	}
	return []string{name}
}
