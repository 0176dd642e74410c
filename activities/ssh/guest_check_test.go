package ssh

import (
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func privateLink() []simhost.Link {
	return []simhost.Link{{
		IP:      netip.MustParseAddr("10.0.0.2"),
		Gateway: netip.MustParseAddr("10.0.0.1"),
		Range:   netip.MustParsePrefix("10.0.0.0/16"),
	}}
}

func TestALoginAndARebootAreNotReadyWithoutThePrivateAddress(t *testing.T) {
	tests := map[string]func(f *fixture) error{
		"login": func(f *fixture) error {
			request := protocol.ConnectRequest{Target: f.target, UID: "uid", Claim: protocol.ClaimAlways}
			request.RequiredIP = "10.0.0.2"
			_, err := f.hosts.connect(f.t.Context(), request)
			return err
		},
		"reboot": func(f *fixture) error {
			request := protocol.RebootRequest{Target: f.target, BootID: "former", RequiredIP: "10.0.0.2"}
			_, err := f.machines.rebootHost(f.t.Context(), request)
			return err
		},
	}
	for name, call := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			machine := f.useSimulatedHost(simhost.Config{})
			// This makes the script's wait pass at once.
			require.NoError(t, os.Symlink(peer.Find(t, "true"), machine.Path("bin/sleep")))

			err := call(f)
			assert.Equal(t, failure.NotReady, failure.KindOf(err))
			require.ErrorContains(t, err, "private address 10.0.0.2")

			require.NoError(t, machine.Connect(privateLink()))
			assert.NoError(t, call(f))
		})
	}
}

func TestNoScriptStartsWithoutThePrivateAddress(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, `echo once >>"$PARAM_DIR/ran"`)
		attempt.RequiredIP = "192.0.2.77"
		_, err := f.runOnce(t.Context(), attempt)
		assert.Equal(t, failure.NotReady, failure.KindOf(err))
		assert.Empty(t, f.read("ran"))

		require.NoError(t, os.MkdirAll(f.path("shop/web/attempts"), 0o700))
		attempt.RequiredIP = "127.0.0.1"
		assert.True(t, f.run(retried(attempt, protocol.StartAttempt)).Succeeded())
		assert.Equal(t, "once\n", f.read("ran"))
	})
}

func TestRealAddressesAreFoundWithAnyIPProgram(t *testing.T) {
	for name, replaceIP := range map[string]string{
		"iproute2": ":",
		"BusyBox":  `busybox ln -sf busybox "$PATH/ip"`,
		"none":     `rm "$PATH/ip"; mount -n -t tmpfs tmpfs /usr/sbin`,
	} {
		t.Run(name, func(t *testing.T) {
			inNamespaces(t, "busybox ip", func(b guestBench) {
				b.sh("ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set eth1 up")
				b.sh("ip address add 10.0.0.20/32 dev eth0; ip route add 10.0.0.3/32 dev eth0; " + replaceIP)

				for address, isMissing := range map[string]bool{"10.0.0.20": false, "10.0.0.2": true, "10.0.0.3": true} {
					missing, err := missingItems(b.t.Context(), b.machines.shell, b.target, 0, address, protocol.GuestConfig{})
					require.NoError(b.t, err)
					assert.Equal(b.t, isMissing, len(missing) > 0, address)
				}
			})
		})
	}
}

func TestAServerLacksTheRouteToAnExtendedRangeUntilItIsGivenOne(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.useSimulatedHost(simhost.Config{}).Connect(privateLink()))
	lacksRouteTo := func(network string) bool {
		request := protocol.ConnectRequest{UID: "uid", Claim: protocol.ClaimAlways, RequiredIP: "10.0.0.2"}
		request.NetworkRange = network
		return f.connect(request).LacksRoute
	}

	assert.False(t, lacksRouteTo("10.0.0.0/16"))
	assert.False(t, lacksRouteTo("192.168.0.0/16"), "it has no route that is outdated")
	assert.True(t, lacksRouteTo("10.0.0.0/8"))

	guestBench{t: t, machines: f.machines, target: f.target}.changesOnce(protocol.GuestConfig{Route: "10.0.0.0/8"})
	assert.False(t, lacksRouteTo("10.0.0.0/8"))
}

func TestCheckNetworkNamesWhatAServerLacks(t *testing.T) {
	f := newFixture(t)
	machine := f.useSimulatedHost(simhost.Config{})
	server := &protocol.ServerState{}
	server.Host.Hetzner = &desired.HetznerServer{}
	server.Host.SSH.Login = desired.Login{User: f.target.User, Port: f.target.Port}
	server.Keys.Host = f.target.Key
	server.PublicIP = f.target.Address
	server.PrivateIP = "10.0.0.2"
	server.Guest = &protocol.GuestConfig{FloatingIPs: []string{"2001:db8::1"}, Gateway: "10.0.0.1", Route: "10.0.0.0/8"}
	check := func() []string {
		missing, err := f.prober.CheckNetwork(t.Context(), server)
		require.NoError(t, err)
		return missing
	}

	configured := []string{"the default route via 10.0.0.1", "the floating IP 2001:db8::1"}
	assert.ElementsMatch(t, append(configured, "its private address 10.0.0.2"), check())

	require.NoError(t, machine.Connect(privateLink()))
	assert.ElementsMatch(t, append(configured, "the route to 10.0.0.0/8"), check())

	guestBench{t: t, machines: f.machines, target: f.target}.changesOnce(*server.Guest)
	assert.Empty(t, check())
}
