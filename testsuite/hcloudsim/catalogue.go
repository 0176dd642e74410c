package hcloudsim

import (
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The names are Hetzner's. Sizes and IDs are made up.

func locations() (all []schema.Location) {
	for i, entry := range []string{"fsn1 DE eu-central", "nbg1 DE eu-central", "hel1 FI eu-central", "ash US us-east", "hil US us-west", "sin SG ap-southeast"} {
		words := strings.Fields(entry)
		all = append(all, schema.Location{ID: int64(i + 1), Name: words[0], Description: words[0], City: words[0], Country: words[1], NetworkZone: words[2]})
	}
	return all
}

func serverTypes() (all []schema.ServerType) {
	var everywhere []schema.ServerTypeLocation
	for _, location := range locations() {
		everywhere = append(everywhere, schema.ServerTypeLocation{ID: location.ID, Name: location.Name, Available: true})
	}
	for i, name := range strings.Fields("cx23 cx33 cx43 cx53 cpx12 cpx22 cpx32 cpx42 cpx52 cpx62 cax11 cax21 cax31 cax41 ccx13 ccx23 ccx33") {
		serverType := schema.ServerType{
			ID: int64(101 + i), Name: name, Description: strings.ToUpper(name), Cores: 2, Memory: 4, Disk: 40,
			StorageType: "local", CPUType: "shared", Architecture: "x86", Locations: everywhere, Prices: []schema.PricingServerTypePrice{},
		}
		if strings.HasPrefix(name, "cax") {
			serverType.Architecture = "arm"
		}
		all = append(all, serverType)
	}
	return all
}

func images() (all []schema.Image) {
	for _, name := range strings.Fields("debian-12 debian-13 ubuntu-22.04 ubuntu-24.04 rocky-9 alma-9") {
		flavor, version, _ := strings.Cut(name, "-")
		for _, architecture := range []string{"x86", "arm"} {
			all = append(all, schema.Image{
				ID: int64(201 + len(all)), Name: &name, Description: name, Type: "system", Status: "available", DiskSize: 5,
				OSFlavor: flavor, OSVersion: &version, Architecture: architecture, Labels: map[string]string{}, Created: new(time.Unix(1.7e9, 0).UTC()),
			})
		}
	}
	return all
}

func listLocations(r request) reply {
	return page(r, "locations", slices.DeleteFunc(locations(), func(l schema.Location) bool { return !r.has("name", l.Name) }))
}

func listServerTypes(r request) reply {
	return page(r, "server_types", slices.DeleteFunc(serverTypes(), func(t schema.ServerType) bool { return !r.has("name", t.Name) }))
}

func listImages(r request) reply {
	return page(r, "images", slices.DeleteFunc(images(), func(i schema.Image) bool { return !r.has("name", *i.Name) || !r.has("architecture", i.Architecture) }))
}
