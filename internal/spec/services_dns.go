package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

const (
	defaultTTL = 60
	// Hetzner's own limits.
	lowestHetznerTTL = 60
	maxHetznerValues = 50
	// maxRecordName leaves room for the name of the ownership record.
	maxRecordName = 230
)

func (l *loader) zones() map[string]desired.DNSZone {
	zones := map[string]desired.DNSZone{}
	for _, entry := range l.file.DNS {
		var name domainName
		l.checkName("zone", entry.Key, entry.At, &name)
		if _, twice := zones[string(name)]; twice {
			l.problems.Add(entry.At, "zone %s stands here twice, since capitals and a last dot make no difference; keep one", name)
		}
		zones[string(name)] = l.zone(string(name), entry)
	}
	return zones
}

func (l *loader) zone(name string, entry document.Entry[zoneSection]) desired.DNSZone {
	section, key := entry.V, entry.V.TSIG.V
	zone := desired.DNSZone{Name: name, Provider: desired.Provider(section.Provider.V)}
	switch {
	case zone.Provider == desired.ProviderHetzner:
		l.refuseKeys(desired.ProviderRFC2136, section.Server.At(), section.TSIG.At())
		zone.Secret = l.secretName(section.Token)
		domain, err := publicsuffix.EffectiveTLDPlusOne(name)
		if err == nil && domain != name {
			l.problems.Add(entry.At, "Hetzner has zones only for whole domains; use zone %s, and put the rest into dns.name", domain)
		}
	case zone.Provider == desired.ProviderRFC2136:
		l.refuseKeys(desired.ProviderHetzner, section.Token.At())
		zone.Server, zone.Secret = string(section.Server.V), l.secretName(key.Secret)
		zone.KeyName, zone.Algorithm = string(key.Name.V), string(key.Algorithm.Or("hmac-sha256"))
		if !section.Server.IsSet() {
			l.problems.Add(entry.At, "zone %s has no server to send updates to; add its primary, like server: 192.0.2.53", name)
		}
		if !key.Name.IsSet() || !key.Secret.IsSet() {
			l.problems.Add(cmp.Or(section.TSIG.At(), entry.At), "zone %s needs a key to sign updates with; write tsig: {name: NAME, secret: {env: VARIABLE}}", name)
		}
	case !section.Provider.IsSet():
		l.problems.Add(entry.At, "zone %s has no provider; add hetzner or rfc2136", name)
	}
	return zone
}

func (b *serviceBuilder) addRecord(zones map[string]desired.DNSZone) {
	section, names := b.DNS.V, slices.Sorted(maps.Keys(zones))
	if !section.Zone.IsSet() && len(names) == 1 {
		section.Zone.V = domainName(names[0])
	}
	zone, known := zones[string(section.Zone.V)]
	if !known {
		if section.Zone.Valid {
			b.problems.Add(section.Zone.At(), "unknown zone %q%s", section.Zone.V, hintOr(string(section.Zone.V), names, "define it in the top-level dns section"))
		} else if !section.Zone.IsSet() {
			b.problems.Add(b.DNS.At(), "this record has no zone; name one of the top-level dns section")
		}
		return
	}
	record := &desired.DNSRecord{
		Zone: zone, Name: b.recordName(zone.Name), TTL: int(section.TTL.Or(defaultTTL)), Mode: desired.RecordMode(section.Mode.Or("load_balancer")),
		KeepEmpty: section.WhenEmpty.V == "keep", Private: b.Instances.V.IP.V == "private",
	}
	for _, kind := range []recordType{"A", "AAAA"} {
		if !section.Types.IsSet() || slices.Contains(section.Types.V, kind) {
			record.Types = append(record.Types, string(kind))
		}
	}
	if section.Types.Valid && len(section.Types.Node.Items) == 0 {
		b.problems.Add(section.Types.At(), "types is empty; list A, AAAA or both")
	}
	b.planned.Record = record
	if zone.Provider != desired.ProviderHetzner {
		return
	}
	if record.TTL < lowestHetznerTTL {
		b.problems.Add(section.TTL.At(), "Hetzner takes no ttl below %d; raise it", lowestHetznerTTL)
	}
	if record.Mode == desired.RecordDirectMulti && len(b.planned.Instances) > maxHetznerValues {
		b.problems.Add(section.Mode.At(), "Hetzner takes up to %d values for a name, and there are %d instances; use a load balancer", maxHetznerValues, len(b.planned.Instances))
	}
}

// recordName makes a name relative to its zone.
func (b *serviceBuilder) recordName(zone string) string {
	typed, at := b.DNS.V.Name.Or(b.planned.Name), cmp.Or(b.DNS.V.Name.At(), b.DNS.At())
	name, absolute := strings.CutSuffix(strings.ToLower(typed), ".")
	if name == "@" || name == zone {
		return "@"
	}
	name, inZone := strings.CutSuffix(name, "."+zone)
	switch {
	case absolute && !inZone && strings.Contains(name, "."):
		b.problems.Add(at, "%s is not in zone %s; change the zone, or leave out the last dot", typed, zone)
	case name != "*" && !isHostname(strings.TrimPrefix(name, "*."), lowerAndDigits+"_", "-") || len(name)+len(zone) > maxRecordName:
		b.problems.Add(at, "%q cannot be a name in DNS; set dns.name to one like shop, *.apps or @, of up to %d characters with its zone", typed, maxRecordName)
	}
	return name
}
