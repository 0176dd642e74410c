package hcloudsim

import (
	"maps"
	"net/http"
	"slices"
)

// deleteServer removes the server from the project at once, as Hetzner documents. Its machine goes when the action
// ends, and what was attached to it is released later still.
func (c *Cloud) deleteServer(r request, s *server) response {
	if s.Protection.Delete {
		return protected("server")
	}
	p := r.project
	delete(p.servers, s.ID)
	p.deleting[s.ID] = s
	c.refreshMachines(p)
	action := c.startAction(r, actionSpec{
		command: "delete_server",
		locks:   ref("server", s.ID),
		work:    noError(func() { c.retireServer(p, s) }),
		undo: func() {
			delete(p.deleting, s.ID)
			p.servers[s.ID] = s
		},
	})
	return object(http.StatusOK, fieldOf("action", action))
}

// serversWithMachines returns the project's servers, and those that are being deleted.
func (p *project) serversWithMachines() []*server {
	return slices.AppendSeq(slices.Collect(maps.Values(p.servers)), maps.Values(p.deleting))
}

// retireServer removes a server now, and releases its attachments after Options.ReleaseTime.
func (c *Cloud) retireServer(p *project, s *server) {
	p.removeServer(s)
	p.unreleased[s.ID] = s
	c.refreshMachines(p)
	c.afterDelay(c.options.ReleaseTime, func() { p.release(s) })
}

func (p *project) removeServer(s *server) {
	delete(p.servers, s.ID)
	delete(p.deleting, s.ID)
	s.boots++
	_ = s.machine.Remove() // Anything that is left is deleted with Options.Dir.
}

// release frees everything that was attached to a server that has been removed.
func (p *project) release(s *server) {
	delete(p.unreleased, s.ID)
	for _, f := range p.floatingIPs {
		if pointsTo(f.Server, s.ID) {
			f.Server = nil
		}
	}
	for _, n := range p.networks {
		delete(n.members, s.ID)
	}
	for _, v := range p.volumes {
		if pointsTo(v.Server, s.ID) {
			v.Server = nil
		}
	}
	for _, f := range p.firewalls {
		f.remove(serverResource(s.ID))
	}
}
