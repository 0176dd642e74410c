package ssh

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/simhost"
)

// guestBench calls the guest activities on one target.
type guestBench struct {
	*activities
	t      *testing.T
	target protocol.Target
}

func (b guestBench) configure(guest protocol.GuestConfig) (bool, error) {
	return b.configureGuest(b.t.Context(), protocol.ConfigureGuestRequest{Target: b.target, GuestConfig: guest})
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

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func pretendGuest(t *testing.T, image string) (guestBench, *simhost.Machine) {
	t.Helper()
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	key, err := seal.NewKey()
	require.NoError(t, err)
	sealed, err := key.Recipient().Seal([]byte(private))
	require.NoError(t, err)
	hop := protocol.Hop{
		Address: fmt.Sprintf("127.250.%d.%d", rand.IntN(256), 1+rand.IntN(250)), Port: 2222, User: "deploy",
		Key: protocol.LoginKey{Private: sealed},
	}
	userData, err := cloudinit.UserData(cloudinit.Settings{User: hop.User, Port: hop.Port, LoginKey: public})
	require.NoError(t, err)
	machine, err := simhost.New(simhost.Config{Root: filepath.Join(t.TempDir(), "machine"), IP: hop.Address, UserData: userData, Image: image})
	require.NoError(t, err)
	t.Cleanup(machine.PowerOff)
	require.NoError(t, machine.PowerOn())
	a := &activities{shell: shell{pool: sshconn.NewPool(sshconn.Keyring{Key: key})}}
	return guestBench{activities: a, t: t, target: protocol.Target{Hop: hop, Dir: "/var/lib/slipway/shop/web"}}, machine
}

func TestGuestSurvivesAReboot(t *testing.T) {
	b, machine := pretendGuest(t, "")
	disk := simhost.Volume(t.TempDir())
	require.NoError(t, disk.Create(10, "ext4"))
	require.NoError(t, machine.Attach("/dev/disk/by-id/a", disk))
	guest := protocol.GuestConfig{
		Mounts:      []protocol.Mount{{Device: "/dev/disk/by-id/a", Path: "/var/lib/it's a $dir", Format: "ext4"}},
		FloatingIPs: []string{"127.250.0.0", "2001:db8::1"}, NATFor: "10.0.0.0/16", Gateway: "10.0.0.1",
	}
	state := func() (all string) {
		for _, path := range []string{simhost.MountsPath, simhost.AddressesPath, simhost.RoutesPath, simhost.RulesPath, simhost.ForwardingPath} {
			all += contentOf(t, machine.Path(path))
		}
		return all
	}
	bare := state()
	b.changesOnce(guest)
	configured := state()
	for _, want := range []string{"/dev/disk/by-id/a /var/lib/it's a $dir\n", "2001:db8::1/128 dev eth0", "via 10.0.0.1", "-s 10.0.0.0/16 -o eth0 -j MASQUERADE", "\n1\n"} {
		assert.Contains(t, configured, want)
	}
	require.NoError(t, os.WriteFile(machine.Path("/var/lib/it's a $dir/row"), []byte("kept"), 0o600))

	machine.PowerOff()
	b.shell.pool.Disconnect(b.target)
	require.NoError(t, machine.PowerOn())
	assert.Equal(t, configured, state())
	assert.Equal(t, "kept", contentOf(t, machine.Path("/var/lib/it's a $dir/row")))

	require.NoError(t, disk.Resize(20))
	b.changesOnce(guest)
	assert.Equal(t, "20", contentOf(t, machine.Path("/dev/disk/by-id/a/fs-size")))

	b.changesOnce(protocol.GuestConfig{})
	assert.Equal(t, bare, state())
	assert.Empty(t, contentOf(t, machine.Path("etc/fstab")))
	assert.NoDirExists(t, machine.Path("etc/slipway"))
}

func TestSealedImagesShareNoIdentity(t *testing.T) {
	b, machine := pretendGuest(t, "")
	require.NoError(t, os.MkdirAll(machine.Path(b.target.Dir), 0o700))
	require.NoError(t, os.WriteFile(machine.Path("home/installed"), nil, 0o600))
	id := contentOf(t, machine.Path(simhost.MachineIDPath))
	_, err := b.sealImage(t.Context(), b.target)
	require.NoError(t, err)
	for _, path := range []string{b.target.Dir, simhost.HostKeyPath, "home/.ssh/authorized_keys", "var/lib/cloud/instance"} {
		_, err := os.Stat(machine.Path(path))
		assert.ErrorIs(t, err, os.ErrNotExist, path)
	}
	_, err = b.configure(protocol.GuestConfig{})
	require.Error(t, err, "no login works")

	image := filepath.Join(t.TempDir(), "image")
	require.NoError(t, machine.Snapshot(image))
	_, child := pretendGuest(t, image)
	assert.FileExists(t, child.Path("home/installed"))
	assert.Len(t, contentOf(t, child.Path(simhost.MachineIDPath)), len(id))
	assert.NotEqual(t, id, contentOf(t, child.Path(simhost.MachineIDPath)))
}

func TestBadGuestOrders(t *testing.T) {
	mounts := func(device, format string, paths ...string) (guest protocol.GuestConfig) {
		for _, path := range paths {
			guest.Mounts = append(guest.Mounts, protocol.Mount{Device: device, Path: path, Format: format})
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
		"the gateway":       {Gateway: "10.0.0.1 dev x"},
	} {
		_, err := guestCalls(guest)
		assert.ErrorContains(t, err, message)
	}
}
