package sshd

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// Machine is an SSH server in its own mount and PID namespaces, which needs root. It has its own users, sudoers,
// /var/lib and boot ID, and changes nothing outside its directory.
type Machine struct {
	*Relay
	// Root holds the machine's own files, such as home/USER and var/lib.
	Root string

	t       testing.TB
	address string
	command string
	process *exec.Cmd
}

// These are the users of a Machine, besides root. Admin may use sudo, Operator only with Password, and Guest never.
const (
	Admin    = "deploy"
	Operator = "operator"
	Guest    = "guest"
)

// Password is that of every user of a Machine. SSH does not accept it.
const (
	Password     = "it's $ecret"
	passwordHash = "$6$slipway$f5P5YB/3puTBsobViDyFFX2GD2Kzk4sjeQA1MVyd/yy1XOmfsMaYyGCBhgqHSsMduap9nW73htad9mlyokS1j0"
)

// StartOpenSSH starts a machine with OpenSSH and the system's own programs.
func StartOpenSSH(t testing.TB, authorizedKey string) *Machine {
	t.Helper()
	program := peer.Find(t, "sshd")
	peer.Find(t, "sudo")
	m := newMachine(t, authorizedKey)
	prepareForRoot(t)
	private, _, err := simhost.NewKey()
	require.NoError(t, err)
	m.write("host_key", private, 0o600)
	const config = "ListenAddress %s\nHostKey %s/host_key\nPidFile none\nStrictModes no\nSubsystem sftp internal-sftp\n" +
		"AuthenticationMethods publickey\n"
	m.write("sshd_config", fmt.Sprintf(config, m.address, m.Root), 0o600)
	m.command = "exec " + program + " -D -e -f \"$PWD/sshd_config\""
	m.Boot()
	return m
}

// StartDropbear starts a machine with Dropbear and no SFTP. Its only programs are BusyBox's, except those in missing.
func StartDropbear(t testing.TB, authorizedKey string, missing ...string) *Machine {
	t.Helper()
	program := peer.Find(t, "dropbear")
	keygen := peer.Find(t, "dropbearkey")
	busybox := peer.Find(t, "busybox")
	m := newMachine(t, authorizedKey)
	content, err := os.ReadFile(busybox)
	require.NoError(t, err)
	m.write("bin/busybox", string(content), 0o755)
	applets, err := exec.CommandContext(t.Context(), busybox, "--list").Output()
	require.NoError(t, err)
	for applet := range strings.FieldsSeq(string(applets)) {
		// Leave out the applets that could shut down the real machine.
		if !slices.Contains(append(missing, "busybox", "reboot", "poweroff", "halt"), applet) {
			require.NoError(t, os.Symlink("busybox", filepath.Join(m.Root, "bin", applet)))
		}
	}
	require.NoError(t, exec.CommandContext(t.Context(), keygen, "-t", "ed25519", "-f", m.Root+"/host_key").Run())
	m.command = "[ ! -d /usr/lib/openssh ] || mount -t tmpfs none /usr/lib/openssh; mount --bind bin /usr/bin; " +
		"exec " + program + " -F -E -s -P pid -r host_key -p " + m.address
	m.Boot()
	return m
}

func newMachine(t testing.TB, authorizedKey string) *Machine {
	if os.Getuid() != 0 ||
		exec.CommandContext(t.Context(), "unshare", "--mount", "--pid", "--fork", "true").Run() != nil {
		peer.Skip(t, "an isolated machine needs root, and namespaces")
	}

	// Other users cannot enter t.TempDir().
	root, err := os.MkdirTemp("", "machine")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(root, 0o755))
	ip, port := Address()
	m := &Machine{Root: root, t: t, address: net.JoinHostPort(ip, strconv.Itoa(port))}
	m.Relay = NewRelay(t, m.address)
	t.Cleanup(func() {
		m.Halt()
		peer.Await(t, "the machine's files to be removed", func() bool { return os.RemoveAll(root) == nil })
	})

	passwd := "sshd:x:4000:65534::/run/sshd:/bin/false\n"
	shadow := ""
	for name, id := range map[string]int{"root": 0, Admin: 4001, Guest: 4002, Operator: 4003} {
		passwd += fmt.Sprintf("%s:x:%d:%[2]d::%s/home/%[1]s:/bin/sh\n", name, id, root)
		shadow += name + ":" + passwordHash + ":19000:0:99999:7:::\n"
		m.write("home/"+name+"/.ssh/authorized_keys", authorizedKey+"\n", 0o600)
		for _, owned := range []string{"", ".ssh", ".ssh/authorized_keys"} {
			require.NoError(t, os.Chown(filepath.Join(root, "home", name, owned), id, id))
		}
	}
	m.write("etc/passwd", passwd, 0o644)
	m.write("etc/shadow", shadow, 0o600)
	const sudoers = "Defaults !fqdn, !syslog, logfile=/var/lib/sudo.log, loglinelen=0\n" +
		Admin + " ALL=(ALL) NOPASSWD:ALL\n" +
		Operator + " ALL=(ALL) ALL\n"
	m.write("etc/sudoers", sudoers, 0o440)
	m.write("var/lib/.keep", "", 0o644)
	return m
}

func (m *Machine) write(name, content string, mode os.FileMode) {
	path := filepath.Join(m.Root, name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m.t, os.WriteFile(path, []byte(content), mode))
}

// Boot starts the machine with a new boot ID.
func (m *Machine) Boot() {
	m.t.Helper()
	m.write("boot_id", rand.Text()+"\n", 0o644)
	const mounts = `for own in etc/passwd etc/shadow etc/sudoers var/lib; do
	[ ! -e /$own ] || mount --bind $own /$own
done
mount --bind boot_id /proc/sys/kernel/random/boot_id
`
	m.process = exec.CommandContext(m.t.Context(),
		"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", mounts+m.command)
	m.process.Dir = m.Root
	require.NoError(m.t, m.process.Start())
	m.awaitPort(true)
}

// Run runs a script as root, in the machine's mount namespace.
func (m *Machine) Run(script string) {
	m.t.Helper()
	pid := strconv.Itoa(m.process.Process.Pid)
	command := exec.CommandContext(m.t.Context(), "nsenter", "--mount", "--target", pid, "sh", "-ec", script)
	output, err := command.CombinedOutput()
	require.NoError(m.t, err, "%s", output)
}

// Halt kills everything on the machine at once.
func (m *Machine) Halt() {
	if m.process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
		m.process = nil
		m.awaitPort(false)
	}
}

func (m *Machine) awaitPort(open bool) {
	peer.Await(m.t, "the machine's port to open or close", func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", m.address)
		return (err == nil && conn.Close() == nil) == open
	})
}
