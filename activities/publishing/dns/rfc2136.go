package dns

import (
	"context"
	"net"
	"slices"
	"strings"

	wire "github.com/miekg/dns"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// DNS records have no labels. So each set of the cluster has a marker: a TXT record with the owner's labels and the
// set's type, at the set's name with a prefix. The markers are a stored format.
const (
	markerPrefix    = "_slipway."
	markerTypeLabel = "slipway/type"
	markerTTL       = 300
)

// rfc2136Backend is a name on a name server that accepts dynamic updates.
type rfc2136Backend struct {
	request publish.RecordRequest
	server  nameServer
	// name is fully qualified, with the final dot.
	name string
	// markers are all TXT records at the markers' name, including any that someone else has put there.
	markers []wire.RR
}

func newRFC2136Backend(secrets credentials.Set, request publish.RecordRequest) (backend, error) {
	zone := request.Record.Zone
	secret, err := secrets.Secret(zone.Secret)
	if err != nil {
		return nil, err
	}
	return &rfc2136Backend{
		request: request,
		server:  nameServer{zone: zone, secret: secret},
		name:    request.Record.FullName() + ".",
	}, nil
}

// read returns the server's address as the ID of the zone. It also returns a set of which only the marker is left.
func (r *rfc2136Backend) read(ctx context.Context) ([]publish.RecordSet, string, error) {
	zone := r.request.Record.Zone
	reason, err := r.whyNotServed(ctx)
	switch {
	case err != nil:
		return nil, "", err
	case reason == "":
		sets, err := r.readServed(ctx)
		return sets, zone.Server, err
	case r.request.Delete:
		sets, err := r.readUnserved(ctx)
		return sets, zone.Server, err
	default:
		return nil, "", notServed(zone.Name, reason)
	}
}

func (r *rfc2136Backend) readServed(ctx context.Context) ([]publish.RecordSet, error) {
	atMarkerName, err := r.server.lookUp(ctx, markerPrefix+r.name, wire.TypeTXT)
	if err != nil {
		return nil, err
	}
	r.markers = atMarkerName[wire.TypeTXT]

	types := []uint16{wire.TypeA, wire.TypeAAAA, wire.TypeCNAME}
	atName, err := r.server.lookUp(ctx, r.name, types...)
	if err != nil {
		return nil, err
	}

	var sets []publish.RecordSet
	for _, rrtype := range types {
		recordType := wire.TypeToString[rrtype]
		_, labels := r.findMarker(recordType)
		if len(atName[rrtype]) == 0 && labels == nil {
			continue
		}

		ttl := 0
		var values []string
		for _, record := range atName[rrtype] {
			ttl = int(record.Header().Ttl)
			values = append(values, wire.Field(record, 1))
		}
		sets = append(sets, newRecordSet(r.request.Owner, labels, recordType, ttl, values))
	}
	return sets, nil
}

// findMarker returns the index and the labels of the marker for a record type, or -1 and nil.
func (r *rfc2136Backend) findMarker(recordType string) (int, map[string]string) {
	for i, record := range r.markers {
		txt, isTXT := record.(*wire.TXT)
		if !isTXT {
			continue
		}

		labels := publish.ParseOwnerLabels(strings.Join(txt.Txt, ""))
		if labels[markerTypeLabel] == recordType {
			return i, labels
		}
	}
	return -1, nil
}

// write replaces a set and its marker in one update. Its prerequisites make the server reject it if the ownership of
// the name has changed since it was read.
func (r *rfc2136Backend) write(ctx context.Context, step publish.RecordStep) error {
	set := step.To
	rrtype := wire.StringToType[set.Type]
	update := r.server.newUpdate()
	markers := slices.Clone(r.markers)

	oldMarker, _ := r.findMarker(set.Type)
	if oldMarker >= 0 {
		update.Used(copyRecords(r.markers...))
		update.Remove(copyRecords(r.markers[oldMarker]))
		markers = slices.Delete(markers, oldMarker, oldMarker+1)
	} else {
		update.RRsetNotUsed([]wire.RR{r.wholeSet(rrtype), r.wholeSet(wire.TypeCNAME)})
	}

	update.RemoveRRset([]wire.RR{r.wholeSet(rrtype)})
	for _, value := range set.Values {
		update.Insert([]wire.RR{r.addressRecord(value, set.TTL)})
	}
	if len(set.Values) > 0 {
		marker := r.newMarker(r.request.Owner, set.Type)
		update.Insert(copyRecords(marker))
		markers = append(markers, marker)
	}

	if err := r.server.write(ctx, update); err != nil {
		return err
	}
	r.markers = markers
	return nil
}

// wholeSet returns the record that stands for all of the name's records of a type in an update.
func (r *rfc2136Backend) wholeSet(rrtype uint16) wire.RR {
	return &wire.ANY{Hdr: wire.RR_Header{Name: r.name, Rrtype: rrtype}}
}

func (r *rfc2136Backend) addressRecord(address string, ttl int) wire.RR {
	header := wire.RR_Header{Name: r.name, Rrtype: wire.TypeA, Ttl: uint32(ttl)}
	if strings.Contains(address, ":") {
		header.Rrtype = wire.TypeAAAA
		return &wire.AAAA{Hdr: header, AAAA: net.ParseIP(address)}
	}
	return &wire.A{Hdr: header, A: net.ParseIP(address)}
}

func (r *rfc2136Backend) newMarker(owner ownership.Owner, recordType string) wire.RR {
	labels := publish.FormatOwnerLabels(owner) + " " + markerTypeLabel + "=" + recordType
	return &wire.TXT{
		Hdr: wire.RR_Header{Name: markerPrefix + r.name, Rrtype: wire.TypeTXT, Ttl: markerTTL},
		Txt: []string{labels},
	}
}

// copyRecords is for the methods of an update, which change the records that they are given.
func copyRecords(records ...wire.RR) []wire.RR {
	var copies []wire.RR
	for _, record := range records {
		copies = append(copies, wire.Copy(record))
	}
	return copies
}

// RFC 2136 cannot create or delete a zone. That is left to the name server's operator.

func (*rfc2136Backend) ensureZone(context.Context, *publish.Outcome) error { return nil }

func (*rfc2136Backend) deleteZoneIfEmpty(context.Context, *publish.Outcome) error { return nil }
