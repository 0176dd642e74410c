package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Listing is what the list commands show.
type Listing struct {
	Images      []Image      `json:"images,omitempty"`
	FloatingIPs []FloatingIP `json:"floating_ips,omitempty"`
}

// Image is one build of a golden image.
type Image struct {
	Name         string          `json:"name"`
	ID           int64           `json:"id"`
	Architecture string          `json:"architecture"`
	Available    bool            `json:"available"`
	Created      time.Time       `json:"created"`
	Size         float64         `json:"size_gb"`
	Monthly      inventory.Money `json:"monthly"`
	Tasks        []string        `json:"tasks"`
	Servers      []string        `json:"servers"`
}

// FloatingIP is an address and who has it.
type FloatingIP struct {
	Name     string `json:"name"`
	ID       int64  `json:"id"`
	Address  string `json:"address"`
	Location string `json:"location"`
	Server   string `json:"server,omitempty"`
}

func (b *builder) list() {
	short := func(name string) string { return strings.TrimPrefix(name, b.cloudName("")) }
	for _, image := range b.ownImages() {
		listed := Image{
			Name: image.Labels[ownership.LabelImage], ID: image.ID, Architecture: image.Architecture, Available: image.Available,
			Created: image.Created, Size: image.Size, Monthly: b.project.ImagePricePerGB.Times(image.Size), Tasks: []string{}, Servers: []string{},
		}
		for _, baked := range bakedInto(image) {
			listed.Tasks = append(listed.Tasks, baked.Task)
		}
		for _, server := range b.project.Servers {
			if server.ImageID == image.ID {
				listed.Servers = append(listed.Servers, short(server.Name))
			}
		}
		b.out.Work.Images = append(b.out.Work.Images, listed)
	}
	for _, ip := range b.project.FloatingIPs {
		listed := FloatingIP{Name: short(ip.Name), ID: ip.ID, Address: ip.Address, Location: ip.Location}
		holder := inventory.ByID(b.project.Servers, ip.Server)
		if holder != nil {
			listed.Server = short(holder.Name)
		}
		if b.mine(ip.Resource) {
			b.out.Work.FloatingIPs = append(b.out.Work.FloatingIPs, listed)
		}
	}
}

func newer(a, b inventory.Image) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID))
}

// ownImages returns the newest first.
func (b *builder) ownImages() []inventory.Image {
	images := slices.DeleteFunc(slices.Clone(b.project.Images), func(image inventory.Image) bool { return !b.mine(image.Resource) })
	slices.SortFunc(images, newer)
	return images
}

// imageResource gives a snapshot a name to be shown by.
func imageResource(image inventory.Image) inventory.Resource {
	image.Name = cmp.Or(image.Name, fmt.Sprintf("%s/%d", image.Labels[ownership.LabelImage], image.ID))
	return image.Resource
}

func bakedInto(image inventory.Image) (baked []BakedTask) {
	for _, key := range slices.Sorted(maps.Keys(image.Labels)) {
		task, found := strings.CutPrefix(key, ownership.LabelTaskPrefix)
		if found {
			baked = append(baked, BakedTask{Task: task, Content: digest.Digest(image.Labels[key]), Inputs: digest.Digest(image.Labels[ownership.LabelInputsPrefix+task])})
		}
	}
	return baked
}

// build takes a plan whose only server is the builder. What a terminated build has left is deleted first.
func (b *builder) build() {
	host := &b.Desired.Servers[0].Host
	if slices.Contains(cluster.Names(b.State.Roster), host.Name) {
		b.refuse("the cluster has a server called %s, which is the name of this image's builder; rename the image", host.Name)
	}
	left, _ := claim(b, inventory.KindServer, b.project.Servers, b.cloudName(host.Name))
	b.machines[0], b.Records[0] = nil, (ServerRecord{})
	if left != nil {
		b.orders[0].ReplaceID = left.ID
		b.change(Change{Action: Delete, Kind: inventory.KindServer, Name: left.Name, ID: left.ID, Monthly: -b.serverPrice(left), Details: []string{"left by an earlier build"}})
	}
	b.purchase(0, host)
	b.keys()
	b.change(Change{Action: Create, Kind: inventory.KindImage, Name: b.Desired.ImageToBuild, Details: []string{
		fmt.Sprintf("from %s, on a %s that is deleted afterwards", host.Hetzner.Image, host.Hetzner.Type),
	}})
	b.tasks()
}

// prune keeps the newest builds of each image for each architecture. One that is still being made is neither counted nor deleted.
func (b *builder) prune() {
	seen, found := map[[2]string]int{}, false
	for _, image := range b.ownImages() {
		key := [2]string{image.Labels[ownership.LabelImage], image.Architecture}
		if b.Subject != "" && key[0] != b.Subject || !image.Available && !image.Failed {
			continue
		}
		found = true
		if image.Available {
			seen[key]++
		}
		if (image.Failed || seen[key] > b.KeepImages) && !b.blocked(inventory.KindImage, imageResource(image), nil) {
			b.remove(inventory.KindImage, imageResource(image), b.project.ImagePricePerGB.Times(image.Size), "built "+image.Created.UTC().Format("2006-01-02 15:04 MST"))
		}
	}
	if b.Subject != "" && !found {
		b.refuse("the cluster has no image %q; see slipway image list", b.Subject)
	}
}
