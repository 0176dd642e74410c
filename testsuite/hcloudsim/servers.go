package hcloudsim

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

type server struct {
	schema.Server
	machine *simhost.Machine
	// lastAction is closed when the newest action ends.
	lastAction chan struct{}
}

func (p *project) serverNamed(name string) *server {
	for _, s := range p.servers {
		if s.Name == name {
			return s
		}
	}
	return nil
}

func onServer(handle func(request, *server) reply) func(request) reply {
	return func(r request) reply {
		if s := r.project.servers[r.id()]; s != nil {
			return handle(r, s)
		}
		return refuse("not_found", "server not found")
	}
}

func listServers(r request) reply {
	var found []schema.Server
	for _, s := range byID(r.project.servers) {
		if r.has("name", s.Name) && r.has("status", s.Status) && r.selects(s.Labels) {
			found = append(found, s.Server)
		}
	}
	return page(r, "servers", found)
}

func getServer(_ request, s *server) reply {
	return respond(http.StatusOK, schema.ServerGetResponse{Server: s.Server})
}

// checkNameAndLabels returns a refusal, or a reply with no status.
func (p *project) checkNameAndLabels(name string, labels map[string]string, self *server) reply {
	const label = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`
	switch holder := p.serverNamed(name); {
	case !regexp.MustCompile(`^` + label + `(\.` + label + `)*$`).MatchString(name):
		return invalid("name", "must be a valid hostname")
	case !validLabels(labels):
		return invalid("labels", "invalid label")
	case holder != nil && holder != self:
		return notUnique("name")
	}
	return reply{}
}

func updateServer(r request, s *server) reply {
	change := struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	}{Name: s.Name}
	if err := json.Unmarshal(r.body, &change); err != nil {
		return refuse("json_error", err.Error())
	}
	if refusal := r.project.checkNameAndLabels(change.Name, change.Labels, s); refusal.status != 0 {
		return refusal
	}
	if s.Name = change.Name; change.Labels != nil {
		s.Labels = change.Labels
	}
	return getServer(r, s)
}

func (c *Cloud) deleteServer(r request, s *server) reply {
	switch {
	case s.Protection.Delete:
		return refuse("protected", "server is protected")
	case s.Locked:
		return refuse("locked", "another action is running on the server")
	}
	before := s.Status
	s.Status = "deleting"
	action := c.begin(r, s, "delete_server", func() error {
		r.project.discard(s)
		return nil
	}, func() { s.Status = before })
	return respond(http.StatusOK, schema.ActionGetResponse{Action: action})
}

func (p *project) discard(s *server) {
	delete(p.servers, s.ID)
	_ = s.machine.Remove() // What is left goes with the cloud's folder.
}

func (c *Cloud) serverAction(r request, s *server) reply {
	if s.Locked {
		return refuse("locked", "another action is running on the server")
	}
	var action schema.Action
	switch verb := r.PathValue("verb"); verb {
	case "poweron":
		s.Status = "starting"
		action = c.start(r, s)
	case "poweroff", "shutdown":
		before := s.Status
		s.Status = "stopping"
		action = c.begin(r, s, map[string]string{"poweroff": "stop_server", "shutdown": "shutdown_server"}[verb], func() error {
			s.machine.PowerOff()
			s.Status = "off"
			return nil
		}, func() { s.Status = before })
	case "change_protection":
		var protection schema.ServerProtection
		if json.Unmarshal(r.body, &protection) != nil || protection.Delete != protection.Rebuild {
			return invalid("delete", "must equal rebuild")
		}
		s.Protection = protection
		action = c.begin(r, s, "change_protection", func() error { return nil }, func() {})
	default:
		return refuse("not_found", "no such action")
	}
	return respond(http.StatusCreated, schema.ActionGetResponse{Action: action})
}

func (c *Cloud) start(r request, s *server) schema.Action {
	return c.begin(r, s, "start_server", func() error {
		if r.project.servers[s.ID] == nil {
			return errors.New("the server was not created")
		}
		if s.Status = "running"; c.options.SSHDelay == 0 {
			return s.machine.PowerOn()
		}
		c.later(c.options.SSHDelay, func() {
			if s.Status == "running" && r.project.servers[s.ID] != nil {
				_ = s.machine.PowerOn() // A server that cannot listen is one that never answers.
			}
		})
		return nil
	}, func() { s.Status = "off" })
}
