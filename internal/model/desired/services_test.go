package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNginxPathsFollowTheProtocols(t *testing.T) {
	for _, test := range []struct {
		listener, backend Protocol
		want              string
	}{
		{TCP, HTTP, "/stream/slipway-web.conf"},
		{HTTPS, HTTPS, "/stream/slipway-web.conf"},
		{TerminatedHTTPS, TCP, "/stream/slipway-web.conf"},
		{TerminatedHTTPS, HTTP, "/http/slipway-web.conf"},
		{HTTP, HTTPS, "/http/slipway-web.conf"},
	} {
		balancer := Balancer{
			Name:            "web",
			Port:            443,
			Protocol:        test.listener,
			BackendProtocol: test.backend,
			Nginx:           Nginx{HTTPDir: "/http", StreamDir: "/stream"},
		}
		assert.Equal(t, []string{test.want}, balancer.NginxPaths(), test)
	}
}

func TestSharedPort(t *testing.T) {
	listening := func(protocol Protocol, address string, port int) Balancer {
		return Balancer{Protocol: protocol, Port: port, Nginx: Nginx{Listen: address}}
	}
	public := listening(TCP, "public", 80)
	for name, test := range map[string]struct {
		other Balancer
		want  bool
	}{
		"the same address": {listening(HTTP, "public", 80), true},
		"all addresses":    {listening(TCP, "", 80), true},
		"a redirect":       {Balancer{Protocol: HTTPS, Port: 443, RedirectHTTP: new(true)}, true},
		"another address":  {listening(TCP, "private", 80), false},
		"another port":     {listening(TCP, "public", 81), false},
		"UDP":              {listening(UDP, "public", 80), false},
	} {
		assert.Equal(t, test.want, public.SharedPort(test.other) == 80, name)
		assert.Equal(t, test.want, test.other.SharedPort(public) == 80, name)
	}
}

func TestNeedHetznerToken(t *testing.T) {
	ownToken := HetznerBalancer{Token: "env:TOKEN"}
	for name, test := range map[string]struct {
		service Service
		want    bool
	}{
		"nothing published":   {Service{}, false},
		"nginx":               {Service{Balancer: &Balancer{Provider: ProviderNginx}}, false},
		"a balancer":          {Service{Balancer: &Balancer{Provider: ProviderHetzner}}, true},
		"balancer, own token": {Service{Balancer: &Balancer{Provider: ProviderHetzner, Hetzner: ownToken}}, false},
		"a zone":              {Service{Record: &DNSRecord{Zone: DNSZone{Provider: ProviderHetzner}}}, true},
		"zone, own token":     {Service{Record: &DNSRecord{Zone: DNSZone{Provider: ProviderHetzner, Secret: "s"}}}, false},
	} {
		assert.Equal(t, test.want, Services{test.service}.NeedHetznerToken(), name)
	}
}
