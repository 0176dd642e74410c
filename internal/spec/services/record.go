package services

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

const (
	defaultTTL = 60
	// maxRecordNameLength leaves room for the longer name of the ownership record.
	maxRecordNameLength = 230
)

// Hetzner's limits on a record.
const (
	minHetznerTTL    = 60
	maxHetznerValues = 50
)

// record returns nil if the service has no DNS record, or if a problem with its zone has been reported.
func (b *builder) record() *desired.DNSRecord {
	if !b.section.DNS.Valid {
		return nil
	}
	section := b.section.DNS.V
	zone, ok := b.findZone()
	if !ok {
		return nil
	}

	record := &desired.DNSRecord{
		Zone:      zone,
		Name:      b.recordName(zone.Name),
		TTL:       int(section.TTL.Or(defaultTTL)),
		Mode:      desired.RecordMode(section.Mode.Or("load_balancer")),
		Types:     []string{"A", "AAAA"},
		KeepEmpty: section.WhenEmpty.V == "keep",
		Private:   b.section.Instances.V.IP.V == "private",
	}
	if section.Types.IsSet() {
		record.Types = schema.SortedStrings(section.Types.V)
	}
	if section.Types.Valid && len(section.Types.Node.Items) == 0 {
		b.Problems.Add(section.Types.At(), "types is empty; list A, AAAA or both")
	}

	if zone.Provider == desired.ProviderHetzner {
		b.checkHetznerRecord(record)
	}
	return record
}

// findZone returns the zone that the record names. If the spec has only one zone, the record need not name it.
func (b *builder) findZone() (desired.DNSZone, bool) {
	written := b.section.DNS.V.Zone
	names := slices.Sorted(maps.Keys(b.zones))
	name := string(written.V)
	if !written.IsSet() && len(names) == 1 {
		name = names[0]
	}

	zone, ok := b.zones[name]
	switch {
	case ok:
	case written.Valid:
		hint := text.SuggestOr(name, names, "define it in the top-level dns section")
		b.Problems.Add(written.At(), "unknown zone %q%s", name, hint)
	case !written.IsSet():
		b.Problems.Add(b.section.DNS.At(), "this record has no zone; name one of the top-level dns section")
	}
	return zone, ok
}

func (b *builder) recordNameAt() document.Position {
	return cmp.Or(b.section.DNS.V.Name.At(), b.section.DNS.At())
}

// recordName returns the record's name relative to its zone. It defaults to the name of the service.
func (b *builder) recordName(zone string) string {
	written := b.section.DNS.V.Name.Or(b.service.Name)
	name, isAbsolute := strings.CutSuffix(strings.ToLower(written), ".")
	if name == "@" || name == zone {
		return "@"
	}
	name, endsInZone := strings.CutSuffix(name, "."+zone)

	// A single label with a final dot, such as "www.", cannot be meant as an absolute name.
	isOutsideZone := isAbsolute && !endsInZone && strings.Contains(name, ".")
	isValid := name == "*" || schema.IsHostname(strings.TrimPrefix(name, "*."), schema.LowerAlphanumeric+"_", "-")
	if isOutsideZone {
		b.Problems.Add(b.recordNameAt(), "%s is not in zone %s; change the zone, or leave out the last dot", written, zone)
	} else if !isValid || len(name)+len(zone) > maxRecordNameLength {
		b.Problems.Add(b.recordNameAt(),
			"%q cannot be a name in DNS; set dns.name to one like shop, *.apps or @, of up to %d characters with its zone",
			written, maxRecordNameLength)
	}
	return name
}

func (b *builder) checkHetznerRecord(record *desired.DNSRecord) {
	section := b.section.DNS.V
	if record.TTL < minHetznerTTL {
		b.Problems.Add(section.TTL.At(), "Hetzner takes no ttl below %d; raise it", minHetznerTTL)
	}
	count := len(b.service.Instances)
	if record.Mode == desired.RecordDirectMulti && count > maxHetznerValues {
		b.Problems.Add(section.Mode.At(),
			"Hetzner takes up to %d values for a name, and there are %d instances; use a load balancer",
			maxHetznerValues, count)
	}
}

// checkRecordConflict refuses a record that has the name of another service's.
func (b *builder) checkRecordConflict(other desired.Service) {
	record := b.service.Record
	if record != nil && other.Record != nil && record.FullName() == other.Record.FullName() {
		b.Problems.Add(b.recordNameAt(), "services %s and %s would both be %s; give one another dns.name",
			other.Name, b.service.Name, record.FullName())
	}
}
