// Package dns reads the records of one name at a DNS provider, and writes what differs from a request.
//
// Start with Reconciler.Reconcile. Which writes are needed is decided by publish.RecordGoal, so a back end only reads
// and writes. To add one, implement backend in a file of its own, and add a case to newBackend.
package dns

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// backend is one name at one provider. It lives for one request, and read is always called first.
//
// It returns credentials.Denied for a rejected secret, failure.Unreachable for an outage, and failure.NotReady for a
// conflict with another writer. Any other error is not retried.
type backend interface {
	// read returns the name's A, AAAA and CNAME sets, each made with newRecordSet.
	// zoneID identifies the zone at the provider. It is empty if the zone does not exist.
	// Unless the request is a deletion, it returns the error of notServed if the zone would not serve the name.
	read(ctx context.Context) (sets []publish.RecordSet, zoneID string, err error)
	// write replaces one set, and stores the owner's labels with it. It is not called in a dry run.
	write(ctx context.Context, step publish.RecordStep) error

	// These two add what they do to the outcome. They are called in a dry run too, and must then write nothing.

	// ensureZone creates the zone if it is missing.
	ensureZone(ctx context.Context, outcome *publish.Outcome) error
	// deleteZoneIfEmpty deletes the zone if the cluster created it, and nothing is left in it.
	deleteZoneIfEmpty(ctx context.Context, outcome *publish.Outcome) error
}

func newBackend(secrets credentials.Set, request publish.RecordRequest) (backend, error) {
	zone := request.Record.Zone
	switch zone.Provider {
	case desired.ProviderHetzner:
		return newHetznerBackend(secrets, request)
	case desired.ProviderRFC2136:
		return newRFC2136Backend(secrets, request)
	default:
		return nil, fmt.Errorf("this worker has no DNS provider %q; upgrade the worker", zone.Provider)
	}
}

// notServed returns the error for a name whose records no resolver would ever see. It refuses the plan.
func notServed(zone, reason string) error {
	return credentials.Unsupported("zone %s does not serve it: %s", zone, reason)
}

func delegationReason(name string) string {
	return name + " is delegated to other name servers; publish it in that zone, or change dns.name"
}

// newRecordSet returns a set as a back end has read it. labels are the ownership labels that were stored with it.
func newRecordSet(
	owner ownership.Owner, labels map[string]string, recordType string, ttl int, values []string,
) publish.RecordSet {
	return publish.RecordSet{
		Type:     recordType,
		TTL:      ttl,
		Values:   publish.SortValues(values),
		Stale:    publish.Epoch(labels) < owner.Epoch,
		Conflict: publish.CheckOwnership(owner, labels, "dns.name"),
	}
}

// Reconciler carries out requests for DNS records.
type Reconciler struct {
	Credentials credentials.Resolver
}

// Reconcile reads a name's records, and writes what differs. The outcome is valid even with an error.
func (r Reconciler) Reconcile(ctx context.Context, request publish.RecordRequest) (publish.Outcome, error) {
	return r.Credentials.Do(ctx, request.Request, func(secrets credentials.Set, outcome *publish.Outcome) error {
		return reconcile(ctx, secrets, request, outcome)
	})
}

func reconcile(
	ctx context.Context, secrets credentials.Set, request publish.RecordRequest, outcome *publish.Outcome,
) error {
	provider, err := newBackend(secrets, request)
	if err != nil {
		return err
	}
	sets, zoneID, err := provider.read(ctx)
	if err != nil {
		return err
	}

	isOtherZone := request.ID != "" && zoneID != request.ID
	if secrets.MayBeForeign && (zoneID == "" || isOtherZone) {
		return credentials.ErrNotVisible
	}
	if request.Delete && isOtherZone {
		// The zone that had the record is gone. What is in another zone of that name is not this request's to delete.
		return nil
	}

	outcome.ID = zoneID
	outcome.Addresses = publish.OwnValues(sets)
	outcome.Found = len(outcome.Addresses) > 0

	if !request.Delete {
		if err := provider.ensureZone(ctx, outcome); err != nil {
			return err
		}
	}
	if err := writeSets(ctx, provider, request, sets, outcome); err != nil {
		return err
	}
	if request.LastInZone {
		return provider.deleteZoneIfEmpty(ctx, outcome)
	}
	return nil
}

// writeSets takes the steps to the request's goal, until one fails. It adds those that it took to the outcome.
func writeSets(
	ctx context.Context, provider backend, request publish.RecordRequest, sets []publish.RecordSet,
	outcome *publish.Outcome,
) error {
	// Even with a conflict there may be steps, which keep the cluster's own sets correct.
	steps, conflictErr := request.Goal.Steps(sets)
	before := publish.OwnValues(sets)

	var taken []publish.RecordStep
	var writeErr error
	for _, step := range steps {
		if !request.DryRun {
			outcome.MayHaveWritten = true
			writeErr = provider.write(ctx, step)
		}
		if writeErr != nil {
			break
		}
		sets = step.Apply(sets)
		taken = append(taken, step)
	}

	if len(taken) > 0 {
		outcome.Addresses = publish.OwnValues(sets)
		outcome.Changes = append(outcome.Changes, request.Change(before, taken))
	}
	if writeErr == nil {
		return conflictErr
	}

	wasToCreate := !request.Delete && len(before) == 0 && len(taken) == 0
	if wasToCreate {
		outcome.Unconfirmed = new(request.Change(before, steps[:1]))
	}
	return writeErr
}
