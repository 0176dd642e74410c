package hcloudsim

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func (z *zone) checkNew(set schema.ZoneRRSet) response {
	const label = `[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?`
	namePattern := regexp.MustCompile(`^(@|(\*|` + label + `)(\.` + label + `)*)$`)
	switch {
	case !namePattern.MatchString(set.Name) || strings.HasSuffix("."+set.Name, "."+z.Name):
		return invalid("name", "must be in lower case, and end neither with a dot nor with the zone's name")
	case !slices.Contains(strings.Fields("A AAAA CAA CNAME DS HINFO HTTPS MX NS PTR RP SOA SRV SVCB TLSA TXT"), set.Type):
		return invalid("type", "unknown type")
	case !validTTL(set.TTL):
		return badTTL()
	case !validLabels(set.Labels):
		return invalid("labels", "invalid label")
	case z.rrsets[set.Name+"/"+set.Type] != nil:
		return notUnique("name")
	}
	for _, other := range z.rrsets {
		if other.Name == set.Name && (other.Type == "CNAME" || set.Type == "CNAME") {
			return invalid("type", "a CNAME cannot share its name with other records")
		}
	}
	return checkRecords(set.Type, set.Records)
}

func checkRecords(recordType string, records []schema.ZoneRRSetRecord) response {
	if len(records) == 0 || len(records) > 50 {
		return invalid("records", "must be 1 to 50")
	}
	for i, record := range records {
		if indexOfValue(records, record) != i || !validValue(recordType, record.Value) {
			return invalid("records", record.Value+" is repeated, or not a value of type "+recordType)
		}
	}
	return response{}
}

func validValue(recordType, value string) bool {
	ip, _ := netip.ParseAddr(value)
	switch recordType {
	case "A":
		return ip.Is4()
	case "AAAA":
		return ip.Is6()
	case "TXT":
		const chunk = `"([^"\\]|\\.){0,255}"`
		return regexp.MustCompile(`^` + chunk + `( ` + chunk + `)*$`).MatchString(value)
	}
	return value != ""
}

func indexOfValue(records []schema.ZoneRRSetRecord, wanted schema.ZoneRRSetRecord) int {
	return slices.IndexFunc(records, func(r schema.ZoneRRSetRecord) bool { return r.Value == wanted.Value })
}

func clearRRSet(set *schema.ZoneRRSet, _ rrsetFields) response {
	if set.Type == "SOA" {
		return invalid("type", "a zone needs its SOA record")
	}
	set.Records = nil
	return response{}
}

func setRecords(set *schema.ZoneRRSet, given rrsetFields) response {
	set.Records = given.Records
	return checkRecords(set.Type, given.Records)
}

func addRecords(set *schema.ZoneRRSet, given rrsetFields) response {
	var ttl *int
	switch {
	case given.TTL != nil && json.Unmarshal(given.TTL, &ttl) != nil || !validTTL(ttl):
		return badTTL()
	case ttl != nil && set.TTL != nil && *ttl != *set.TTL:
		return invalid("ttl", "differs from the RRSet's")
	}
	set.TTL = cmp.Or(set.TTL, ttl)
	for _, record := range given.Records {
		if indexOfValue(set.Records, record) < 0 {
			set.Records = append(set.Records, record)
		}
	}
	return checkRecords(set.Type, given.Records)
}

func removeRecords(set *schema.ZoneRRSet, given rrsetFields) response {
	set.Records = slices.DeleteFunc(set.Records, func(r schema.ZoneRRSetRecord) bool {
		return indexOfValue(given.Records, r) >= 0
	})
	return checkRecords(set.Type, given.Records)
}

func commentRecords(set *schema.ZoneRRSet, given rrsetFields) response {
	for _, record := range given.Records {
		i := indexOfValue(set.Records, record)
		if i < 0 {
			return notFound("record")
		}
		set.Records[i] = record
	}
	return checkRecords(set.Type, given.Records)
}

func changeRRSetTTL(set *schema.ZoneRRSet, given rrsetFields) response {
	var ttl *int
	if json.Unmarshal(given.TTL, &ttl) != nil || !validTTL(ttl) {
		return invalid("ttl", "is required, and must be null or between 60 and 2147483647")
	}
	set.TTL = ttl
	return response{}
}

func protectRRSet(set *schema.ZoneRRSet, given rrsetFields) response {
	if given.Change == nil {
		return invalid("change", "is required")
	}
	set.Protection.Change = *given.Change
	return response{}
}
