package shell

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestRealSudoGetsThePasswordAndTheScriptDoesNot(t *testing.T) {
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	machine := sshd.StartOpenSSH(t, public)
	key, err := seal.NewKey()
	require.NoError(t, err)
	sealed := func(value string) seal.Sealed {
		result, err := key.Recipient().Seal([]byte(value))
		require.NoError(t, err)
		return result
	}
	shell := Shell{Pool: sshconn.NewPool(sshconn.Keyring{Key: key, RefusalsDir: t.TempDir()})}
	login := sshtarget.LoginKey{Private: sealed(private)}

	// The script prints its user and its input, and then the command line and the environment of every process.
	script := NewScript(`say "$(id -un)" "$(cat)"
cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null || true
`)
	run := func(user string, password seal.Sealed) (Response, error) {
		hop := sshtarget.Hop{Address: machine.IP, Port: machine.Port, User: user, Key: login}
		target := sshtarget.Target{Hop: hop, Sudo: true, SudoPassword: password}
		return shell.Run(t.Context(), target, Call{Script: script, Stdin: strings.NewReader("input"), ReadOnly: true})
	}

	for _, user := range []string{sshd.Operator, sshd.Admin} {
		response, err := run(user, sealed(sshd.Password))
		require.NoError(t, err, user)
		assert.Equal(t, Status{"root", "input"}, response.Status, user)
		assert.Contains(t, string(response.Payload), "sudo", user)
		assert.NotContains(t, string(response.Payload), sshd.Password, user)
	}

	wrong := sealed("wrong")
	for _, c := range []struct {
		name, user, message string
		password            seal.Sealed
	}{
		{name: "no password", user: sshd.Operator, message: "set ssh.sudo_password"},
		{name: "a wrong one", user: sshd.Operator, password: wrong, message: "sudo has refused the password"},
		{name: "the same again", user: sshd.Operator, password: wrong, message: "sudo has refused the password"},
		{name: "not in sudoers", user: sshd.Guest, password: sealed(sshd.Password), message: "must be allowed to run sh"},
	} {
		_, err := run(c.user, c.password)
		assert.Equal(t, failure.Permanent, failure.KindOf(err), c.name)
		assert.ErrorContains(t, err, c.message, c.name)
	}

	log, err := os.ReadFile(filepath.Join(machine.Root, "var/lib/sudo.log"))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(log), "incorrect password"), "a wrong password is tried once: %s", log)
	assert.NotContains(t, string(log), sshd.Password)
}
