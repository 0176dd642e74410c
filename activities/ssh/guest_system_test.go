package ssh

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/peer"
)

// inNamespaces runs the test again with mounts and a network of its own, and an empty /etc, /run and /mnt.
// Only the named programs and the scripts' basic ones are there. All are real, except for systemctl.
func inNamespaces(t *testing.T, programs string, test func(b guestBench)) {
	const outerVariable = "SLIPWAY_TEST_OUTER_NAMESPACES"
	paths := map[string]string{}
	const basicPrograms = "sh awk cat cp grep head ls mkdir mount mv readlink rm rmdir sed sleep sort sync "
	for _, program := range strings.Fields(basicPrograms + programs) {
		path, err := filepath.EvalSymlinks(peer.Find(t, program))
		require.NoError(t, err)
		paths[strings.TrimSuffix(program, "-nft")] = path
	}
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	network, networkErr := os.Readlink("/proc/self/ns/net")
	outer := os.Getenv(outerVariable)
	if outer == "" {
		unshareErr := exec.CommandContext(t.Context(), "unshare", "--mount", "--net", "true").Run()
		if errors.Join(err, networkErr, unshareErr) != nil || os.Getuid() != 0 {
			peer.Skip(t, "real mounts and routes need root, and namespaces")
		}
		thisTest := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
		again := exec.CommandContext(t.Context(), "unshare", "--mount", "--net", "--propagation", "private",
			os.Args[0], "-test.v", "-test.run", thisTest)
		again.Env = append(os.Environ(), outerVariable+"="+mounts+network)
		output, err := again.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS: "+t.Name())
		t.Logf("%s", output)
		return
	}
	require.NotContains(t, outer, mounts)
	require.NotContains(t, outer, network)
	bin := t.TempDir()
	for name, path := range paths {
		require.NoError(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	const systemctl = `#!/bin/sh
case $1 in
enable) : >/run/enabled ;;
disable) rm /run/enabled ;;
is-enabled) [ -e /run/enabled ] ;;
is-active) false ;;
esac
`
	require.NoError(t, os.WriteFile(bin+"/systemctl", []byte(systemctl), 0o700))
	t.Setenv("PATH", bin)
	b := guestBench{
		t:        t,
		machines: machines{shell: shell.Shell{LocalDir: bin}},
		target:   sshtarget.Target{Local: true, Hop: sshtarget.Hop{User: "root"}},
	}
	b.sh("for own in /run /etc /mnt; do mount -n -t tmpfs tmpfs $own; done")
	test(b)
}

func (b guestBench) sh(script string) string {
	b.t.Helper()
	output, err := exec.CommandContext(b.t.Context(), "sh", "-ec", script).CombinedOutput()
	require.NoError(b.t, err, "%s\n%s", script, output)
	return strings.TrimSpace(string(output))
}

// loopDevice returns a new device of 320 MB, and the file behind it.
func (b guestBench) loopDevice() (device, file string) {
	file = filepath.Join(b.t.TempDir(), "disk")
	require.NoError(b.t, os.WriteFile(file, nil, 0o600))
	require.NoError(b.t, os.Truncate(file, 320<<20))
	device = b.sh("losetup --find --show " + file)
	b.t.Cleanup(func() {
		// The test's context has ended by then.
		assert.NoError(b.t, exec.CommandContext(context.Background(), "losetup", "--detach", device).Run())
	})
	return device, file
}

// mayGrowExt4 reports whether this process has CAP_SYS_RESOURCE, which containers often lack.
func mayGrowExt4(t *testing.T) bool {
	match := regexp.MustCompile(`CapEff:\s*(\w+)`).FindStringSubmatch(contentOf(t, "/proc/self/status"))
	capabilities, err := strconv.ParseUint(match[1], 16, 64)
	require.NoError(t, err)
	return capabilities&(1<<24) != 0
}

func TestRealMounts(t *testing.T) {
	for _, format := range []string{"ext4", "xfs"} {
		t.Run(format, func(t *testing.T) {
			tools := map[string]string{"ext4": "mkfs.ext4 resize2fs", "xfs": "mkfs.xfs xfs_growfs"}[format]
			inNamespaces(t, "blkid findmnt ln losetup umount "+tools, func(b guestBench) { exerciseMounts(b, format) })
		})
	}
}

func exerciseMounts(b guestBench, format string) {
	t := b.t
	const folder, foreign = "/mnt/it's a 1 $dir/data", "# kept\ntmpfs /mnt/theirs tmpfs noauto 0 0\n"
	device, file := b.loopDevice()
	// Hetzner's devices are links. /dev/shm is where a test can put one.
	b.sh("mount -n -t tmpfs tmpfs /dev/shm; ln -s /proc/self/mounts /etc/mtab")
	require.NoError(t, os.WriteFile("/etc/fstab", []byte(strings.TrimSpace(foreign)), 0o644))
	at := func(path string) protocol.GuestConfig {
		return protocol.GuestConfig{Mounts: []protocol.Mount{{Device: "/dev/shm/volume", Path: path, Format: format}}}
	}
	b.fails(at(folder), failure.NotReady, "/dev/shm/volume")
	b.sh("ln -s " + device + " /dev/shm/volume")
	b.fails(at(folder), failure.Permanent, "holds no file system")
	b.sh("! blkid -p " + device)

	b.sh("mkfs." + format + " -q " + device)
	b.sh("mkdir /mnt/full /mnt/taken; : >/mnt/full/.hidden; mount -t tmpfs tmpfs /mnt/taken")
	b.fails(at("/mnt/full"), failure.Permanent, "holds files")
	b.fails(at("/mnt/taken"), failure.Permanent, "something else is mounted")
	b.fails(at("/mnt/theirs"), failure.Permanent, "not Slipway's")

	b.changesOnce(at(folder))
	require.NoError(t, os.WriteFile(folder+"/row", []byte("kept"), 0o600))
	b.sh("umount " + device + "; rm -r /mnt/it*; mount -a")
	assert.Equal(t, "kept", contentOf(t, folder+"/row"), "fstab alone brings it back")

	open, err := os.Open(folder + "/row")
	require.NoError(t, err)
	b.fails(protocol.GuestConfig{}, failure.Permanent, "stop what uses it")
	assert.Contains(t, contentOf(t, "/etc/fstab"), "x-slipway")
	require.NoError(t, open.Close())

	b.changesOnce(at("/mnt/moved"))
	assert.Equal(t, "kept", contentOf(t, "/mnt/moved/row"))
	assert.NoFileExists(t, folder+"/row")

	require.NoError(t, os.Truncate(file, 640<<20))
	b.sh("losetup --set-capacity " + device)
	if format == "ext4" && !mayGrowExt4(t) {
		t.Log("without CAP_SYS_RESOURCE, only the refusal to grow ext4 can be seen")
		b.fails(at("/mnt/moved"), failure.Permanent, "Permission denied to resize")
	} else {
		b.changesOnce(at("/mnt/moved"))
		size, _ := strconv.Atoi(b.sh("findmnt -n -b -o SIZE /mnt/moved"))
		assert.Greater(t, size, 500<<20)
	}

	b.sh("rm /dev/shm/volume")
	b.changesOnce(protocol.GuestConfig{})
	b.sh("! findmnt " + device)
	assert.Equal(t, foreign, contentOf(t, "/etc/fstab"))
}

// threeHosts puts this namespace between a private host and an outside that has no route to that host.
const threeHosts = `ip link set lo up; ip netns add private; ip netns add outside
ip link add eth0 type veth peer name eth0 netns outside; ip link add eth1 type veth peer name eth0 netns private
ip address add 198.51.100.2/24 dev eth0; ip address add 10.0.0.1/16 dev eth1
ip link set eth0 up; ip link set eth1 up
ip -n outside address add 198.51.100.1/24 dev eth0; ip -n outside link set eth0 up
ip -n outside route add 203.0.113.0/24 via 198.51.100.2
ip -n private address add 10.0.0.3/16 dev eth0; ip -n private link set eth0 up
ip -n private route add default via 10.0.0.1
sysctl -qw net.ipv4.ip_forward=0`

// bootUnit does what systemd would with the unit.
const bootUnit = `[ -e /run/enabled ]; $(sed -n 's/^ExecStart=//p' /etc/systemd/system/slipway-network.service)`

func TestRealNATAndFloatingIPs(t *testing.T) {
	for tool, commands := range map[string]struct{ list, flush string }{
		"iptables-nft": {"iptables -t nat -S; iptables -S", "iptables -t nat -F; iptables -F; iptables -P FORWARD DROP"},
		"nft":          {"nft list ruleset", "nft flush ruleset"},
	} {
		t.Run(tool, func(t *testing.T) {
			inNamespaces(t, "busybox ip sysctl "+tool, func(b guestBench) {
				const out = "ip netns exec private busybox ping -c 1 -W 60 198.51.100.1"
				const in = "ip netns exec outside busybox ping -c 1 -W 60 203.0.113.7"
				b.sh(threeHosts + "; ip route add default via 198.51.100.1; ip address add 203.0.113.99/32 dev eth0")
				guest := protocol.GuestConfig{NATFor: "10.0.0.0/16", FloatingIPs: []string{"203.0.113.7", "2001:db8::1"}}
				b.changesOnce(guest)
				b.sh(out + "; " + in)
				assert.Contains(b.t, b.sh("ip address show dev eth0"), "2001:db8::1/128")

				b.sh(commands.flush + "; sysctl -qw net.ipv4.ip_forward=0; ip address del 203.0.113.7/32 dev eth0")
				b.sh(bootUnit + "; " + out + "; " + in)

				b.changesOnce(protocol.GuestConfig{FloatingIPs: []string{"203.0.113.7"}})
				assert.NotContains(b.t, b.sh(commands.list+"; ip address"), "slipway")
				assert.NotContains(b.t, b.sh("ip address"), "2001:db8::1")
				assert.Equal(b.t, "0", b.sh("sysctl -n net.ipv4.ip_forward"))
				b.sh(in)

				b.changesOnce(protocol.GuestConfig{})
				assert.NotContains(b.t, b.sh("ip address"), "203.0.113.7")
				assert.Contains(b.t, b.sh("ip address"), "203.0.113.99", "it is not Slipway's")
				assert.NoFileExists(b.t, "/run/enabled")
			})
		})
	}
}

func TestRealGateway(t *testing.T) {
	inNamespaces(t, "ip sysctl", func(b guestBench) {
		guest := protocol.GuestConfig{Gateway: "10.0.0.3"}
		b.sh("echo 'search example.test' >/etc/resolv.conf")
		b.fails(guest, failure.NotReady, "private network")
		b.sh(threeHosts)
		b.changesOnce(guest)
		assert.Contains(t, b.sh("ip route show default"), "via 10.0.0.3 dev eth1")
		const resolvers = "nameserver 185.12.64.1\nnameserver 185.12.64.2\n"
		assert.Contains(t, contentOf(t, "/etc/resolv.conf"), resolvers+"search example.test\n")
		assert.Contains(t, b.sh("ip route del default; "+bootUnit+"; ip route show default"), "via 10.0.0.3 dev eth1")

		guest.NATFor = "10.0.0.0/16"
		b.fails(guest, failure.Permanent, "needs iptables or nft")
		b.changesOnce(protocol.GuestConfig{})
		assert.Empty(t, b.sh("ip route show default"))
		assert.Equal(t, "search example.test\n", contentOf(t, "/etc/resolv.conf"))
	})
}

func TestRealResolversAreRepairedUnlessAProgramHasSetOthers(t *testing.T) {
	inNamespaces(t, "ip sysctl", func(b guestBench) {
		const repair = "; sh /etc/slipway/network.sh repair >/dev/null; cat /etc/resolv.conf"
		b.sh(threeHosts + `; cp "$PATH/systemctl" "$PATH/dhcpcd"`)
		b.changesOnce(protocol.GuestConfig{Gateway: "10.0.0.3"})
		assert.Contains(t, contentOf(t, "/etc/resolv.conf.head"), "nameserver 185.12.64.1")

		assert.Contains(t, b.sh("echo '# no lease names any' >/etc/resolv.conf"+repair), "nameserver 185.12.64.1")
		assert.Equal(t, "nameserver 127.0.0.1", b.sh("echo nameserver 127.0.0.1 >/etc/resolv.conf"+repair))

		b.changesOnce(protocol.GuestConfig{})
		assert.NotContains(t, contentOf(t, "/etc/resolv.conf.head"), "nameserver")
	})
}

func TestNetworkdIsReloadedOnlyForARemovedAddressThatItHasRead(t *testing.T) {
	const dropIn = "/run/systemd/network/10-eth0.network.d/slipway-address-2001-db8--1.conf"
	inNamespaces(t, "ip sysctl", func(b guestBench) {
		b.sh(threeHosts + "; ip route add default via 198.51.100.1; mount -n -t sysfs sysfs /sys")
		b.sh("mkdir -p /run/systemd/netif/links")
		state := "/run/systemd/netif/links/" + b.sh("cat /sys/class/net/eth0/ifindex")
		networkctl := filepath.Join(os.Getenv("PATH"), "networkctl")
		require.NoError(t, os.WriteFile(networkctl, []byte("#!/bin/sh\necho $1 >/run/called"), 0o700))

		for read, want := range map[string]string{"": "", dropIn: "reload"} {
			content := "NETWORK_FILE=/etc/systemd/network/10-eth0.network\nNETWORK_FILE_DROPINS=" + strconv.Quote(read)
			require.NoError(t, os.WriteFile(state, []byte(content+"\n"), 0o600))
			b.sh(": >/run/called")

			b.changesOnce(protocol.GuestConfig{FloatingIPs: []string{"2001:db8::1"}})
			assert.Contains(t, contentOf(t, dropIn), "Address=2001:db8::1/128")
			b.changesOnce(protocol.GuestConfig{})
			assert.NoFileExists(t, dropIn)
			assert.Equal(t, want, b.sh("cat /run/called"))
		}
	})
}
