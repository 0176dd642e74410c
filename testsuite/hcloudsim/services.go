package hcloudsim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// service is a port of a load balancer. The PROXY protocol, sticky sessions and redirects are only recorded.
type service struct {
	Protocol        string                          `json:"protocol"`
	ListenPort      int                             `json:"listen_port"`
	DestinationPort int                             `json:"destination_port"`
	ProxyProtocol   bool                            `json:"proxyprotocol"`
	HTTP            *schema.LoadBalancerServiceHTTP `json:"http,omitempty"`
	Check           healthCheck                     `json:"health_check"`
}

type healthCheck struct {
	Protocol string                                     `json:"protocol"`
	Port     int                                        `json:"port"`
	Interval int                                        `json:"interval"`
	Timeout  int                                        `json:"timeout"`
	Retries  int                                        `json:"retries"`
	HTTP     *schema.LoadBalancerServiceHealthCheckHTTP `json:"http,omitempty"`
}

// serviceFields are those that a request names. The others keep their values.
type serviceFields = json.RawMessage

// with returns a changed copy.
func (s service) with(fields serviceFields) (service, error) {
	changed := service{
		HTTP:  &schema.LoadBalancerServiceHTTP{CookieName: "HCLBSTICKY", CookieLifetime: 300, TimeoutIdle: 50, Certificates: []int64{}},
		Check: healthCheck{HTTP: &schema.LoadBalancerServiceHealthCheckHTTP{Path: "/", StatusCodes: []string{"2??", "3??"}}},
	}
	_ = json.Unmarshal(respond(0, s).body, &changed) // It has just been written.
	err := json.Unmarshal(fields, &changed)
	if changed.Protocol == "tcp" {
		changed.HTTP = nil
	}
	changed.Check.Protocol = cmp.Or(changed.Check.Protocol, strings.TrimSuffix(changed.Protocol, "s"))
	if changed.Check.Protocol == "tcp" {
		changed.Check.HTTP = nil
	}
	return changed, err
}

func (s service) certificates() []int64 {
	if s.HTTP == nil {
		return nil
	}
	return s.HTTP.Certificates
}

func (p *project) checkService(b *balancer, s service) reply {
	between := func(n, low, high int) bool { return low <= n && n <= high }
	check := s.Check
	switch {
	case !slices.Contains([]string{"tcp", "http", "https"}, s.Protocol) || s.Protocol != "tcp" && s.HTTP == nil:
		return invalid("protocol", "must be tcp, http or https")
	case !validPort(s.ListenPort) || !validPort(s.DestinationPort):
		return invalid("listen_port", "listen_port and destination_port must be ports")
	case check.Protocol != "tcp" && (check.Protocol != "http" || check.HTTP == nil) || !validPort(check.Port):
		return invalid("health_check", "needs a port, and the protocol tcp or http")
	case !between(check.Interval, 3, 60) || !between(check.Timeout, 1, 60) || !between(check.Retries, 1, 5):
		return invalid("health_check", "interval must be 3 to 60, timeout 1 to 60, and retries 1 to 5")
	case check.HTTP != nil && (!between(len(check.HTTP.Path), 1, 256) || strings.Contains(check.HTTP.Path, " ") || strings.ContainsAny(check.HTTP.Domain, ` %\`)):
		return invalid("health_check.http", "not a valid path or domain")
	case s.Protocol == "http" && (len(s.certificates()) > 0 || s.HTTP.RedirectHTTP):
		return invalid("http", "certificates and redirect_http are only for https")
	case len(s.certificates()) > b.Type.MaxAssignedCertificates || slices.ContainsFunc(s.certificates(), func(id int64) bool { return p.certificates[id] == nil }):
		return invalid("http.certificates", "too many, or one was not found")
	}
	return reply{}
}

func serviceOn(services []service, port int) int {
	return slices.IndexFunc(services, func(s service) bool { return s.ListenPort == port })
}

func (c *Cloud) addService(p *project, b *balancer, fields serviceFields) reply {
	s, err := service{Check: healthCheck{Interval: 15, Timeout: 10, Retries: 3}}.with(fields)
	if err != nil {
		return invalid("service", err.Error())
	}
	if s.Protocol != "tcp" {
		s.ListenPort, s.DestinationPort = cmp.Or(s.ListenPort, map[string]int{"http": 80, "https": 443}[s.Protocol]), cmp.Or(s.DestinationPort, 80)
	}
	s.Check.Port = cmp.Or(s.Check.Port, s.DestinationPort)
	refusal := p.checkService(b, s)
	switch {
	case refusal.refused():
		return refusal
	case serviceOn(b.Services, s.ListenPort) >= 0:
		return refuse("source_port_already_used", "the source port is already in use")
	case len(b.Services) >= b.Type.MaxServices:
		return refuse(c.options.FullBalancerCode, "the load balancer has as many services as its type allows")
	}
	b.Services = append(b.Services, s)
	return reply{}
}

func updateService(p *project, b *balancer, fields serviceFields) reply {
	var named service
	if err := json.Unmarshal(fields, &named); err != nil {
		return invalid("service", err.Error())
	}
	i := serviceOn(b.Services, named.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	b.Services[i], _ = b.Services[i].with(fields) // The fields have been read above.
	return p.checkService(b, b.Services[i])
}

func deleteService(_ *project, b *balancer, named service) reply {
	i := serviceOn(b.Services, named.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	b.Services = slices.Delete(b.Services, i, i+1)
	return reply{}
}
