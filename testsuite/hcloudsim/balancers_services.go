package hcloudsim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// service is a port of a load balancer.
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

// serviceFields holds the fields that a request sets. The other fields of the service keep their values.
type serviceFields = json.RawMessage

// with returns a copy of the service with the fields applied.
func (s service) with(fields serviceFields) (service, error) {
	changed := service{
		HTTP: &schema.LoadBalancerServiceHTTP{
			CookieName:     "HCLBSTICKY",
			CookieLifetime: 300,
			TimeoutIdle:    50,
			Certificates:   []int64{},
		},
		Check: healthCheck{
			HTTP: &schema.LoadBalancerServiceHealthCheckHTTP{Path: "/", StatusCodes: []string{"2??", "3??"}},
		},
	}
	_ = json.Unmarshal(respond(0, s).body, &changed) // This JSON has just been encoded, so it is valid.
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

func (s service) redirects() bool { return s.HTTP != nil && s.HTTP.RedirectHTTP }

func (s service) certificates() []int64 {
	if s.HTTP == nil {
		return nil
	}
	return s.HTTP.Certificates
}

func (p *project) checkService(b *balancer, s service) response {
	isUnknown := func(id int64) bool { return p.certificates[id] == nil }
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
	case check.HTTP != nil && !validHTTPCheck(check.HTTP):
		return invalid("health_check.http", "not a valid path or domain")
	case s.Protocol == "http" && (len(s.certificates()) > 0 || s.HTTP.RedirectHTTP):
		return invalid("http", "certificates and redirect_http are only for https")
	case len(s.certificates()) > b.Type.MaxAssignedCertificates || slices.ContainsFunc(s.certificates(), isUnknown):
		return invalid("http.certificates", "too many, or one was not found")
	case s.Protocol == "https" && len(s.certificates()) == 0:
		return invalid("http.certificates", "at least one certificate is required for protocol https")
	case s.HTTP != nil && !validHTTPSettings(s.HTTP):
		return invalid("http", "cookie_name takes 1 to 100 bytes, cookie_lifetime 30 to 86400, and timeout_idle 30 to 300")
	case s.redirects() && s.ListenPort != httpsPort:
		return invalid("http.redirect_http", "only a service on port 443 can redirect")
	case s.redirects() && serviceOn(b.Services, httpPort) >= 0:
		return refuse("source_port_already_used", "port 80 is busy, so redirect_http cannot be enabled")
	case s.ListenPort == httpPort && slices.ContainsFunc(b.Services, service.redirects):
		return refuse("source_port_already_used", "port 80 is busy, redirect_http is enabled on another service")
	}
	return response{}
}

func validHTTPSettings(settings *schema.LoadBalancerServiceHTTP) bool {
	validCookie := between(len(settings.CookieName), 1, 100) && between(settings.CookieLifetime, 30, 86400)
	return validCookie && between(settings.TimeoutIdle, 30, 300)
}

func between(n, low, high int) bool { return low <= n && n <= high }

func validHTTPCheck(check *schema.LoadBalancerServiceHealthCheckHTTP) bool {
	validPath := between(len(check.Path), 1, 256) && !strings.Contains(check.Path, " ")
	return validPath && !strings.ContainsAny(check.Domain, ` %\`)
}

func serviceOn(services []service, port int) int {
	return slices.IndexFunc(services, func(s service) bool { return s.ListenPort == port })
}

func (c *Cloud) addService(p *project, b *balancer, fields serviceFields) response {
	s, err := service{Check: healthCheck{Interval: 15, Timeout: 10, Retries: 3}}.with(fields)
	if err != nil {
		return invalid("service", err.Error())
	}
	if s.Protocol != "tcp" {
		defaultPorts := map[string]int{"http": httpPort, "https": httpsPort}
		s.ListenPort = cmp.Or(s.ListenPort, defaultPorts[s.Protocol])
		s.DestinationPort = cmp.Or(s.DestinationPort, httpPort)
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
	return response{}
}

func updateService(p *project, b *balancer, fields serviceFields) response {
	var named service
	if err := json.Unmarshal(fields, &named); err != nil {
		return invalid("service", err.Error())
	}
	i := serviceOn(b.Services, named.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	b.Services[i], _ = b.Services[i].with(fields) // The same fields were decoded without an error above.
	return p.checkService(b, b.Services[i])
}

func deleteService(_ *project, b *balancer, named service) response {
	i := serviceOn(b.Services, named.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	b.Services = slices.Delete(b.Services, i, i+1)
	return response{}
}
