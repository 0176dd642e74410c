package hcloudsim

import (
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

const largestVolume = 10240

type volume struct {
	schema.Volume
	disk simhost.Volume
	// attachingTo is the ID of the server that a running action is attaching the volume to.
	attachingTo int64
}

func volumeKind() kind[volume, volume] {
	return kind[volume, volume]{
		name:      "volume",
		view:      viewAsStored[volume],
		validName: regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,62}[a-zA-Z0-9])?$`).MatchString,
		stored:    func(p *project) map[int64]*volume { return p.volumes },
		metadata:  func(v *volume) (*string, *map[string]string) { return &v.Name, &v.Labels },
		matches:   func(r request, v *volume) bool { return r.has("status", v.Status) },
	}
}

func (c *Cloud) serveVolumes(routes handlers) {
	volumeKind().serve(routes, decoded(c.createVolume), deleteVolume, map[string]func(request, *volume) response{
		"attach":            withBody(c.attachVolume),
		"detach":            c.detachVolume,
		"resize":            withBody(c.resizeVolume),
		"change_protection": protectionHandler(c, "volume", func(v *volume) *bool { return &v.Protection.Delete }),
	})
}

type volumeRequest struct {
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	Size      int               `json:"size"`
	Format    string            `json:"format"`
	Location  idOrName          `json:"location"`
	Server    int64             `json:"server"`
	Automount bool              `json:"automount"`
}

func automountUnsupported() response {
	return refuse("unsupported_error", "the stand-in has no automount")
}

func (c *Cloud) createVolume(r request, o volumeRequest) response {
	p := r.project
	s := r.project.servers[o.Server]
	location, located := findLocation(o.Location)
	if s != nil && o.Location == "" {
		location = s.Location
		located = true
	}
	refusal := volumeKind().check(p, o.Name, o.Labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case o.Size < 10 || o.Size > largestVolume:
		return invalid("size", "must be between 10 and 10240")
	case o.Format != "" && o.Format != "ext4" && o.Format != "xfs":
		return invalid("format", "must be ext4 or xfs")
	case o.Server != 0 && s == nil:
		return invalid("server", "server not found")
	case !located:
		return invalid("location", "location not found")
	case o.Automount:
		return automountUnsupported()
	}

	id := c.nextID()
	v := &volume{
		disk: simhost.Volume(c.scratchDir("volume", id)),
		Volume: schema.Volume{
			ID:          id,
			Name:        o.Name,
			Labels:      orEmpty(o.Labels),
			Size:        o.Size,
			Status:      "creating",
			Location:    location,
			Created:     time.Now().UTC(),
			LinuxDevice: "/dev/disk/by-id/scsi-0HC_Volume_" + decimal(id),
		},
	}
	if o.Format != "" {
		v.Format = &o.Format
	}
	if s != nil {
		refusal := c.checkAttaching(p, v, s)
		if refusal.refused() {
			return refusal
		}
	}

	p.volumes[id] = v
	action := c.startAction(r, actionSpec{
		command: "create_volume",
		locks:   ref("volume", id),
		work: func() error {
			v.Status = "available"
			return v.disk.Create(o.Size, o.Format)
		},
		undo: func() { delete(p.volumes, id) },
	})
	next := []schema.Action{}
	if s != nil {
		attach := c.attachVolumeAction(p, v, s)
		// Hetzner accepts the request for a locked server, and names the lock only in the message of the failed action.
		if c.isLockedForAttaching(p, s) {
			attach.after = action.ID
			attach.work = func() error { return actionError{Code: "unknown_error", Message: "server is locked"} }
		}
		next = append(next, c.startAction(r, attach))
	}
	return volumeKind().created(r, v, fieldOf("action", action), fieldOf("next_actions", next))
}

func deleteVolume(r request, v *volume) response {
	switch {
	case v.Protection.Delete:
		return protected("volume")
	case v.Server != nil:
		return refuse("service_error", "the volume is still attached to a server")
	}
	delete(r.project.volumes, v.ID)
	_ = os.RemoveAll(string(v.disk)) // Anything that is left is deleted with Options.Dir.
	return noContent()
}

func (c *Cloud) isLockedForAttaching(p *project, s *server) bool {
	return p.busy(s.ID) && !c.options.LooseLocks
}

func (c *Cloud) checkAttaching(p *project, v *volume, s *server) response {
	usesSlot := func(other *volume) bool { return pointsTo(other.Server, s.ID) || other.attachingTo == s.ID }
	switch {
	case s.simulated() == nil:
		return disksUnsupported()
	case p.busy(v.ID):
		return locked("volume")
	case v.Server != nil:
		return refuse("volume_already_attached", "the volume is already attached to a server")
	case v.Location.ID != s.Location.ID:
		return invalid("server", "the server and the volume are in different locations")
	case len(idsWhere(p.volumes, usesSlot)) >= c.options.VolumesPerServer:
		return overLimit("volumes_per_server", "the server has too many volumes")
	}
	return response{}
}

func (c *Cloud) attachVolumeAction(p *project, v *volume, s *server) actionSpec {
	v.attachingTo = s.ID
	attach := actionSpec{
		command: "attach_volume",
		locks:   ref("volume", v.ID),
		work: func() error {
			if p.servers[s.ID] == nil || p.volumes[v.ID] == nil {
				return errors.New("the server or the volume is gone")
			}
			v.Server = &s.ID
			v.attachingTo = 0
			return s.simulated().Attach(v.LinuxDevice, v.disk)
		},
		undo: func() {
			v.Server = nil
			v.attachingTo = 0
		},
	}
	return c.withServer(attach, s.ID)
}

func (c *Cloud) attachVolume(r request, v *volume, o volumeRequest) response {
	s := r.project.servers[o.Server]
	if s == nil {
		return notFound("server")
	}
	if o.Automount {
		return automountUnsupported()
	}
	refusal := c.checkAttaching(r.project, v, s)
	if refusal.refused() {
		return refusal
	}
	if c.isLockedForAttaching(r.project, s) {
		return locked("server")
	}
	return c.respondAction(r, c.attachVolumeAction(r.project, v, s))
}

func (c *Cloud) detachVolume(r request, v *volume) response {
	j := actionSpec{command: "detach_volume", locks: ref("volume", v.ID)}
	if v.Server == nil {
		return c.respondNoOp(r, j)
	}
	s := r.project.servers[*v.Server]
	// A server that is missing has been deleted, and has not released the volume yet.
	if s == nil || c.isLockedForAttaching(r.project, s) {
		return locked("server")
	}
	j.work = noError(func() {
		v.Server = nil
		_ = s.simulated().Detach(v.LinuxDevice) // This fails only if the machine was deleted in the meantime.
	})
	return c.respondAction(r, c.withServer(j, s.ID))
}

func (c *Cloud) resizeVolume(r request, v *volume, o volumeRequest) response {
	if o.Size <= v.Size || o.Size > largestVolume {
		return invalid("size", "must be greater than the current size, and at most 10240")
	}
	return c.respondAction(r, actionSpec{
		command: "resize_volume",
		locks:   ref("volume", v.ID),
		work: func() error {
			v.Size = o.Size
			return v.disk.Resize(o.Size)
		},
	})
}
