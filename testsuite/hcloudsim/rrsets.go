package hcloudsim

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func (c *Cloud) serveRRSets(routes handlers) {
	const all = "/v1/zones/{id}/rrsets"
	const one = all + "/{name}/{type}"
	k := zoneKind()
	routes["GET "+all] = k.on(primary(listRRSets))
	routes["POST "+all] = c.onUnlockedZone(withBody(c.createRRSet))
	routes["GET "+one] = k.on(primary(onRRSet(getRRSet)))
	routes["PUT "+one] = k.on(primary(onRRSet(withBody(labelRRSet))))
	routes["DELETE "+one] = rrsetChange(c, "delete_rrset", clearRRSet)
	commands := map[string]struct {
		name   string
		change func(*schema.ZoneRRSet, rrsetFields) response
	}{
		"set_records":       {"set_rrset_records", setRecords},
		"add_records":       {"add_rrset_records", addRecords},
		"remove_records":    {"remove_rrset_records", removeRecords},
		"update_records":    {"update_rrset_records", commentRecords},
		"change_ttl":        {"change_rrset_ttl", changeRRSetTTL},
		"change_protection": {"change_rrset_protection", protectRRSet},
	}
	for verb, command := range commands {
		routes["POST "+one+"/actions/"+verb] = rrsetChange(c, command.name, command.change)
	}
}

// onUnlockedZone refuses a change while the zone is locked. With Options.LooseLocks, the change is queued.
func (c *Cloud) onUnlockedZone(handle func(request, *zone) response) func(request) response {
	if c.options.LooseLocks {
		return zoneKind().on(primary(handle))
	}
	return zoneKind().onIdle(primary(handle))
}

func (r request) rrsetID() string { return r.PathValue("name") + "/" + r.PathValue("type") }

func onRRSet(handle func(request, *schema.ZoneRRSet) response) func(request, *zone) response {
	return func(r request, z *zone) response {
		set := z.rrsets[r.rrsetID()]
		if set != nil {
			return handle(r, set)
		}
		return notFound("rrset")
	}
}

// put stores an RRSet, or deletes one that has no records.
func (z *zone) put(set schema.ZoneRRSet) *schema.ZoneRRSet {
	set.ID = set.Name + "/" + set.Type
	set.Zone = z.ID
	set.Labels = orEmpty(set.Labels)
	z.rrsets[set.ID] = &set
	if len(set.Records) == 0 {
		delete(z.rrsets, set.ID)
	}
	return &set
}

// shuffled returns a copy with the records in random order, because Hetzner's order is not stable.
func shuffled(set schema.ZoneRRSet) schema.ZoneRRSet {
	set.Records = slices.Clone(set.Records)
	rand.Shuffle(len(set.Records), func(i, j int) { set.Records[i], set.Records[j] = set.Records[j], set.Records[i] })
	return set
}

func listRRSets(r request, z *zone) response {
	var found []schema.ZoneRRSet
	for _, id := range slices.Sorted(maps.Keys(z.rrsets)) {
		set := z.rrsets[id]
		if r.has("name", set.Name) && r.has("type", set.Type) && r.selects(set.Labels) {
			found = append(found, shuffled(*set))
		}
	}
	return page(r, "rrsets", found)
}

func getRRSet(_ request, set *schema.ZoneRRSet) response {
	return object(http.StatusOK, fieldOf("rrset", shuffled(*set)))
}

func labelRRSet(r request, set *schema.ZoneRRSet, change metadataUpdate) response {
	if !validLabels(change.Labels) {
		return invalid("labels", "invalid label")
	}
	if change.Labels != nil {
		set.Labels = change.Labels
	}
	return getRRSet(r, set)
}

func (c *Cloud) createRRSet(r request, z *zone, o schema.ZoneRRSet) response {
	refusal := z.checkNew(o)
	if refusal.refused() {
		return refusal
	}
	set := z.put(o)
	action := c.startAction(r, actionSpec{
		command: "create_rrset",
		locks:   ref("zone", z.ID),
		undo:    func() { delete(z.rrsets, set.ID) },
	})
	return object(http.StatusCreated, fieldOf("rrset", set), fieldOf("action", action))
}

// rrsetFields holds the request fields of all actions on RRSets.
type rrsetFields struct {
	Records []schema.ZoneRRSetRecord `json:"records"`
	// TTL is raw JSON, to distinguish null from an absent field.
	TTL    json.RawMessage `json:"ttl"`
	Change *bool           `json:"change"`
}

// rrsetChange returns a handler that validates a change on a copy, and applies it when the action ends.
func rrsetChange(
	c *Cloud,
	command string,
	change func(*schema.ZoneRRSet, rrsetFields) response,
) func(request) response {
	handle := withBody(func(r request, z *zone, fields rrsetFields) response {
		attempt := func() (schema.ZoneRRSet, response) {
			set := schema.ZoneRRSet{Name: r.PathValue("name"), Type: r.PathValue("type")}
			known := z.rrsets[r.rrsetID()]
			switch {
			case known == nil && command != "add_rrset_records":
				return set, notFound("rrset")
			case known != nil && known.Protection.Change && command != "change_rrset_protection":
				return set, protected("rrset")
			case known != nil:
				set = shuffled(*known)
			}
			refusal := change(&set, fields)
			if refusal.refused() || known != nil {
				return set, refusal
			}
			return set, z.checkNew(set)
		}

		_, refusal := attempt()
		if refusal.refused() {
			return refusal
		}
		resp := c.respondAction(r, actionSpec{
			command: command,
			locks:   ref("zone", z.ID),
			work: func() error {
				set, refusal := attempt()
				if refusal.refused() {
					return codedError("conflict")
				}
				z.put(set)
				return nil
			},
		})
		if command == "update_rrset_records" {
			resp.status = http.StatusOK
		}
		return resp
	})

	return c.onUnlockedZone(func(r request, z *zone) response {
		if r.Method == http.MethodDelete {
			r.body = []byte("{}")
		}
		return handle(r, z)
	})
}
