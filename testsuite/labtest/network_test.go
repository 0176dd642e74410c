package labtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

const networkSpec = `
name: shop
ssh: {key: ~/.ssh/id_ed25519}
hetzner: {location: fsn1, firewall: none, network: {range: 10.0.0.0/16, subnets: {all: 10.0.0.0/24}, nat: edge}}
floating_ips: {four: {server: edge}, six: {server: edge, type: ipv6}}
servers:
  edge: {type: cx23, image: ubuntu-24.04, tasks: [nginx]}
  db: {type: cx23, image: ubuntu-24.04, public_ip: false}
services:
  web:
    instances: {servers: [db]}
    port: 80
    protocol: http
    health: {type: none}
    load_balancer: {provider: nginx, servers: [edge], port: 8080, listen: private}
`

const installNginx = `ip -o address show | grep " $SLIPWAY_PRIVATE_IP/"
apt-get -q update && apt-get -qy install nginx`

const (
	// listAddresses prints a machine's public addresses in their order.
	listAddresses = `ip -o address show scope global | awk '$2 == "eth0" { print $4 }';`
	// listRoutes prints the routes that Slipway sets.
	listRoutes = `ip -4 route show metric 1000 | cut -d' ' -f1-3 | sort -u;`
	// listNetwork adds the rules and the resolvers.
	listNetwork = listAddresses + listRoutes + `iptables -t nat -S | grep slipway; grep 185.12.64.1 /etc/resolv.conf; :`
)

// on runs a script on a server of the cluster.
func (o *operator) on(server, script string) string {
	o.t.Helper()
	output, err := o.Run(o.t.Context(), "shop-"+server, script)
	require.NoError(o.t, err, output)
	return output
}

// awaitOutput waits until a script prints this on a server.
func (o *operator) awaitOutput(server, script, want string) {
	o.t.Helper()
	peer.Await(o.t, fmt.Sprintf("%s on %s to print:\n%s", script, server, want), func() bool {
		output, err := o.Run(o.t.Context(), "shop-"+server, script)
		return err == nil && output == want
	})
}

// disturbNetworkd runs a command, and waits until networkd has dropped an address that is not in its configuration, and
// has configured the device again.
func (o *operator) disturbNetworkd(server, device, command string) {
	o.t.Helper()
	o.on(server, "ip address add 192.0.2.9/32 dev "+device+" && "+command)
	o.awaitOutput(server, "ip -o address show to 192.0.2.9/32", "")
	o.awaitOutput(server, "networkctl --no-legend list "+device+" | awk '{ print $5 }'", "configured")
}

func TestTheGuestsNetworkSurvivesNetworkdAndAReboot(t *testing.T) {
	o := newOperator(t, "{}")
	o.write("common.yaml", "{}")
	o.write("lab.yaml", "{}")
	o.write("cluster.yaml", networkSpec)
	o.write("tasks/nginx/install.sh", installNginx)
	o.ok("apply", "--yes")
	o.edit("cluster.yaml", "10.0.0.0/16", "10.0.0.0/15")
	o.ok("apply", "--yes")

	want := map[string]string{"edge": o.on("edge", listNetwork), "db": o.on("db", listNetwork)}
	require.Regexp(t, `^\S+/32\n\S+/32\n\S+/128\n10.0.0.0/15 via 10.0.0.1\n.* -s 10.0.0.0/15 `, want["edge"])
	require.Regexp(t, `^10.0.0.0/15 via 10.0.0.1\ndefault via 10.0.0.1\nnameserver`, want["db"])

	for server, device := range map[string]string{"edge": "eth0", "db": "enp7s0"} {
		// With the watcher stopped, only the drop-ins can keep the addresses and routes.
		const listUnordered = "{ " + listAddresses + listRoutes + " } | sort"
		before := o.on(server, listUnordered)
		o.disturbNetworkd(server, device, "systemctl stop slipway-network-watch && systemctl restart systemd-networkd")
		assert.Equal(t, before, o.on(server, listUnordered))
		o.on(server, "systemctl start slipway-network-watch")

		o.disturbNetworkd(server, device, "iptables -t nat -F && : >/etc/resolv.conf && netplan apply")
		o.awaitOutput(server, listNetwork, want[server])
	}

	// The floating IPv4 address leaves the spec while networkd has it in its configuration.
	removed := strings.Fields(want["edge"])[1]
	want["edge"] = strings.Replace(want["edge"], removed+"\n", "", 1)
	o.edit("cluster.yaml", "four: {server: edge}, ", "")
	o.ok("apply", "--yes", "--allow-destroy")
	o.disturbNetworkd("edge", "eth0", "networkctl reconfigure eth0")
	assert.NotContains(t, o.on("edge", listAddresses), removed)

	o.ok("node", "reboot", "db", "edge", "--yes")
	o.awaitOutput("db", listNetwork, want["db"])
	o.awaitOutput("edge", listNetwork, want["edge"])
	o.awaitOutput("edge", "systemctl is-active nginx", "active")
	assert.NotEqual(t, "NRestarts=0", o.on("edge", "systemctl show -p NRestarts nginx"), "its address came late")

	// networkd has not read the drop-ins that the boot wrote, so here the watcher does the work.
	o.disturbNetworkd("edge", "eth0", "networkctl reconfigure eth0")
	o.awaitOutput("edge", listNetwork, want["edge"])
	o.ok("sync", "--exit-code")

	o.on("db", "apt-get -q update && apt-get -qy install systemd-resolved && systemctl restart slipway-network-watch")
	o.awaitOutput("db", "resolvectl dns | grep -c 'Global: 185.12.64.1'", "1")
}
