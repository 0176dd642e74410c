package nginxconf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func newFile(protocol desired.Protocol, listen string, backends []publish.Backend) File {
	return File{
		Owner: ownership.Owner{Cluster: "shop", UID: "u-1", Epoch: 2},
		Balancer: desired.Balancer{
			Name:            "web",
			Port:            443,
			Protocol:        protocol,
			BackendProtocol: desired.HTTP,
			Algorithm:       desired.LeastConnections,
			// A path that looks like a backend must not be read as one.
			Certificate: "/server 192.0.2.9:1;",
		},
		Stream:   protocol != desired.HTTP && protocol != desired.TerminatedHTTPS,
		Listen:   listen,
		Backends: backends,
	}
}

func TestARenderedFileReadsBackTheSame(t *testing.T) {
	protocols := []desired.Protocol{desired.TCP, desired.UDP, desired.HTTP, desired.HTTPS, desired.TerminatedHTTPS}
	someBackends := []publish.Backend{
		{Target: "127.0.0.1:1", Server: "a-1", Disabled: true},
		{Target: "[2001:db8::1]:81", Server: "b"},
	}

	for _, protocol := range protocols {
		for _, listen := range []string{"", "::", "192.0.2.1", "2001:db8::2"} {
			for _, backends := range [][]publish.Backend{nil, someBackends} {
				file := newFile(protocol, listen, backends)
				labels, config := Read(file.String())

				assert.Equal(t, file.Owner.Labels(nil, nil, nil), labels)
				assert.Equal(t, publish.BalancerConfig{
					Settings:  publish.BalancerSettings{Algorithm: desired.LeastConnections, Epoch: 2},
					Listeners: file.Listeners(),
					Backends:  backends,
				}, config)
			}
		}
	}
}

func TestTheRenderingIsStable(t *testing.T) {
	const want = `# slipway/uid=u-1 slipway/cluster=shop slipway/epoch=2
# Slipway undoes any edit to this file.

upstream slipway-web {
	zone slipway-web 2m;
	least_conn;
	server 10.0.0.2:53; # a
}

server { # udp
	listen [::]:443 ipv6only=off udp reuseport;
	proxy_timeout 30s;
	proxy_pass slipway-web;
}
`
	file := newFile(desired.UDP, "::", []publish.Backend{{Target: "10.0.0.2:53", Server: "a"}})
	assert.Equal(t, want, file.String())
}
