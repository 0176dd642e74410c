package hcloudsim

import (
	"cmp"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type image struct {
	schema.Image
	Deprecated omitted `json:"deprecated,omitempty"`
	// dir holds a snapshot's files.
	dir string
}

func systemImages() (all []*image) {
	for _, name := range strings.Fields("debian-12 debian-13 ubuntu-22.04 ubuntu-24.04 rocky-9 alma-9 debian-11") {
		flavor, version, _ := strings.Cut(name, "-")
		for _, architecture := range []string{"x86", "arm"} {
			i := schema.Image{
				ID:           int64(201 + len(all)),
				Name:         &name,
				Description:  name,
				Type:         "system",
				Status:       "available",
				DiskSize:     5,
				OSFlavor:     flavor,
				OSVersion:    &version,
				Architecture: architecture,
				Labels:       map[string]string{},
				Created:      new(time.Unix(1.7e9, 0).UTC()),
			}
			if name == "debian-11" {
				i.Deprecation = &schema.DeprecationInfo{
					Announced:        *i.Created,
					UnavailableAfter: time.Now().UTC().AddDate(0, 3, 0),
				}
			}
			all = append(all, &image{Image: i})
		}
	}
	return all
}

func (p *project) images() []*image { return slices.Concat(p.systemImages, byID(p.snapshots)) }

func (i *image) name() string { return *cmp.Or(i.Name, new("")) }

func (c *Cloud) serveImages(routes handlers) {
	routes["GET /v1/images"] = listImages
	routes["GET /v1/images/{id}"] = onImage(getImage)
	routes["PUT /v1/images/{id}"] = onSnapshot(withBody(updateImage))
	routes["DELETE /v1/images/{id}"] = onSnapshot(deleteImage)
	protect := protectionHandler(c, "image", func(i *image) *bool { return &i.Protection.Delete })
	routes["POST /v1/images/{id}/actions/change_protection"] = onSnapshot(protect)
}

func listImages(r request) response {
	query := r.URL.Query()
	found := slices.DeleteFunc(r.project.images(), func(i *image) bool {
		matches := r.has("name", i.name()) && r.has("architecture", i.Architecture) &&
			r.has("type", i.Type) && r.has("status", i.Status) && r.selects(i.Labels)
		hidden := i.Deprecation != nil && query.Get("include_deprecated") != "true"
		return !matches || hidden || query.Has("bound_to")
	})
	return page(r, "images", found)
}

func onImage(handle func(request, *image) response) func(request) response {
	return func(r request) response {
		i, found := find(r.project.images(), func(i *image) bool { return i.ID == r.id() })
		if found {
			return handle(r, i)
		}
		return notFound("image")
	}
}

func onSnapshot(handle func(request, *image) response) func(request) response {
	return onImage(func(r request, i *image) response {
		switch {
		case i.Type != "snapshot":
			return refuse("forbidden", "only snapshots can be changed")
		case r.Method != http.MethodPut && r.project.busy(i.ID):
			return locked("image")
		}
		return handle(r, i)
	})
}

func getImage(_ request, i *image) response { return object(http.StatusOK, fieldOf("image", i)) }

func updateImage(r request, i *image, change schema.ImageUpdateRequest) response {
	labels := *cmp.Or(change.Labels, &i.Labels)
	if !validLabels(labels) {
		return invalid("labels", "invalid label")
	}
	i.Description = *cmp.Or(change.Description, &i.Description)
	i.Labels = labels
	return getImage(r, i)
}

func deleteImage(r request, i *image) response {
	if i.Protection.Delete {
		return protected("image")
	}
	r.project.removeImage(i)
	return noContent()
}

func (p *project) removeImage(i *image) {
	delete(p.snapshots, i.ID)
	i.Deleted = new(time.Now().UTC())
	_ = os.RemoveAll(i.dir) // Anything that is left is deleted with Options.Dir.
}

type imageRequest struct {
	Type        string            `json:"type"`
	Description string            `json:"description"`
	Labels      map[string]string `json:"labels"`
}

func (c *Cloud) createImage(r request, s *server, o imageRequest) response {
	switch {
	case s.simulated() == nil:
		return disksUnsupported()
	case o.Type != "" && o.Type != "snapshot":
		return invalid("type", "backups are not enabled for the server")
	case !validLabels(o.Labels):
		return invalid("labels", "invalid label")
	}

	i := &image{Image: schema.Image{
		ID:           c.nextID(),
		Type:         "snapshot",
		Status:       "creating",
		Description:  o.Description,
		Labels:       orEmpty(o.Labels),
		Created:      new(time.Now().UTC()),
		CreatedFrom:  &schema.ImageCreatedFrom{ID: s.ID, Name: s.Name},
		DiskSize:     float32(s.PrimaryDiskSize),
		OSFlavor:     s.image.OSFlavor,
		Architecture: s.serverType.Architecture,
	}}
	i.dir = c.scratchDir("snapshot", i.ID)
	r.project.snapshots[i.ID] = i
	action := c.startAction(r, actionSpec{
		command: "create_image",
		locks:   append(ref("server", s.ID), ref("image", i.ID)...),
		work: func() error {
			i.Status = "available"
			i.ImageSize = new(float32(2))
			return s.simulated().Snapshot(i.dir)
		},
		undo: func() { r.project.removeImage(i) },
	})
	return object(http.StatusCreated, fieldOf("image", i), fieldOf("action", action))
}
