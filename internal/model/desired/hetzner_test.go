package desired

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFirewallRulesDescribeEveryField(t *testing.T) {
	office := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	for want, rule := range map[string]HetznerFirewallRule{
		"tcp 22 from anywhere":          {Protocol: "tcp", FromPort: 22, ToPort: 22, Peers: Anywhere()},
		"udp 1-53 to 192.0.2.0/24":      {Outbound: true, Protocol: "udp", FromPort: 1, ToPort: 53, Peers: office},
		`icmp from 192.0.2.0/24 "ping"`: {Protocol: "icmp", Peers: office, Description: "ping"},
	} {
		assert.Equal(t, want, rule.String())
	}
}

func TestProtectedNames(t *testing.T) {
	volumes := []HetznerVolume{{Name: "data", Protect: true}, {Name: "scratch"}}
	cluster := &Cluster{
		Name: "shop",
		Hetzner: HetznerResources{FloatingIPs: []HetznerFloatingIP{
			{Name: "front", RenamedFrom: "old", Protect: true},
			{Name: "spare", RenamedFrom: "older"},
		}},
		Servers: []Server{
			{Host: Host{Name: "nas"}},
			{Host: Host{Name: "db", Hetzner: &HetznerServer{Volumes: volumes}}},
		},
		Services: Services{{Name: "api"}, {Name: "web", Protect: true}},
	}
	assert.Equal(t, []string{"shop-front", "shop-old", "shop-db-data", "service:web"}, cluster.ProtectedNames())
}
