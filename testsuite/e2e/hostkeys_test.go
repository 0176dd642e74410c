package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestChangedHostKeyIsRefused(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "app")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	w.ok("apply", "--yes").prints("pinned host key SHA256:")
	assert.Equal(t, w.host.HostKey, w.status().Servers[0].HostKey)

	w.host.ChangeHostKey()
	spec := `
servers:
  a: {@HOST@, tasks: [os, app], ssh: {host_key: %s}}`
	w.spec(fmt.Sprintf(spec, ""))
	w.fails("apply", "--yes").prints("host key changed", "pinned earlier", "ssh.host_key")
	assert.Equal(t, []string{"a/os"}, w.started())

	w.spec(fmt.Sprintf(spec, w.host.HostKey))
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/os", "a/app"}, w.started())

	w.host.ChangeHostKey()
	require.NoError(t, os.RemoveAll(w.path("work")))
	w.spec(fmt.Sprintf(spec, w.host.HostKey))
	w.fails("apply", "--yes").prints("new key and no trace of its completed tasks", "slipway destroy --server a")
	w.ok("destroy", "--server", "a", "--yes")
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"a/os", "a/app", "a/os", "a/app"}, w.started())
}

func TestKnownHostsDecidesTheFirstContact(t *testing.T) {
	keygen := peer.Find(t, "ssh-keygen")
	dir := t.TempDir()
	w := newWorkstation(t)
	startProcess(t, w.command(keygen, "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", dir+"/rsa")).exits(0)
	w.startHost("HostKey " + dir + "/rsa")
	w.serve()
	w.tasks("os")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	name := knownhosts.HashHostname(fmt.Sprintf("[%s]:%d", w.host.IP, w.host.Port))

	_, stranger, err := simhost.NewKey()
	require.NoError(t, err)
	w.write("home/.ssh/known_hosts", "a line that makes no sense\n"+name+" "+stranger+"\n")
	w.fails("apply", "--yes").prints("host key changed", "in known_hosts")
	assert.Empty(t, w.started())

	rsa, err := os.ReadFile(dir + "/rsa.pub")
	require.NoError(t, err)
	w.write("home/.ssh/known_hosts", name+" "+string(rsa))
	w.ok("apply", "--yes")
	assert.Contains(t, w.status().Servers[0].HostKey, "ssh-rsa ", "the host is asked for the kind of key that is known")
}

func TestLoginKeys(t *testing.T) {
	w := withHost(t)
	w.tasks("os")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os]}`)
	private, _, err := simhost.NewKey()
	require.NoError(t, err)
	w.write("wrong", private)
	w.write("wrong.yaml", "ssh: {key: wrong}")
	w.fails("apply", "--yes", "-f", "cluster.yaml", "-f", "wrong.yaml").prints("authentication failed for " + w.host.User)

	w.write("agent.yaml", "ssh: {key: null}")
	w.fails("apply", "--yes", "-f", "cluster.yaml", "-f", "agent.yaml").prints("no key to log in with")
	w.withAgent("id").ok("apply", "--yes", "-f", "cluster.yaml", "-f", "agent.yaml")
	assert.Equal(t, []string{"a/os"}, w.started())
}

// withAgent returns the workstation with a real ssh-agent that holds the keys.
func (w *workstation) withAgent(keys ...string) *workstation {
	w.t.Helper()
	dir, err := os.MkdirTemp("", "agent") // The path of a socket must be short.
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	startProcess(w.t, w.command(peer.Find(w.t, "ssh-agent"), "-D", "-a", dir+"/socket")).prints("Agent pid")
	agent := w.with("SSH_AUTH_SOCK=" + dir + "/socket")
	startProcess(w.t, agent.command(peer.Find(w.t, "ssh-add"), keys...)).exits(0)
	return agent
}
