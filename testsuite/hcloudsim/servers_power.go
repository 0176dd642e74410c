package hcloudsim

import (
	"errors"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

func (c *Cloud) powerOn(r request, s *server) response {
	if !s.public() && len(r.project.privateNets(s.ID)) == 0 {
		return invalid("id", "the server has no network interface")
	}
	if s.Status == "running" {
		return c.respondAction(r, actionSpec{command: "start_server", locks: ref("server", s.ID)})
	}
	s.Status = "starting"
	return c.respondAction(r, c.bootAction(r, s))
}

func (c *Cloud) bootAction(r request, s *server) actionSpec {
	return actionSpec{
		command:  "start_server",
		locks:    ref("server", s.ID),
		duration: c.options.BootTime,
		work: func() error {
			if r.project.servers[s.ID] == nil {
				return errors.New("the server was not created")
			}
			return c.boot(s)
		},
		undo: func() { s.Status = "off" },
	}
}

func (c *Cloud) boot(s *server) error {
	s.boots++
	s.Status = "running"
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

func (s *server) halt() {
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
		work:    noError(s.halt),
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
					c.awaitShutdown(s)
				}
			})
		}),
	})
}

func (c *Cloud) awaitShutdown(s *server) {
	boots := s.boots
	stopped := s.machine.ShutDown()
	if stopped == nil {
		s.halt()
		return
	}
	go func() {
		<-stopped
		c.afterDelay(0, func() {
			if s.boots == boots {
				s.halt()
			}
		})
	}()
}

// changeServerType starts the server again afterwards, as Hetzner documents.
func (c *Cloud) changeServerType(r request, s *server, change schema.ServerActionChangeTypeRequest) response {
	t, found := find(c.serverTypes, func(t *serverType) bool {
		return t.ID == change.ServerType.ID || t.Name == change.ServerType.Name
	})
	switch {
	case !found:
		return invalid("server_type", "server type not found")
	case s.Status != "off":
		return notStopped()
	case !t.offeredIn(s.Location) || t.Architecture != s.serverType.Architecture || t.Disk < s.PrimaryDiskSize:
		return refuse("invalid_server_type", "the server type does not fit the server, or is deprecated")
	case c.soldOut[t.Name] && !c.options.SoldOutInAction:
		return soldOut(t.Name)
	}
	s.Status = "migrating"
	return c.respondAction(r, actionSpec{
		command: "change_server_type",
		locks:   ref("server", s.ID),
		work: func() error {
			if c.soldOut[t.Name] {
				return codedError("resource_unavailable")
			}
			s.serverType = t
			if change.UpgradeDisk {
				s.PrimaryDiskSize = t.Disk
			}
			return c.boot(s)
		},
		undo: func() { s.Status = "off" },
	})
}
