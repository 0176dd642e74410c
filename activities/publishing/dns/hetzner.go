package dns

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// hetznerBackend is a name in a Hetzner zone. Each of its RRSets carries the cluster's labels.
type hetznerBackend struct {
	request publish.RecordRequest
	api     credentials.HetznerProject

	// zone is nil while it does not exist.
	zone *hcloud.Zone
	// rrsets are those of the name, as read found them.
	rrsets []*hcloud.ZoneRRSet
}

func newHetznerBackend(secrets credentials.Set, request publish.RecordRequest) (backend, error) {
	project, err := secrets.HetznerProject(request.Record.Zone.Secret)
	if err != nil {
		return nil, err
	}
	return &hetznerBackend{request: request, api: project}, nil
}

func (h *hetznerBackend) read(ctx context.Context) ([]publish.RecordSet, string, error) {
	zone, _, err := h.api.Zone.GetByName(ctx, h.request.Record.Zone.Name)
	if err != nil {
		return nil, "", h.api.Classify("reading its zone", err)
	}
	if zone == nil {
		return nil, "", nil
	}
	h.zone = zone
	if !h.request.Delete {
		if err := h.checkServed(ctx); err != nil {
			return nil, "", err
		}
	}
	zoneID := strconv.FormatInt(zone.ID, 10)
	if zone.Mode == hcloud.ZoneModeSecondary {
		return nil, zoneID, nil
	}

	options := hcloud.ZoneRRSetListOpts{ListOpts: hetznerapi.ListAll(), Name: h.request.Record.Name}
	h.rrsets, err = h.api.Zone.AllRRSetsWithOpts(ctx, zone, options)
	if err != nil {
		return nil, "", h.api.Classify("reading it", err)
	}

	relevantTypes := []hcloud.ZoneRRSetType{hcloud.ZoneRRSetTypeA, hcloud.ZoneRRSetTypeAAAA, hcloud.ZoneRRSetTypeCNAME}
	var sets []publish.RecordSet
	for _, rrset := range h.rrsets {
		if slices.Contains(relevantTypes, rrset.Type) {
			sets = append(sets, h.toRecordSet(rrset))
		}
	}
	return sets, zoneID, nil
}

// checkServed looks only for delegations, since Hetzner has neither DNAME records nor zones for subdomains.
func (h *hetznerBackend) checkServed(ctx context.Context) error {
	if h.zone.Mode == hcloud.ZoneModeSecondary {
		return notServed(h.zone.Name, "at Hetzner it is a secondary zone; publish at its primary, with provider rfc2136")
	}
	if h.request.Record.Name == "@" {
		return nil
	}

	options := hcloud.ZoneRRSetListOpts{ListOpts: hetznerapi.ListAll()}
	options.Type = []hcloud.ZoneRRSetType{hcloud.ZoneRRSetTypeNS}
	delegations, err := h.api.Zone.AllRRSetsWithOpts(ctx, h.zone, options)
	if err != nil {
		return h.api.Classify("reading the delegations of its zone", err)
	}
	for _, delegation := range delegations {
		if strings.HasSuffix("."+h.request.Record.Name, "."+delegation.Name) {
			return notServed(h.zone.Name, delegationReason(delegation.Name+"."+h.zone.Name))
		}
	}
	return nil
}

func (h *hetznerBackend) toRecordSet(rrset *hcloud.ZoneRRSet) publish.RecordSet {
	ttl := h.zone.TTL
	if rrset.TTL != nil {
		ttl = *rrset.TTL
	}

	var values []string
	for _, record := range rrset.Records {
		values = append(values, record.Value)
	}
	return newRecordSet(h.request.Owner, rrset.Labels, string(rrset.Type), ttl, values)
}

func (h *hetznerBackend) write(ctx context.Context, step publish.RecordStep) error {
	i := slices.IndexFunc(h.rrsets, func(rrset *hcloud.ZoneRRSet) bool { return string(rrset.Type) == step.To.Type })
	switch {
	case i < 0:
		return h.createRRSet(ctx, step.To)
	case len(step.To.Values) == 0:
		return h.deleteRRSet(ctx, h.rrsets[i])
	default:
		return h.updateRRSet(ctx, h.rrsets[i], step)
	}
}

func (h *hetznerBackend) createRRSet(ctx context.Context, set publish.RecordSet) error {
	result, _, err := h.api.Zone.CreateRRSet(ctx, h.zone, hcloud.ZoneRRSetCreateOpts{
		Name:    h.request.Record.Name,
		Type:    hcloud.ZoneRRSetType(set.Type),
		TTL:     &set.TTL,
		Labels:  h.request.Owner.Labels(nil, nil, nil),
		Records: hetznerRecords(set),
	})
	return h.api.AwaitWrite(ctx, "writing its "+set.Type+" record", result.Action, err)
}

func (h *hetznerBackend) deleteRRSet(ctx context.Context, rrset *hcloud.ZoneRRSet) error {
	result, _, err := h.api.Zone.DeleteRRSet(ctx, rrset)
	doing := "deleting its " + string(rrset.Type) + " record"
	return h.api.AwaitWrite(ctx, doing, result.Action, hetznerapi.IgnoreNotFound(err))
}

// updateRRSet changes the labels, the values and the TTL, as far as they differ. Hetzner has a call for each.
func (h *hetznerBackend) updateRRSet(ctx context.Context, rrset *hcloud.ZoneRRSet, step publish.RecordStep) error {
	doing := "writing its " + step.To.Type + " record"

	if step.From.Stale {
		options := hcloud.ZoneRRSetUpdateOpts{Labels: h.request.Owner.Labels(rrset.Labels, nil, nil)}
		if _, _, err := h.api.Zone.UpdateRRSet(ctx, rrset, options); err != nil {
			return h.api.Classify(doing, err)
		}
	}

	if !slices.Equal(step.From.Values, step.To.Values) {
		options := hcloud.ZoneRRSetSetRecordsOpts{Records: hetznerRecords(step.To)}
		action, _, err := h.api.Zone.SetRRSetRecords(ctx, rrset, options)
		if err := h.api.AwaitWrite(ctx, doing, action, err); err != nil {
			return err
		}
	}

	if step.From.TTL == step.To.TTL {
		return nil
	}
	action, _, err := h.api.Zone.ChangeRRSetTTL(ctx, rrset, hcloud.ZoneRRSetChangeTTLOpts{TTL: &step.To.TTL})
	return h.api.AwaitWrite(ctx, doing, action, err)
}

func hetznerRecords(set publish.RecordSet) []hcloud.ZoneRRSetRecord {
	var records []hcloud.ZoneRRSetRecord
	for _, value := range set.Values {
		records = append(records, hcloud.ZoneRRSetRecord{Value: value})
	}
	return records
}

func (h *hetznerBackend) ensureZone(ctx context.Context, outcome *publish.Outcome) error {
	if h.zone != nil {
		return nil
	}

	change := publish.Change{Kind: publish.KindZone, Name: h.request.Record.Zone.Name, Action: publish.Create}
	if h.request.DryRun {
		outcome.Changes = append(outcome.Changes, change)
		return nil
	}

	outcome.MayHaveWritten = true
	result, _, err := h.api.Zone.Create(ctx, hcloud.ZoneCreateOpts{
		Name:   change.Name,
		Mode:   hcloud.ZoneModePrimary,
		Labels: h.request.Owner.Labels(nil, nil, nil),
	})
	if err := h.api.AwaitWrite(ctx, "creating its zone", result.Action, err); err != nil {
		change.Detail = "delegate it to the name servers that Hetzner's console shows for it"
		outcome.Unconfirmed = &change
		return err
	}
	h.zone = result.Zone

	change.Detail = "delegate it to " + strings.Join(h.zone.AuthoritativeNameservers.Assigned, " ")
	outcome.ID = strconv.FormatInt(h.zone.ID, 10)
	outcome.Changes = append(outcome.Changes, change)
	return nil
}

func (h *hetznerBackend) deleteZoneIfEmpty(ctx context.Context, outcome *publish.Outcome) error {
	isOwn := h.zone != nil && publish.CheckOwnership(h.request.Owner, h.zone.Labels, "") == nil
	if !isOwn || h.zone.Protection.Delete {
		return nil
	}

	remaining, err := h.api.Zone.AllRRSetsWithOpts(ctx, h.zone, hcloud.ZoneRRSetListOpts{ListOpts: hetznerapi.ListAll()})
	if err != nil {
		return h.api.Classify("reading what is left in its zone", err)
	}
	if slices.ContainsFunc(remaining, h.keepsZoneInUse) {
		return nil
	}

	if !h.request.DryRun {
		result, _, err := h.api.Zone.Delete(ctx, h.zone)
		if err := h.api.AwaitWrite(ctx, "deleting its zone", result.Action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return err
		}
	}
	outcome.Changes = append(outcome.Changes, publish.Change{
		Kind:   publish.KindZone,
		Name:   h.zone.Name,
		ID:     h.zone.ID,
		Action: publish.Delete,
		Detail: "nothing else is in it",
	})
	return nil
}

// keepsZoneInUse is false for the RRSets that every zone has, and for those that a dry run would have deleted by now.
func (h *hetznerBackend) keepsZoneInUse(rrset *hcloud.ZoneRRSet) bool {
	isAutomatic := rrset.Name == "@" && (rrset.Type == hcloud.ZoneRRSetTypeSOA || rrset.Type == hcloud.ZoneRRSetTypeNS)
	wouldBeDeleted := h.request.DryRun && h.request.Owner.Owns(rrset.Labels)
	return !isAutomatic && !wouldBeDeleted
}
