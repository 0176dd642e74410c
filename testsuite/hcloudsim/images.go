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
	Deprecated gone `json:"deprecated,omitempty"`
	// folder holds a snapshot's files.
	folder string
}

func systemImages() (all []*image) {
	for _, name := range strings.Fields("debian-12 debian-13 ubuntu-22.04 ubuntu-24.04 rocky-9 alma-9 debian-11") {
		flavor, version, _ := strings.Cut(name, "-")
		for _, architecture := range []string{"x86", "arm"} {
			i := schema.Image{
				ID: int64(201 + len(all)), Name: &name, Description: name, Type: "system", Status: "available", DiskSize: 5,
				OSFlavor: flavor, OSVersion: &version, Architecture: architecture, Labels: map[string]string{}, Created: new(time.Unix(1.7e9, 0).UTC()),
			}
			if name == "debian-11" {
				i.Deprecation = &schema.DeprecationInfo{Announced: *i.Created, UnavailableAfter: time.Now().UTC().AddDate(0, 3, 0)}
			}
			all = append(all, &image{Image: i})
		}
	}
	return all
}

func (p *project) images() []*image { return append(systemImages(), byID(p.snapshots)...) }

func (i *image) name() string { return *cmp.Or(i.Name, new("")) }

func (c *Cloud) serveImages(routes handlers) {
	routes["GET /v1/images"] = listImages
	routes["GET /v1/images/{id}"] = onImage(getImage)
	routes["PUT /v1/images/{id}"] = onSnapshot(withBody(updateImage))
	routes["DELETE /v1/images/{id}"] = onSnapshot(deleteImage)
	routes["POST /v1/images/{id}/actions/change_protection"] = onSnapshot(protector(c, "image", func(i *image) *bool { return &i.Protection.Delete }))
}

func listImages(r request) reply {
	return page(r, "images", slices.DeleteFunc(r.project.images(), func(i *image) bool {
		return !r.has("name", i.name()) || !r.has("architecture", i.Architecture) || !r.has("type", i.Type) || !r.has("status", i.Status) ||
			!r.selects(i.Labels) || r.URL.Query().Has("bound_to") || i.Deprecation != nil && r.URL.Query().Get("include_deprecated") != "true"
	}))
}

func onImage(handle func(request, *image) reply) func(request) reply {
	return func(r request) reply {
		i, found := find(r.project.images(), func(i *image) bool { return i.ID == r.id() })
		if found {
			return handle(r, i)
		}
		return notFound("image")
	}
}

func onSnapshot(handle func(request, *image) reply) func(request) reply {
	return onImage(func(r request, i *image) reply {
		switch {
		case i.Type != "snapshot":
			return refuse("forbidden", "only snapshots can be changed")
		case r.Method != http.MethodPut && r.project.busy(i.ID):
			return locked("image")
		}
		return handle(r, i)
	})
}

func getImage(_ request, i *image) reply { return object(http.StatusOK, fieldOf("image", i)) }

func updateImage(r request, i *image, change schema.ImageUpdateRequest) reply {
	labels := *cmp.Or(change.Labels, &i.Labels)
	if !validLabels(labels) {
		return invalid("labels", "invalid label")
	}
	i.Description, i.Labels = *cmp.Or(change.Description, &i.Description), labels
	return getImage(r, i)
}

func deleteImage(r request, i *image) reply {
	if i.Protection.Delete {
		return protected("image")
	}
	r.project.discardImage(i)
	return noContent()
}

func (p *project) discardImage(i *image) {
	delete(p.snapshots, i.ID)
	i.Deleted = new(time.Now().UTC())
	_ = os.RemoveAll(i.folder) // What is left goes with the cloud's folder.
}

type imageOrder struct {
	Type        string            `json:"type"`
	Description string            `json:"description"`
	Labels      map[string]string `json:"labels"`
}

func (c *Cloud) createImage(r request, s *server, o imageOrder) reply {
	switch {
	case s.pretended() == nil:
		return noDisks()
	case o.Type != "" && o.Type != "snapshot":
		return invalid("type", "backups are not enabled for the server")
	case !validLabels(o.Labels):
		return invalid("labels", "invalid label")
	}
	i := &image{Image: schema.Image{
		ID: c.nextID(), Type: "snapshot", Status: "creating", Description: o.Description, Labels: orEmpty(o.Labels), Created: new(time.Now().UTC()),
		CreatedFrom: &schema.ImageCreatedFrom{ID: s.ID, Name: s.Name}, DiskSize: float32(s.PrimaryDiskSize),
		OSFlavor: s.image.OSFlavor, Architecture: s.serverType.Architecture,
	}}
	i.folder, r.project.snapshots[i.ID] = c.folder("snapshot", i.ID), i
	action := c.begin(r, job{command: "create_image", on: append(ref("server", s.ID), ref("image", i.ID)...), work: func() error {
		i.Status, i.ImageSize = "available", new(float32(2))
		return s.pretended().Snapshot(i.folder)
	}, undo: func() { r.project.discardImage(i) }})
	return object(http.StatusCreated, fieldOf("image", i), fieldOf("action", action))
}
