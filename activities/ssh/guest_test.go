package ssh

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/simhost"
)

// guestBench calls configureGuest on one target.
type guestBench struct {
	t        *testing.T
	machines machines
	target   sshtarget.Target
}

func (b guestBench) configure(guest protocol.GuestConfig) (bool, error) {
	return b.machines.configureGuest(b.t.Context(), protocol.ConfigureGuestRequest{Target: b.target, GuestConfig: guest})
}

// changesOnce expects a change from the first call, and none from the second.
func (b guestBench) changesOnce(guest protocol.GuestConfig) {
	b.t.Helper()
	for _, want := range []bool{true, false} {
		changed, err := b.configure(guest)
		require.NoError(b.t, err)
		require.Equal(b.t, want, changed)
	}
}

func (b guestBench) fails(guest protocol.GuestConfig, kind failure.Kind, message string) {
	b.t.Helper()
	_, err := b.configure(guest)
	require.ErrorContains(b.t, err, message)
	assert.Equal(b.t, kind, failure.KindOf(err))
}

// simulatedGuest is a simulated host with a volume, and a configuration that uses every feature.
type simulatedGuest struct {
	guestBench
	machine *simhost.Machine
	volume  simhost.Volume
	config  protocol.GuestConfig
}

const (
	guestDevice     = "/dev/disk/by-id/a"
	guestMountPoint = "/var/lib/it's a $dir"
)

func newSimulatedGuest(t *testing.T) simulatedGuest {
	f := newFixture(t)
	machine := f.useSimulatedHost(simhost.Config{})
	volume := simhost.Volume(t.TempDir())
	require.NoError(t, volume.Create(10, "ext4"))
	require.NoError(t, machine.Attach(guestDevice, volume))

	return simulatedGuest{
		guestBench: guestBench{t: t, machines: f.machines, target: f.target},
		machine:    machine,
		volume:     volume,
		config: protocol.GuestConfig{
			Mounts:      []protocol.Mount{{Device: guestDevice, Path: guestMountPoint, Format: "ext4"}},
			FloatingIPs: []string{"127.250.0.0", "2001:db8::1"},
			NATFor:      "10.0.0.0/16",
			Gateway:     "10.0.0.1",
		},
	}
}

// kernelState returns the machine's mounts, addresses, routes, rules and forwarding.
func (g simulatedGuest) kernelState() string {
	state := ""
	for _, file := range []string{
		simhost.MountsPath, simhost.AddressesPath, simhost.RoutesPath, simhost.RulesPath, simhost.ForwardingPath,
	} {
		state += contentOf(g.t, g.machine.Path(file))
	}
	return state
}

func TestAGuestConfigurationIsAppliedGrownAndUndone(t *testing.T) {
	g := newSimulatedGuest(t)
	unconfigured := g.kernelState()

	g.changesOnce(g.config)
	for _, want := range []string{
		guestDevice + " " + guestMountPoint + "\n",
		"2001:db8::1/128 dev eth0",
		"via 10.0.0.1",
		"-s 10.0.0.0/16 -o eth0 -j MASQUERADE",
		"\n1\n",
	} {
		assert.Contains(t, g.kernelState(), want)
	}

	require.NoError(t, g.volume.Resize(20))
	g.changesOnce(g.config)
	assert.Equal(t, "20", contentOf(t, g.machine.Path(guestDevice+"/fs-size")))

	g.changesOnce(protocol.GuestConfig{})
	assert.Equal(t, unconfigured, g.kernelState())
	assert.Empty(t, contentOf(t, g.machine.Path("etc/fstab")))
	assert.NoDirExists(t, g.machine.Path("etc/slipway"))
}

func TestAGuestConfigurationSurvivesAReboot(t *testing.T) {
	g := newSimulatedGuest(t)
	g.changesOnce(g.config)
	configured := g.kernelState()
	require.NoError(t, os.WriteFile(g.machine.Path(guestMountPoint+"/row"), []byte("kept"), 0o600))

	g.machine.PowerOff()
	require.NoError(t, g.machine.PowerOn())
	assert.Equal(t, configured, g.kernelState())
	assert.Equal(t, "kept", contentOf(t, g.machine.Path(guestMountPoint+"/row")))
}

func TestAnInvalidGuestConfigurationIsRefused(t *testing.T) {
	mounts := func(device, format string, paths ...string) protocol.GuestConfig {
		var guest protocol.GuestConfig
		for _, mountPoint := range paths {
			guest.Mounts = append(guest.Mounts, protocol.Mount{Device: device, Path: mountPoint, Format: format})
		}
		return guest
	}
	for message, guest := range map[string]protocol.GuestConfig{
		`at "data"`:         mounts("/dev/a", "ext4", "data"),
		`at "/a/.."`:        mounts("/dev/a", "ext4", "/a/.."),
		`at "/a\nb"`:        mounts("/dev/a", "ext4", "/a\nb"),
		"two volumes":       mounts("/dev/a", "ext4", "/a", "/a/"),
		"no usable device":  mounts("", "ext4", "/a"),
		"use ext4 or xfs":   mounts("/dev/a", "", "/a"),
		"a single address":  {FloatingIPs: []string{"2001:db8::/64"}},
		"not an IPv4 range": {NATFor: "10.0.0.0"},
		"network's range":   {Route: "10.0.0.0/8 dev x"},
		"the gateway":       {Gateway: "10.0.0.1 dev x"},
	} {
		_, err := guestCalls(guest)
		assert.ErrorContains(t, err, message)
	}
}

// The file is installed on servers, so the first apply after any edit, even to a comment, rewrites it on each of them.
// Change this digest only for a fix that is worth that, and give the step in CHANGELOG.md.
func TestTheBootScriptStaysTheSame(t *testing.T) {
	assert.EqualValues(t, "1c939fea08908803a15f49e40f13acbd39dbda5e", digest.Of([]byte(sourceOf("boot_network.sh"))))
}
