package hcloudsim

import "github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

func (p *project) hasInterface(s *server) bool { return s.public() || len(p.privateNets(s.ID)) > 0 }

func (c *Cloud) powerOn(r request, s *server) response {
	if !r.project.hasInterface(s) {
		return invalid("id", "the server has no network interface")
	}
	if s.Status == "running" {
		return c.respondAction(r, actionSpec{command: "start_server", locks: ref("server", s.ID)})
	}
	return c.respondAction(r, c.bootAction(r.project, s))
}

// bootAction leaves the status at "off" for the first half of its time.
func (c *Cloud) bootAction(p *project, s *server) actionSpec {
	return actionSpec{
		command:  "start_server",
		locks:    ref("server", s.ID),
		duration: c.options.BootTime,
		halfway: func() {
			if !s.creationFailed {
				s.Status = "starting"
			}
		},
		work: func() error {
			if s.creationFailed {
				return errNotCreated
			}
			return c.boot(p, s)
		},
		undo: func() { s.Status = "off" },
	}
}

func (c *Cloud) boot(p *project, s *server) error {
	s.boots++
	s.Status = "running"

	// Cloud-init fetches the user data over the network, and tries again only at the next boot.
	s.hasUserData = s.hasUserData || p.hasInterface(s)
	if !s.hasUserData {
		// A provider's machine is left off, so that nobody can log in to it either.
		if s.simulated() == nil {
			return nil
		}
		s.simulated().SkipUserData()
	}

	// A guest with no public interface cannot boot without its private one, and a real guest takes its own time.
	if s.public() && s.simulated() != nil {
		for _, n := range p.networksOf(s.ID) {
			c.delayInterface(p, n.members[s.ID])
		}
		c.refreshMachines(p)
	}

	if c.options.SSHDelay == 0 {
		return s.machine.PowerOn()
	}
	boots := s.boots
	c.afterDelay(c.options.SSHDelay, func() {
		if s.boots == boots {
			_ = s.machine.PowerOn() // If it cannot listen, the test sees a server that never answers.
		}
	})
	return nil
}

func (p *project) halt(s *server) {
	for _, n := range p.networksOf(s.ID) {
		n.members[s.ID].isUnnoticed = false
	}
	s.boots++
	s.machine.PowerOff()
	s.Status = "off"
}

func (c *Cloud) powerOff(r request, s *server) response {
	before := s.Status
	s.Status = "stopping"
	return c.respondAction(r, actionSpec{
		command: "stop_server",
		locks:   ref("server", s.ID),
		work:    noError(func() { r.project.halt(s) }),
		undo:    func() { s.Status = before },
	})
}

// shutDown only sends the ACPI signal. The guest stops after the action has ended, or never.
func (c *Cloud) shutDown(r request, s *server) response {
	return c.respondAction(r, actionSpec{
		command: "shutdown_server",
		locks:   ref("server", s.ID),
		work: noError(func() {
			boots := s.boots
			c.afterDelay(c.options.ShutdownTime, func() {
				if s.boots == boots && s.Status == "running" && !c.options.IgnoreShutdown {
					c.awaitShutdown(r.project, s)
				}
			})
		}),
	})
}

func (c *Cloud) awaitShutdown(p *project, s *server) {
	boots := s.boots
	stopped := s.machine.ShutDown()
	if stopped == nil {
		p.halt(s)
		return
	}
	go func() {
		<-stopped
		c.afterDelay(0, func() {
			if s.boots == boots {
				p.halt(s)
			}
		})
	}()
}

func requireOff(_ request, s *server) response {
	if s.Status != "off" {
		return notStopped()
	}
	return response{}
}

// changeServerType starts the server again afterwards, as Hetzner documents.
func (c *Cloud) changeServerType(r request, s *server, change schema.ServerActionChangeTypeRequest) response {
	t, found := find(c.serverTypes, func(t *serverType) bool {
		return t.ID == change.ServerType.ID || t.Name == change.ServerType.Name
	})
	switch {
	case !found:
		return invalid("server_type", "server type not found")
	case !t.offeredIn(s.Location) || t.Architecture != s.serverType.Architecture || t.Disk < s.PrimaryDiskSize:
		return refuse("invalid_server_type", "the server type does not fit the server, or is deprecated")
	case c.soldOut[t.Name] && !c.options.SoldOutInAction:
		return soldOut(t.Name)
	}
	s.Status = "migrating"
	return c.respondAction(r, actionSpec{
		command:  "change_server_type",
		locks:    ref("server", s.ID),
		duration: c.options.ActionTime + c.scaled(resizeTime),
		work: func() error {
			if c.soldOut[t.Name] {
				return codedError("resource_unavailable")
			}
			s.serverType = t
			if change.UpgradeDisk {
				s.PrimaryDiskSize = t.Disk
			}
			return c.boot(r.project, s)
		},
		undo: func() { s.Status = "off" },
	})
}
