package hcloudsim

import (
	"cmp"
	"math"
	"regexp"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/net/publicsuffix"
)

// zone is only recorded. No name server answers for it.
type zone struct {
	schema.Zone
	PrimaryNameservers []schema.ZoneCreateRequestPrimaryNameserver `json:"primary_nameservers,omitempty"`
	// rrsets are kept by "name/type".
	rrsets map[string]*schema.ZoneRRSet
}

func zoneKind() kind[zone, zone] {
	return kind[zone, zone]{
		name:      "zone",
		view:      viewZone,
		validName: registrable,
		stored:    func(p *project) map[int64]*zone { return p.zones },
		metadata:  func(z *zone) (*string, *map[string]string) { return &z.Name, &z.Labels },
		matches:   func(r request, z *zone) bool { return r.has("mode", z.Mode) },
	}
}

func registrable(name string) bool {
	const label = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
	domain, _ := publicsuffix.EffectiveTLDPlusOne(name)
	return domain == name && regexp.MustCompile(`^`+label+`(\.`+label+`)+$`).MatchString(name)
}

func (c *Cloud) serveZones(routes handlers) {
	k := zoneKind()
	own := handlers{}
	k.serve(own, decoded(c.createZone), c.deleteZone, map[string]func(request, *zone) response{
		"change_protection": protectionHandler(c, "zone", func(z *zone) *bool { return &z.Protection.Delete }),
		"change_ttl":        primary(withBody(c.changeZoneTTL)),
	})
	own["PUT /v1/zones/{id}"] = k.on(withBody(func(r request, z *zone, change metadataUpdate) response {
		return k.update(r, z, metadataUpdate{Labels: change.Labels})
	}))
	c.serveRRSets(own)

	// Every route accepts a zone's name in place of its ID.
	for pattern, handle := range own {
		routes[pattern] = func(r request) response {
			z := k.byName(r.project, r.PathValue("id"))
			if z != nil {
				r.SetPathValue("id", decimal(z.ID))
			}
			return handle(r)
		}
	}
}

func primary(handle func(request, *zone) response) func(request, *zone) response {
	return func(r request, z *zone) response {
		if z.Mode != "primary" {
			return refuse("incorrect_zone_mode", "not supported for the zone's mode")
		}
		return handle(r, z)
	}
}

func viewZone(_ *project, z *zone) zone {
	v := *z
	for _, set := range z.rrsets {
		v.RecordCount += len(set.Records)
	}
	return v
}

func validTTL(ttl *int) bool { return ttl == nil || *ttl >= 60 && *ttl <= math.MaxInt32 }

func badTTL() response { return invalid("ttl", "must be between 60 and 2147483647") }

func (c *Cloud) createZone(r request, o schema.ZoneCreateRequest) response {
	labels := orEmpty(*cmp.Or(o.Labels, new(map[string]string)))
	refusal := zoneKind().check(r.project, o.Name, labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case o.Mode != "primary" && (o.Mode != "secondary" || len(o.PrimaryNameservers) == 0):
		return invalid("mode", "must be primary, or secondary with primary_nameservers")
	case !validTTL(o.TTL):
		return badTTL()
	case o.Zonefile != "":
		return refuse("unsupported_error", "the stand-in reads no zone files")
	}

	servers := []string{"hydrogen.ns.hetzner.com.", "oxygen.ns.hetzner.com.", "helium.ns.hetzner.de."}
	z := &zone{
		rrsets: map[string]*schema.ZoneRRSet{},
		Zone: schema.Zone{
			ID:        c.nextID(),
			Name:      o.Name,
			Mode:      o.Mode,
			TTL:       *cmp.Or(o.TTL, new(3600)),
			Labels:    labels,
			Created:   time.Now().UTC(),
			Status:    "ok",
			Registrar: "other",
			AuthoritativeNameservers: schema.ZoneAuthoritativeNameservers{
				Assigned:            servers,
				Delegated:           []string{},
				DelegationLastCheck: time.Now().UTC(),
				DelegationStatus:    "unknown",
			},
		},
	}
	if o.Mode == "secondary" {
		z.PrimaryNameservers = o.PrimaryNameservers
		o.RRSets = nil
	}
	z.put(schema.ZoneRRSet{
		Name:    "@",
		Type:    "SOA",
		Records: []schema.ZoneRRSetRecord{{Value: servers[0] + " dns.hetzner.com. 1 86400 10800 3600000 3600"}},
	})
	z.put(schema.ZoneRRSet{
		Name:    "@",
		Type:    "NS",
		Records: []schema.ZoneRRSetRecord{{Value: servers[0]}, {Value: servers[1]}, {Value: servers[2]}},
	})

	for _, given := range o.RRSets {
		set := schema.ZoneRRSet{
			Name:    given.Name,
			Type:    given.Type,
			TTL:     given.TTL,
			Records: given.Records,
			Labels:  *cmp.Or(given.Labels, new(map[string]string)),
		}
		refusal := z.checkNew(set)
		if refusal.refused() {
			return refusal
		}
		z.put(set)
	}

	r.project.zones[z.ID] = z
	action := c.startAction(r, actionSpec{
		command: "create_zone",
		locks:   ref("zone", z.ID),
		undo:    func() { delete(r.project.zones, z.ID) },
	})
	return zoneKind().created(r, z, fieldOf("action", action))
}

func (c *Cloud) deleteZone(r request, z *zone) response {
	if z.Protection.Delete {
		return protected("zone")
	}
	return c.respondAction(r, actionSpec{
		command: "delete_zone",
		locks:   ref("zone", z.ID),
		work:    noError(func() { delete(r.project.zones, z.ID) }),
	})
}

func (c *Cloud) changeZoneTTL(r request, z *zone, change schema.ZoneChangeTTLRequest) response {
	if !validTTL(&change.TTL) {
		return badTTL()
	}
	return c.respondAction(r, actionSpec{
		command: "change_ttl",
		locks:   ref("zone", z.ID),
		work:    noError(func() { z.TTL = change.TTL }),
	})
}
