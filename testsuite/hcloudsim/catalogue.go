package hcloudsim

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The names in this file are Hetzner's. The sizes, prices and IDs are invented.

// omitted hides a field that the client's types still have, but that Hetzner no longer sends.
type omitted *struct{}

func locations() (all []schema.Location) {
	entries := []string{
		"fsn1 DE eu-central", "nbg1 DE eu-central", "hel1 FI eu-central",
		"ash US us-east", "hil US us-west", "sin SG ap-southeast",
	}
	for i, entry := range entries {
		words := strings.Fields(entry)
		all = append(all, schema.Location{
			ID:          int64(i + 1),
			Name:        words[0],
			Description: words[0],
			City:        words[0],
			Country:     words[1],
			NetworkZone: words[2],
		})
	}
	return all
}

func findLocation(wanted idOrName) (schema.Location, bool) {
	return find(locations(), func(l schema.Location) bool { return wanted.matches(l.ID, l.Name) })
}

type serverType struct {
	schema.ServerType
	Deprecated      omitted `json:"deprecated,omitempty"`
	IncludedTraffic omitted `json:"included_traffic,omitempty"`
}

func serverTypes() (all []*serverType) {
	sizes := []struct {
		name               string
		cores, disk, cents int
	}{
		{"cx23", 2, 40, 400}, {"cx33", 4, 80, 700}, {"cx43", 8, 160, 1200}, {"cx53", 16, 320, 2200},
		{"cpx12", 1, 40, 600}, {"cpx22", 2, 80, 800}, {"cpx32", 4, 160, 1400},
		{"cpx42", 8, 320, 2500}, {"cpx52", 12, 480, 3600}, {"cpx62", 16, 640, 5000},
		{"cax11", 2, 40, 450}, {"cax21", 4, 80, 800}, {"cax31", 8, 160, 1600}, {"cax41", 16, 320, 3100},
		{"ccx13", 2, 80, 1600}, {"ccx23", 4, 160, 3100}, {"ccx33", 8, 240, 6200},
	}
	for i, size := range sizes {
		t := schema.ServerType{
			ID:           int64(101 + i),
			Name:         size.name,
			Description:  strings.ToUpper(size.name),
			Cores:        size.cores,
			Memory:       float32(2 * size.cores),
			Disk:         size.disk,
			StorageType:  "local",
			CPUType:      "shared",
			Architecture: "x86",
			Category:     "regular_purpose",
		}
		if strings.HasPrefix(t.Name, "cax") {
			t.Architecture = "arm"
		} else if strings.HasPrefix(t.Name, "ccx") {
			t.CPUType = "dedicated"
		}
		for _, location := range locations() {
			if t.Architecture == "x86" || location.NetworkZone == "eu-central" {
				t.Locations = append(t.Locations, schema.ServerTypeLocation{
					ID:        location.ID,
					Name:      location.Name,
					Available: true,
				})
				t.Prices = append(t.Prices, hourlyPrice(location.Name, size.cents))
			}
		}
		all = append(all, &serverType{ServerType: t})
	}
	return all
}

func (c *Cloud) serverType(wanted idOrName) *serverType {
	t, _ := find(c.serverTypes, func(t *serverType) bool { return wanted.matches(t.ID, t.Name) })
	return t
}

// hasEnded reports whether something is deprecated, and can no longer be ordered.
func hasEnded(deprecation *schema.DeprecationInfo) bool {
	return deprecation != nil && deprecation.UnavailableAfter.Before(time.Now())
}

func (t *serverType) deprecate(deprecation *schema.DeprecationInfo) {
	for i := range t.Locations {
		t.Locations[i].Available = !hasEnded(deprecation)
		t.Locations[i].Deprecation = deprecation
	}
}

func (t *serverType) offeredIn(location schema.Location) bool {
	return slices.ContainsFunc(t.Locations, func(l schema.ServerTypeLocation) bool {
		return l.ID == location.ID && !hasEnded(l.Deprecation)
	})
}

// serveCatalogue adds the routes that read a fixed list, such as the locations.
func serveCatalogue[T any](routes handlers, kind string, items []T, identify func(T) (int64, string)) {
	routes["GET /v1/"+kind+"s"] = func(r request) response {
		return page(r, kind+"s", slices.DeleteFunc(slices.Clone(items), func(item T) bool {
			_, name := identify(item)
			return !r.has("name", name)
		}))
	}
	routes["GET /v1/"+kind+"s/{id}"] = func(r request) response {
		for _, item := range items {
			id, _ := identify(item)
			if id == r.id() {
				return object(http.StatusOK, fieldOf(kind, item))
			}
		}
		return notFound(kind)
	}
}
