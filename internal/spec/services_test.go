package spec

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

const serviceHosts = `
hetzner: {location: fsn1, network: 10.0.0.0/16}
pools: {web: {count: 2, type: cx23, image: debian-12, labels: {tier: front}}}
servers: {nas: {address: 192.0.2.10}}
dns: {Example.COM.: {provider: hetzner}}
`

func loadService(t *testing.T, settings string) desired.Service {
	t.Helper()
	return mustLoad(t, serviceHosts+"services: {my_app: {"+settings+"}}", nil).Services[0]
}

func TestServiceDefaults(t *testing.T) {
	s := loadService(t, "instances: {labels: {tier: front}}, port: 8080, load_balancer: {provider: hetzner}, dns: {}")
	assert.Equal(
		t,
		[]desired.Instance{{Server: "web-1", Port: 8080, Private: true}, {Server: "web-2", Port: 8080, Private: true}},
		s.Instances,
	)
	assert.Equal(t, &desired.Balancer{
		Provider:        "hetzner",
		Name:            "shop-my-app",
		Port:            8080,
		Protocol:        "tcp",
		BackendProtocol: "tcp",
		Algorithm:       "round_robin",
		Hetzner:         desired.HetznerBalancer{Type: "lb11", Location: "fsn1", BackendPort: 8080, Private: true},
	}, s.Balancer)
	assert.Equal(
		t,
		&desired.DNSRecord{
			Zone:  desired.DNSZone{Name: "example.com", Provider: "hetzner"},
			Name:  "my_app",
			TTL:   60,
			Mode:  "load_balancer",
			Types: []string{"A", "AAAA"},
		},
		s.Record,
	)
	assert.Equal(t, desired.HealthTCP, s.Health.Type)
	assert.EqualValues(t, 15*time.Minute, s.HeartbeatTimeout)
}

func TestListenerProtocols(t *testing.T) {
	for settings, want := range map[string]string{
		"protocol: http, load_balancer: {@}":                                               "http http",
		"protocol: http, load_balancer: {@, protocol: tcp}":                                "tcp tcp",
		"load_balancer: {@, protocol: HTTPS}":                                              "https https",
		"protocol: https, load_balancer: {@, protocol: terminated-https, certificate: /c}": "terminated_https http",
	} {
		b := loadService(
			t,
			"instances: {pool: web}, port: 1, "+strings.Replace(settings, "@", "provider: nginx, servers: [nas]", 1),
		).Balancer
		assert.Equal(t, want, string(b.Protocol+" "+b.BackendProtocol), settings)
	}
}

func TestRecordNames(t *testing.T) {
	for typed, want := range map[string]string{
		"www":              "www",
		"WWW.Example.com":  "www",
		"a.b.example.com.": "a.b",
		"www.":             "www",
		"@":                "@",
		"example.com":      "@",
		"Example.com.":     "@",
		"*.apps":           "*.apps",
		"notexample.com":   "notexample.com",
	} {
		assert.Equal(
			t,
			want,
			loadService(t, `instances: {pool: web}, port: 1, dns: {name: "`+typed+`"}`).Record.Name,
			typed,
		)
	}
}

func TestServicesAreLimitedByThePublishersState(t *testing.T) {
	const format = `
servers: {e1: {address: a}, e2: {address: b}, e3: {address: c}, e4: {address: d}}
pools: {%s: {count: %d, type: cx23, image: debian-12}}
services: {a: {instances: {pool: %[1]s}, port: 1, %[3]s}}`
	const fourNginxServers = "load_balancer: {provider: nginx, servers: [e1, e2, e3, e4]}"

	mustLoad(t, fmt.Sprintf(format, "web", 2000, ""), nil)
	assertProblems(t, "%s", nil, []problemCase{
		{fmt.Sprintf(format, "web", 2001, ""), "2,000 instances"},
		{fmt.Sprintf(format, strings.Repeat("w", 50), 2000, fourNginxServers), "1.25 MiB"},
	})
}

func TestHeartbeatTimeoutFollowsTheSyncPeriod(t *testing.T) {
	cluster := mustLoad(t, serviceHosts+"sync: {every: 20s}\nservices: {a: {instances: {pool: web}, port: 1}}", nil)
	assert.EqualValues(t, time.Minute, cluster.Services[0].HeartbeatTimeout)
	assert.Zero(t, loadService(t, "instances: {pool: web}, port: 1, heartbeat_timeout: 0").HeartbeatTimeout)
}

func TestInvalidServicesAreRefused(t *testing.T) {
	const web = "instances: {pool: web}, port: 80, "
	const nginx = "load_balancer: {provider: nginx, servers: [nas], "
	assertProblems(t, serviceHosts+"services: {%s}", nil, []problemCase{
		{"a: {port: 80}", "selects no servers"},
		{"a: {instances: {pool: wbe}, port: 80}", `unknown pool "wbe"`},
		{"a: {instances: {labels: {x: y}}, port: 80}", "no server matches"},
		{"a: {instances: {pool: web}}", "has no port"},
		{"a: {" + web + "publish_address: 0.0.0.0}", "cannot be used in an A or AAAA record"},
		{"a: {" + web + "dns: {zone: example.org}}", "unknown zone"},
		{"a: {" + web + "dns: {name: a.example.org.}}", "is not in zone example.com"},
		{"a: {" + web + "dns: {ttl: 30}}", "no ttl below 60"},
		{"a: {" + web + "health: {path: '/a b'}}", "is not a valid request path"},
		{"a: {" + web + "renamed_from: b}, b: {" + web + "}", "which is still in the spec"},
		{"a: {" + web + "renamed_from: c}, b: {" + web + "renamed_from: c}", "are both renamed from c"},
		{"a: {" + web + "protocol: udp, load_balancer: {provider: hetzner}}", "do not carry udp; use provider nginx"},
		{
			"a: {instances: {servers: [web-1, {name: web-2, port: 81}]}, port: 80, load_balancer: {provider: hetzner}}",
			"one port for all its targets",
		},
		{
			"a: {instances: {servers: [nas]}, port: 80, load_balancer: {provider: hetzner}}",
			"no foreign address; use provider nginx",
		},
		{"a: {" + web + "load_balancer: {provider: hetzner, protocol: terminated_https}}", "needs a certificate"},
		{"a: {" + web + "load_balancer: {provider: nginx}}", "needs servers to run on"},
		{"a: {" + web + nginx + `protocol: terminated_https, certificate: '/c"; include /x'}}`, "is not a path for nginx"},
		{"a: {" + web + nginx + "protocol: udp, backend_protocol: tcp}}", "cannot have tcp backends"},
		{"a: {" + web + nginx + "name: X y}}, b: {" + web + nginx + "name: x_y, port: 81}}", "would both be named x-y"},
		{"a: {" + web + nginx + "}}, b: {" + web + nginx + "}}", "would both listen on port 80 of nas"},
		{"a: {" + web + "dns: {name: B}}, b: {" + web + "dns: {}}", "would both be b.example.com"},
	})
}
