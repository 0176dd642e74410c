package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

func (w *workstation) keygen(args ...string) {
	w.t.Helper()
	startProcess(w.t, w.command(peer.Find(w.t, "ssh-keygen"), append([]string{"-q"}, args...)...)).exits(0)
}

func TestEncryptedKeys(t *testing.T) {
	w := withHost(t)
	w.keygen("-p", "-N", "open sesame", "-f", "id")
	w.tasks("os")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	w.fails("apply", "--yes").prints("has a passphrase", "ssh.passphrase")

	w.write("phrase.yaml", "ssh: {passphrase: {env: PHRASE}}")
	w.with("PHRASE=wrong").start("apply", "--yes", "-f", "cluster.yaml", "-f", "phrase.yaml").exits(2).
		prints("the passphrase is wrong")
	w.with("PHRASE=open sesame").ok("apply", "--yes", "-f", "cluster.yaml", "-f", "phrase.yaml")

	asked, keyboard := w.onTerminal("apply")
	asked.prints("Passphrase for id:")
	_, err := io.WriteString(keyboard, "open sesame\r")
	require.NoError(t, err)
	assert.NotContains(t, asked.exits(0).output(), "sesame")

	w.write("plain", w.read("id"))
	w.keygen("-p", "-P", "open sesame", "-N", "", "-f", "plain")
	w.withAgent("plain").ok("apply", "--yes")
}

func TestCertificates(t *testing.T) {
	w := newWorkstation(t)
	w.keygen("-t", "ed25519", "-N", "", "-f", "ca")
	w.keygen("-t", "ed25519", "-N", "", "-f", "host")
	w.keygen("-s", "ca", "-h", "-I", "host", "host.pub")
	w.startHost(
		"TrustedUserCAKeys "+w.path("ca.pub"),
		"AuthorizedKeysFile none",
		"HostKey "+w.path("host"),
		"HostCertificate "+w.path("host-cert.pub"),
	)
	w.serve()
	w.write("home/.ssh/known_hosts", "@cert-authority * "+w.read("ca.pub"))
	w.tasks("os")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	w.fails("apply", "--yes").prints("host certificate refused")
	w.keygen("-s", "ca", "-h", "-I", "host", "-n", w.host.IP, "host.pub")
	w.host.Restart()
	w.fails("apply", "--yes").prints("authentication failed")

	w.write("id.pub", w.publicKey)
	w.keygen("-s", "ca", "-I", "tester", "-n", w.host.User, "id.pub")
	w.ok("apply", "--yes")
	assert.Contains(t, w.read("host.pub"), w.status().Servers[0].HostKey)
}

func TestSSHConfigWithAJumpHost(t *testing.T) {
	peer.Find(t, "ssh")
	w := withHost(t)
	jump := sshd.Start(t, w.publicKey)
	w.write("home/.ssh/deploy key", w.read("id"))
	w.write("hosts.conf", fmt.Sprintf(`Host db
  HostName %s
  Port %d
  ProxyJump %s@gate:%d
Host gate
  HostName %s
`, w.host.IP, w.host.Port, jump.User, jump.Port, jump.IP))
	w.write("home/.ssh/config", fmt.Sprintf(`Include %q
Host *
  User %s
  IdentityFile ~/.ssh/missing
  IdentityFile "~/.ssh/deploy key"
Host odd
  ProxyCommand no-such-program %%h %%p
`, w.path("hosts.conf"), w.host.User))
	w.task("os", `echo "$SLIPWAY_PUBLIC_IP" >"$T/ip"`)
	w.write("cluster.yaml", fmt.Sprintf(
		"name: shop\nservers:\n  a: {address: db, ssh: {work_dir: %q}, tasks: [os]}", w.path("work"),
	))
	w.ok("apply", "--yes")
	assert.Equal(t, w.host.IP+"\n", w.read("trace/ip"))
	assert.Equal(t, 2, jump.Connections(), "one for the plan, and one for the run")

	stranger, _, err := simhost.NewKey()
	require.NoError(t, err)
	w.write("home/.ssh/deploy key", stranger)
	w.fails("apply", "--yes").prints("authentication failed")
	w.withAgent("id").ok("apply", "--yes")

	w.write("odd.yaml", "servers: {a: {address: odd}}")
	w.fails("apply", "--yes", "-f", "cluster.yaml", "-f", "odd.yaml").prints("ProxyCommand has failed", "no-such-program")
}

func TestBastionIsShared(t *testing.T) {
	w := withHost(t)
	bastion := sshd.Start(t, w.publicKey)
	w.serve()
	w.tasks("os")
	spec := fmt.Sprintf(`
ssh: {@SSH@, ip: private, bastion: {address: %s, port: %d, user: %s}}
servers:`, bastion.IP, bastion.Port, bastion.User)
	for i := range 24 {
		spec += fmt.Sprintf("\n  s%d: {address: 127.0.0.1, private_address: %s, tasks: [os]}", i, w.host.IP)
	}
	w.spec(spec)
	w.ok("apply", "--yes")
	assert.Len(t, w.started(), 24)
	assert.Equal(t, 2, bastion.Connections(), "one for the plan, and one for the run")
	assert.Equal(t, "through\n", w.ok("ssh", "s1", "echo", "through").stdout.String())

	bastion.ChangeHostKey()
	bastion.Cut()
	w.fails("apply", "--yes", "--force", "--server", "s1").prints("bastion", "host key changed", "ssh.bastion.host_key")
}

func TestAddressesAndIPv6(t *testing.T) {
	_, port := sshd.Address()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	if err != nil {
		peer.Skip(t, "this machine has no IPv6 loopback")
	}
	require.NoError(t, listener.Close())
	w := newWorkstation(t)
	w.startHost(fmt.Sprintf("ListenAddress [::1]:%d", port))
	w.serve()
	w.task("os", `echo "$SLIPWAY_PUBLIC_IP $SSH_CONNECTION" >"$T/from"`)
	w.spec(fmt.Sprintf(`
servers:
  a: {address: 127.0.0.1, private_address: "[::1]", ssh: {port: %d, connect_timeout: 1s}, tasks: [os]}`, port))
	w.fails("apply", "--yes").prints("connection refused")
	w.write("home/.ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, w.publicKey))
	w.fails("apply", "--yes", "--ip", "private").prints("host key changed")
	w.write("home/.ssh/known_hosts", "")
	w.ok("apply", "--yes", "--ip", "private")
	assert.Regexp(t, `^127\.0\.0\.1 ::1 `, w.read("trace/from"))
}

func TestTeamKeysAreReconciled(t *testing.T) {
	w := withHost(t)
	w.serve()
	var keys [3]string
	for i := range keys {
		_, key, err := simhost.NewKey()
		require.NoError(t, err)
		keys[i] = key
	}
	authorized := func() string {
		content, err := os.ReadFile(w.host.AuthorizedKeys())
		require.NoError(t, err)
		return string(content)
	}
	w.write("team.pub", "\ufeff# the team\r\n"+keys[0]+" first\r\nno-pty "+keys[1]+"\r\n")
	w.spec("\nservers:\n  a: {@HOST@, ssh: {authorized_keys: [team.pub, " + keys[2] + "]}}")
	w.ok("apply", "--yes").prints("updated authorized_keys")
	block := "# BEGIN slipway shop: changes here are undone\n%s\n# END slipway shop\n"
	want := w.publicKey + "\n" + fmt.Sprintf(block, keys[0]+" first\nno-pty "+keys[1]+"\n"+keys[2])
	assert.Equal(t, want, authorized())
	assert.NotContains(t, w.ok("apply", "--yes").output(), "updated")

	w.write("team.pub", keys[1])
	w.ok("apply", "--yes")
	assert.Equal(t, w.publicKey+"\n"+fmt.Sprintf(block, keys[1]+"\n"+keys[2]), authorized())
	w.spec(`
servers:
  a: {@HOST@}`)
	w.ok("apply", "--yes")
	assert.Equal(t, w.publicKey+"\n", authorized())
}

func TestSSHCommand(t *testing.T) {
	w := withHost(t)
	w.serveEmbedded() // Without a spec, only the embedded server's key decrypts the login key.
	w.spec(`
servers:
  a: {@HOST@}`)
	w.ok("apply", "--yes")
	piped := w.command(binary("slipway"), "ssh", "a", "tr", "-d", "x;", "exit", "7")
	piped.Stdin = strings.NewReader("xoxo")
	assert.Equal(t, "oo", startProcess(t, piped).exits(7).stdout.String())

	shell, keyboard := w.onTerminal("ssh", "a")
	_, err := io.WriteString(keyboard, "stty size; exit\n")
	require.NoError(t, err)
	shell.exits(0).prints("24 100")

	require.NoError(t, os.Remove(w.path("cluster.yaml")))
	w.ok("ssh", "--cluster", "shop", "a", "true")
	w.host.ChangeHostKey()
	w.fails("ssh", "--cluster", "shop", "a", "true").prints("host key changed")
}

// specForMachine writes a spec in which @HOST@ is this machine. Scripts on the machine can write to the trace folder
// too.
func (w *workstation) specForMachine(m *sshd.Machine, ssh, rest string) {
	header := fmt.Sprintf("name: shop\nssh: {key: id, port: %d, %s}\n", m.Port, ssh)
	w.write("cluster.yaml", header+strings.ReplaceAll(rest, "@HOST@", "address: "+m.IP))
}

func TestNonRootUsersAndSudo(t *testing.T) {
	w := newWorkstation(t).with("SUDO=" + sshd.Password)
	m := sshd.StartOpenSSH(t, w.publicKey)
	address := w.serve().Address
	w.write("tasks/who/install.sh", `echo "$(id -un) $PARAM_WORD"
cat /var/lib/app/*.bin /var/lib/closed/*.bin 2>/dev/null
stat -c %U /var/lib/app/a.bin 2>/dev/null
true`)
	w.write("payload", "sent\n")
	require.NoError(t, os.Mkdir(m.Root+"/var/lib/app", 0o755))
	require.NoError(t, os.Mkdir(m.Root+"/var/lib/closed", 0o700))
	w.specForMachine(m, "", `
servers:
  plain: {@HOST@, ssh: {user: guest}, tasks: [who]}
  denied: {@HOST@, ssh: {user: guest, sudo: true}, tasks: [who]}
  free: {@HOST@, ssh: {user: deploy, sudo: true}, tasks: [who]}
  admin:
    @HOST@
    ssh: {user: operator, sudo: true, sudo_password: {env: SUDO}}
    tasks:
      - name: who
        depends_on: [{task: who, server: plain}]
        uploads: [{source: payload, dest: /var/lib/app/a.bin}, {source: payload, dest: /var/lib/closed/b.bin}]
tasks:
  who: {params: {word: "it's"}}`)
	w.fails("apply", "--yes").prints("denied: sudo:", "set ssh.sudo_password", "1 of 4 servers failed")
	assert.Equal(t, "guest it's\n", w.ok("logs", "plain", "who").stdout.String())
	assert.Equal(t, "root it's\nsent\nsent\nroot\n", w.ok("logs", "admin", "who").stdout.String())
	assert.FileExists(t, m.Root+"/home/guest/.slipway/shop/plain/done/who")
	assert.FileExists(t, m.Root+"/var/lib/slipway/shop/admin/done/who")
	assert.FileExists(t, m.Root+"/var/lib/slipway/shop/free/done/who")
	assert.NotContains(t, w.everythingStored(address), sshd.Password)
}

func TestReboots(t *testing.T) {
	w := newWorkstation(t)
	m := sshd.StartOpenSSH(t, w.publicKey)
	w.serve()
	w.task("blocking", `echo 1 >"$SLIPWAY_OUTPUTS/n"; echo $$ >"$T/blocking"; hold never`)
	w.task("returning", `echo $$ >"$T/returning"`)
	w.task("needless", `touch "$SLIPWAY_NO_REBOOT"`)
	w.task("forgetful", "")
	w.task("surprised", `[ "$PARAM_N" = 1 ] && echo $$ >"$T/surprised" && hold never`)
	w.specForMachine(m, "", `
servers:
  a: {@HOST@, tasks: [blocking, returning, needless, forgetful, surprised]}
tasks:
  blocking: {reboot: true}
  returning: {reboot: true}
  needless: {reboot: true}
  forgetful: {reboot: true, reboot_timeout: 1s}
  surprised: {params: {n: {output: blocking.n}}}`)
	apply := w.start("apply", "--yes")
	for i, task := range []string{"blocking", "returning", "surprised"} {
		w.awaitPID(task)
		w.ok("status")
		assert.Len(t, w.started(), []int{1, 2, 5}[i], "nothing starts until the host has rebooted")
		m.Halt()
		m.Boot()
	}
	apply.exits(1).prints(
		"forgetful failed in attempt 1: the host did not reboot",
		"surprised failed in attempt 1: the host rebooted while the script ran",
	)
	assert.Equal(t, []string{
		"a/blocking completed 1",
		"a/returning completed 1",
		"a/needless completed 1",
		"a/forgetful failed 1",
		"a/surprised failed 1",
	}, w.taskStates())
}

func TestDropbearWithBusyBox(t *testing.T) {
	w := newWorkstation(t).with("WORD=hunter22")
	m := sshd.StartDropbear(t, w.publicKey)
	w.serve()
	w.write("payload", "sent")
	w.task("first", `readlink /proc/$$/exe; echo "$PARAM_WORD"; cp /var/lib/up/x "$SLIPWAY_SECRET_OUTPUTS/x"; hold go`)
	w.task("second", `[ "$PARAM_X" = sent ] && echo ok >result`)
	w.task("slow", `(hold never; touch "$T/survived") & hold never`)
	w.specForMachine(m, "authorized_keys: ["+w.publicKey+"]", `
servers:
  a: {@HOST@, tasks: [first, second, slow]}
tasks:
  first: {params: {word: {env: WORD}}, uploads: [{source: payload, dest: /var/lib/up/x}]}
  second: {params: {x: {output: first.x}}, fetch: [result]}
  slow: {timeout: 15s}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/first")
	connections := m.Connections()
	m.Cut()
	peer.Await(t, "a new connection", func() bool { return m.Connections() > connections })
	w.release("go")
	apply.exits(1).prints("slow failed in attempt 1: killed at its timeout")
	assert.Equal(t, []string{"a/first", "a/second", "a/slow"}, w.started())
	assert.Equal(t, "/usr/bin/busybox\n***\n", w.ok("logs", "a", "first").stdout.String())
	assert.Equal(t, "ok\n", w.read("fetched/a/second/result"))
	w.release("never")
	w.ok("destroy", "--yes")
	assert.NoFileExists(t, w.path("trace/survived"))
	assert.NoDirExists(t, m.Root+"/var/lib/slipway/shop")
}
