package nginxconf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	owner := ownership.Owner{Cluster: "shop", UID: "u-1", Epoch: 2}
	some := []publish.Backend{{Target: "127.0.0.1:1", Server: "a-1", Disabled: true}, {Target: "[2001:db8::1]:81", Server: "b"}}
	for _, protocol := range []desired.Protocol{desired.TCP, desired.UDP, desired.HTTP, desired.HTTPS, desired.TerminatedHTTPS} {
		for _, listen := range []string{"", "::", "192.0.2.1", "2001:db8::2"} {
			for _, backends := range [][]publish.Backend{nil, some} {
				balancer := desired.Balancer{Name: "web", Port: 443, Protocol: protocol, BackendProtocol: desired.HTTP, Algorithm: "least_connections", Certificate: "/server 192.0.2.9:1;"}
				file := File{Owner: owner, Balancer: balancer, Listen: listen, Backends: backends}
				labels, found := Read(file.String())
				assert.Equal(t, owner.Labels(nil, nil, nil), labels)
				assert.Equal(t, publish.BalancerConfig{
					Settings: publish.BalancerSettings{Algorithm: "least_connections", Epoch: 2}, Listeners: []publish.Listener{file.Listener()}, Backends: backends,
				}, found)
			}
		}
	}
}
