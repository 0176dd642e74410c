package hcloudsim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/testsuite/simhost"
)

// idOrName is a JSON number or string.
type idOrName string

func (i *idOrName) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(i)) != nil {
		*i = idOrName(data)
	}
	return nil
}

func (i idOrName) names(id int64, name string) bool {
	return string(i) == name || string(i) == strconv.FormatInt(id, 10)
}

type order struct {
	Name     string            `json:"name"`
	Type     idOrName          `json:"server_type"`
	Image    idOrName          `json:"image"`
	Location idOrName          `json:"location"`
	SSHKeys  []idOrName        `json:"ssh_keys"`
	UserData string            `json:"user_data"`
	Labels   map[string]string `json:"labels"`
	Start    bool              `json:"start_after_create"`
}

func (c *Cloud) createServer(r request) reply {
	o := order{Start: true}
	if err := json.Unmarshal(r.body, &o); err != nil {
		return refuse("json_error", err.Error())
	}
	// Which check comes first is not documented. The quota does here, as the harder case for a repeated order.
	if quota := c.options.ServerQuota; quota > 0 && len(r.project.servers) >= quota {
		return refuseWith("resource_limit_exceeded", "server limit reached", &errorDetails{Limits: []errorField{{Name: "project_limit"}}})
	}
	s, refusal := c.newServer(r.project, o)
	if s == nil {
		return refusal
	}
	r.project.servers[s.ID] = s
	response := schema.ServerCreateResponse{NextActions: []schema.Action{}}
	response.Action = c.begin(r, s, "create_server", func() error {
		s.Status = "off"
		return nil
	}, func() { r.project.discard(s) })
	if o.Start {
		response.NextActions = append(response.NextActions, c.start(r, s))
	}
	if response.Server = s.Server; len(o.SSHKeys) == 0 {
		response.RootPassword = new(rand.Text())
	}
	return respond(http.StatusCreated, response)
}

func (c *Cloud) newServer(p *project, o order) (*server, reply) {
	if refusal := p.checkNameAndLabels(o.Name, o.Labels, nil); refusal.status != 0 {
		return nil, refusal
	}
	serverType, typeFound := find(serverTypes(), func(t schema.ServerType) bool { return o.Type.names(t.ID, t.Name) })
	image, imageFound := find(images(), func(i schema.Image) bool {
		return o.Image.names(i.ID, *i.Name) && i.Architecture == serverType.Architecture
	})
	location, locationFound := find(locations(), func(l schema.Location) bool { return cmp.Or(o.Location, "nbg1").names(l.ID, l.Name) })
	rootKeys := p.publicKeys(o.SSHKeys)
	switch {
	case !typeFound:
		return nil, invalid("server_type", fmt.Sprintf("server type %s not found", o.Type))
	case !imageFound:
		return nil, invalid("image", fmt.Sprintf("image %s not found", o.Image))
	case !locationFound:
		return nil, invalid("location", fmt.Sprintf("location %s not found", o.Location))
	case len(rootKeys) != len(o.SSHKeys):
		return nil, invalid("ssh_keys", "SSH key not found")
	case len(o.UserData) > 32<<10:
		return nil, invalid("user_data", "longer than 32 KiB")
	}
	id, ip := c.nextID(), c.freeIP().String()
	machine, err := simhost.New(simhost.Config{
		Root: filepath.Join(c.options.Dir, fmt.Sprintf("%s.%d", o.Name, id)), IP: ip, RootKeys: rootKeys, UserData: o.UserData,
		CloudInit: c.options.CloudInit, CloudInitFails: c.options.CloudInitFails,
	})
	if err != nil {
		return nil, refuse("service_error", err.Error())
	}
	return &server{machine: machine, Server: schema.Server{
		ID: id, Name: o.Name, Status: "initializing", Created: time.Now().UTC(), Labels: orEmpty(o.Labels),
		ServerType: serverType, Image: &image, Location: location, PrimaryDiskSize: serverType.Disk,
		PrivateNet: []schema.ServerPrivateNet{}, Volumes: []int64{}, LoadBalancers: []int64{},
		PublicNet: schema.ServerPublicNet{
			IPv4:        schema.ServerPublicNetIPv4{ID: c.nextID(), IP: ip, DNSPtr: "static." + ip + ".invalid"},
			IPv6:        schema.ServerPublicNetIPv6{ID: c.nextID(), IP: fmt.Sprintf("2001:db8:%x:%x::/64", id>>16, id&0xffff), DNSPtr: []schema.ServerPublicNetIPv6DNSPtr{}},
			FloatingIPs: []int64{}, Firewalls: []schema.ServerFirewall{},
		},
	}}, reply{}
}

func find[T any](items []T, wanted func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i], true
	}
	return item, false
}
