package dns

import (
	"context"
	"slices"
	"strings"

	wire "github.com/miekg/dns"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// A name server accepts an update for any name that ends in the zone's, even if it then answers queries for that name
// from another zone, with a referral, or through a DNAME.

// whyNotServed returns why the zone would not serve the name or its markers, with the cure, or "" if it would.
func (r *rfc2136Backend) whyNotServed(ctx context.Context) (string, error) {
	zone := r.request.Record.Zone
	// For a deletion, a server that has lost the zone is an error, since the records may have moved with it.
	if !r.request.Delete {
		answer, err := r.server.read(ctx, newQuestion(zone.Name+".", wire.TypeSOA), wire.RcodeRefused, wire.RcodeNotAuth)
		if err != nil {
			return "", err
		}
		if !answer.Authoritative || len(recordsAt(answer, zone.Name+".", wire.TypeSOA)) == 0 {
			return "name server " + zone.Server + " is not authoritative for that zone, or refuses queries; " +
				"correct the zone's name or its server", nil
		}
	}

	// The names are tried from the zone down to that of the markers, since the highest obstacle hides the others.
	markerName := markerPrefix + r.name
	starts := wire.Split(markerName)
	for _, start := range slices.Backward(starts[:len(starts)-wire.CountLabel(zone.Name)]) {
		reason, err := r.obstacleAt(ctx, markerName[start:])
		if reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

// obstacleAt is for a name whose parent the zone serves.
func (r *rfc2136Backend) obstacleAt(ctx context.Context, name string) (string, error) {
	_, parent, _ := strings.Cut(name, ".")
	shown := strings.TrimSuffix(name, ".")
	// A server follows an alias for any other type, and then reports on its target.
	alias, err := r.server.read(ctx, newQuestion(name, wire.TypeCNAME))
	switch {
	case err != nil:
		return "", err
	case len(recordsAt(alias, parent, wire.TypeDNAME)) > 0:
		return strings.TrimSuffix(parent, ".") + " has a DNAME record, which redirects all names below it; " +
			"publish under its target, or change dns.name", nil
	case !alias.Authoritative:
		return delegationReason(shown), nil
	case startsZone(alias, name):
		return shown + " is a zone of its own; add that to the dns section, and name it in dns.zone", nil
	case name != markerPrefix+r.name || len(alias.Answer) == 0:
		return "", nil
	}

	// The alias may come from a wildcard, which the marker would override.
	exists, err := r.server.nameExists(ctx, name)
	if err != nil || !exists {
		return "", err
	}
	return shown + ", where Slipway marks it as its own, is a CNAME; remove that, or change dns.name", nil
}

// startsZone goes by the SOA record that comes with an empty answer. The apex of a zone cannot have a CNAME.
func startsZone(answer *wire.Msg, name string) bool {
	return slices.ContainsFunc(answer.Ns, func(record wire.RR) bool {
		return record.Header().Rrtype == wire.TypeSOA && strings.EqualFold(record.Header().Name, name)
	})
}

// readUnserved returns the cluster's sets at a name that no query reaches, so that they can be deleted. Their values
// stay unknown. It tries each group of markers that this state, or one from before a recovery, can have written.
func (r *rfc2136Backend) readUnserved(ctx context.Context) ([]publish.RecordSet, error) {
	exists, err := r.server.nameExists(ctx, markerPrefix+r.name)
	if err != nil || !exists {
		return nil, err
	}

	for owner := r.request.Owner; owner.Epoch >= 0; owner.Epoch-- {
		for _, types := range [][]string{{"A"}, {"AAAA"}, {"A", "AAAA"}} {
			var markers []wire.RR
			var sets []publish.RecordSet
			for _, recordType := range types {
				markers = append(markers, r.newMarker(owner, recordType))
				sets = append(sets, publish.RecordSet{Type: recordType})
			}

			found, err := r.server.holdsExactly(ctx, markers)
			if err != nil {
				return nil, err
			}
			if found {
				r.markers = markers
				return sets, nil
			}
		}
	}
	return nil, nil
}
