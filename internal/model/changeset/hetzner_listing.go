package changeset

import (
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Listing is what the commands that list images and floating IPs show.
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
	// Servers names those that were created from it.
	Servers []string `json:"servers"`
}

// FloatingIP is one of the cluster's floating IPs, and the server that it is assigned to.
type FloatingIP struct {
	Name     string `json:"name"`
	ID       int64  `json:"id"`
	Address  string `json:"address"`
	Location string `json:"location"`
	Server   string `json:"server,omitempty"`
}

// listResources lists the cluster's images and floating IPs, under the names that they have in the spec.
func listResources(project hetznerProject) Listing {
	var listing Listing
	for _, image := range project.ownImages() {
		listing.Images = append(listing.Images, listImage(image, project))
	}

	for _, ip := range project.FloatingIPs {
		if !project.ownsOrInherits(ip.Resource) {
			continue
		}
		listed := FloatingIP{Name: project.specName(ip.Name), ID: ip.ID, Address: ip.Address, Location: ip.Location}
		assignee := inventory.ByID(project.Servers, ip.Server)
		if assignee != nil {
			listed.Server = project.specName(assignee.Name)
		}
		listing.FloatingIPs = append(listing.FloatingIPs, listed)
	}
	return listing
}

func listImage(image inventory.Image, project hetznerProject) Image {
	listed := Image{
		Name:         image.Labels[ownership.LabelImage],
		ID:           image.ID,
		Architecture: image.Architecture,
		Available:    image.Available,
		Created:      image.Created,
		Size:         image.Size,
		Monthly:      project.imagePrice(image),
		Tasks:        []string{},
		Servers:      []string{},
	}
	for _, baked := range bakedTasksOf(image) {
		listed.Tasks = append(listed.Tasks, baked.Task)
	}
	for _, live := range project.Servers {
		if live.ImageID == image.ID {
			listed.Servers = append(listed.Servers, project.specName(live.Name))
		}
	}
	return listed
}

// specName takes the cluster's prefix off a name at Hetzner.
func (p hetznerProject) specName(fullName string) string {
	return strings.TrimPrefix(fullName, p.fullName(""))
}
