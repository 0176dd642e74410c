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

// hetzner is a name in a Hetzner zone. Each of its sets carries the cluster's labels.
type hetzner struct {
	order publish.RecordRequest
	api   credentials.Project
	// zone is nil while there is none.
	zone *hcloud.Zone
	sets []*hcloud.ZoneRRSet
}

func (h *hetzner) read(ctx context.Context) (sets []publish.RecordSet, id string, err error) {
	record := h.order.Record
	h.zone, _, err = h.api.Zone.GetByName(ctx, record.Zone.Name)
	if err != nil || h.zone == nil {
		return nil, "", h.api.Classify("reading its zone", err)
	}
	h.sets, err = h.api.Zone.AllRRSetsWithOpts(ctx, h.zone, hcloud.ZoneRRSetListOpts{ListOpts: hetznerapi.ListAll(), Name: record.Name})
	if err != nil {
		return nil, "", h.api.Classify("reading it", err)
	}
	for _, found := range h.sets {
		if !slices.Contains([]string{"A", "AAAA", "CNAME"}, string(found.Type)) {
			continue
		}
		set := publish.RecordSet{
			Type: string(found.Type), TTL: h.zone.TTL, Stale: publish.Epoch(found.Labels) < h.order.Owner.Epoch,
			Conflict: publish.CheckOwnership(h.order.Owner, found.Labels, "dns.name"),
		}
		if found.TTL != nil {
			set.TTL = *found.TTL
		}
		for _, record := range found.Records {
			set.Values = append(set.Values, record.Value)
		}
		set.Values = publish.SortValues(set.Values)
		sets = append(sets, set)
	}
	return sets, strconv.FormatInt(h.zone.ID, 10), nil
}

func (h *hetzner) open(ctx context.Context, outcome *publish.Outcome) error {
	if h.zone != nil {
		return nil
	}
	change := publish.Change{Kind: publish.KindZone, Name: h.order.Record.Zone.Name, Action: publish.Create}
	if !h.order.DryRun {
		outcome.MayHaveWritten = true
		created, _, err := h.api.Zone.Create(ctx, hcloud.ZoneCreateOpts{Name: change.Name, Mode: hcloud.ZoneModePrimary, Labels: h.order.Owner.Labels(nil, nil, nil)})
		if err := h.api.Finish(ctx, "creating its zone", created.Action, err); err != nil {
			return err
		}
		h.zone, outcome.ID = created.Zone, strconv.FormatInt(created.Zone.ID, 10)
		change.Detail = "delegate it to " + strings.Join(h.zone.AuthoritativeNameservers.Assigned, " ")
	}
	outcome.Changes = append(outcome.Changes, change)
	return nil
}

func (h *hetzner) write(ctx context.Context, step publish.RecordStep) error {
	api, to, doing := &h.api.Zone, step.To, "writing its "+step.To.Type+" record"
	var records []hcloud.ZoneRRSetRecord
	for _, value := range to.Values {
		records = append(records, hcloud.ZoneRRSetRecord{Value: value})
	}
	at := slices.IndexFunc(h.sets, func(set *hcloud.ZoneRRSet) bool { return string(set.Type) == to.Type })
	if at < 0 {
		created, _, err := api.CreateRRSet(ctx, h.zone, hcloud.ZoneRRSetCreateOpts{
			Name: h.order.Record.Name, Type: hcloud.ZoneRRSetType(to.Type), TTL: &to.TTL, Labels: h.order.Owner.Labels(nil, nil, nil), Records: records,
		})
		return h.api.Finish(ctx, doing, created.Action, err)
	}
	set := h.sets[at]
	if len(records) == 0 {
		deleted, _, err := api.DeleteRRSet(ctx, set)
		return h.api.Finish(ctx, "deleting its "+to.Type+" record", deleted.Action, hetznerapi.IgnoreNotFound(err))
	}
	if step.From.Stale {
		if _, _, err := api.UpdateRRSet(ctx, set, hcloud.ZoneRRSetUpdateOpts{Labels: h.order.Owner.Labels(set.Labels, nil, nil)}); err != nil {
			return h.api.Classify(doing, err)
		}
	}
	if !slices.Equal(step.From.Values, to.Values) {
		action, _, err := api.SetRRSetRecords(ctx, set, hcloud.ZoneRRSetSetRecordsOpts{Records: records})
		if err := h.api.Finish(ctx, doing, action, err); err != nil {
			return err
		}
	}
	if step.From.TTL == to.TTL {
		return nil
	}
	action, _, err := api.ChangeRRSetTTL(ctx, set, hcloud.ZoneRRSetChangeTTLOpts{TTL: &to.TTL})
	return h.api.Finish(ctx, doing, action, err)
}

func (h *hetzner) close(ctx context.Context, outcome *publish.Outcome) error {
	own := h.zone != nil && publish.CheckOwnership(h.order.Owner, h.zone.Labels, "") == nil
	if !own || h.zone.Protection.Delete {
		return nil
	}
	left, err := h.api.Zone.AllRRSetsWithOpts(ctx, h.zone, hcloud.ZoneRRSetListOpts{ListOpts: hetznerapi.ListAll()})
	if err != nil || slices.ContainsFunc(left, h.keepsZone) {
		return h.api.Classify("reading what is left in its zone", err)
	}
	if !h.order.DryRun {
		deleted, _, err := h.api.Zone.Delete(ctx, h.zone)
		if err := h.api.Finish(ctx, "deleting its zone", deleted.Action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return err
		}
	}
	outcome.Changes = append(outcome.Changes, publish.Change{Kind: publish.KindZone, Name: h.zone.Name, ID: h.zone.ID, Action: publish.Delete, Detail: "nothing else is in it"})
	return nil
}

// keepsZone is false for what every zone has, and for what a dry run has only pretended to remove.
func (h *hetzner) keepsZone(set *hcloud.ZoneRRSet) bool {
	automatic := set.Name == "@" && (set.Type == hcloud.ZoneRRSetTypeSOA || set.Type == hcloud.ZoneRRSetTypeNS)
	return !automatic && (!h.order.DryRun || !h.order.Owner.Owns(set.Labels))
}
