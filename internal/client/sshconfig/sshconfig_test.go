package sshconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/testsuite/peer"
)

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// read evaluates a configuration for the host db.
func read(t *testing.T, config string) Host {
	t.Helper()
	peer.Find(t, "ssh")
	host, err := Read(t.Context(), Destination{Host: "db", DefaultUser: "admin"}, writeFile(t, t.TempDir(), "c", config))
	require.NoError(t, err)
	return host
}

func TestWhichKeysAConfigurationNames(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("KEYS", "/keys")
	t.Setenv("VAULT", "/run/vault")
	t.Setenv("SSH_AUTH_SOCK", "/run/usual")
	type config = sshtarget.Config
	for written, want := range map[string]config{
		"": {},
		"IdentityFile ~/%h-%r\nIdentityFile ${KEYS}/%%": {IdentityFiles: []string{"/home/me/db-admin", "/keys/%"}},
		"IdentityAgent $VAULT":                          {Agent: "/run/vault"},
		"IdentityAgent SSH_AUTH_SOCK":                   {},
		"IdentityAgent none":                            {Agent: "none"},
		"PubkeyAuthentication no":                       {IdentityFiles: []string{"none"}, Agent: "none"},
		"Ciphers +aes128-cbc":                           {LegacyAlgorithms: []string{"aes128-cbc"}},
	} {
		keys, err := read(t, written).Keys()
		require.NoError(t, err, written)
		assert.Equal(t, want, keys, written)
	}
}

func TestAKnownHostsFileMayHaveASpaceInItsName(t *testing.T) {
	spaced := writeFile(t, t.TempDir(), "known hosts", "")
	keys := read(t, `UserKnownHostsFile "`+spaced+`" /other`+"\nGlobalKnownHostsFile none").HostKeys
	assert.Equal(t, []string{spaced, "/other"}, keys.UserFiles())
	assert.Empty(t, keys.GlobalFiles())
}

func TestAConfigurationIsReadWhateverItIsCalled(t *testing.T) {
	peer.Find(t, "ssh")
	dir := t.TempDir()
	writeFile(t, dir, "!other", "Port 1")
	for _, name := range []string{"[work]", "*", "?other", `a"b`, `a\b`, "a b"} {
		host, err := Read(t.Context(), Destination{Host: "db", User: "ops"}, writeFile(t, dir, name, "Port 2222"))
		assert.NoError(t, err, name)
		assert.Equal(t, 2222, host.Port, name)
	}
}

func TestANameStaysTextInAProxyCommand(t *testing.T) {
	host := read(t, "ProxyCommand connect %h %p %r %n 100%%")
	command, err := host.ProxyCommand("2001:db8::1")
	require.NoError(t, err)
	assert.Equal(t, "connect 2001:db8::1 22 admin db 100%", command)

	for _, name := range []string{"a b", "a;b", "$(a)", "`a`", "-a", "a'b", "a*", "a\nb"} {
		_, err := host.ProxyCommand(name)
		assert.ErrorContains(t, err, "may not take as text", name)
	}
}

func TestTheLastJumpIsTheNearestToTheHost(t *testing.T) {
	for written, want := range map[string]Destination{
		"gate":                      {Host: "gate"},
		"ops@[2001:db8::1]:2222":    {Host: "2001:db8::1", User: "ops", Port: 2222},
		"a,b:22,ssh://ops@gate:200": {Host: "gate", User: "ops", Port: 200, ProxyJump: "a,b:22"},
	} {
		jump, err := read(t, "Host db\nProxyJump "+written).Jump()
		require.NoError(t, err, written)
		want.DefaultUser = localAccount().Username
		assert.Equal(t, &want, jump, written)
	}
}

func TestWhichOptionsRefuseUnknownKeys(t *testing.T) {
	for output, want := range map[string]bool{
		"stricthostkeychecking true":                            true,
		"stricthostkeychecking accept-new":                      false,
		"stricthostkeychecking ask\nbatchmode no":               false,
		"stricthostkeychecking ask\nbatchmode yes":              true,
		"stricthostkeychecking false\nknownhostscommand /bin/x": true,
	} {
		assert.Equal(t, want, refusesUnknownKeys(parseOptions(output)), output)
	}
}

func TestTheSystemFileIsSearchedThroughItsIncludes(t *testing.T) {
	dir := t.TempDir()
	main := writeFile(t, dir, "main.conf", "# StrictHostKeyChecking yes\nSendEnv LANG\nInclude "+dir+"/*.conf\n")
	assert.False(t, hasRelevantOption(main, map[string]bool{}), "it includes only itself")

	writeFile(t, dir, "site.conf", "\tstrictHostKeyChecking=yes\n")
	assert.True(t, hasRelevantOption(main, map[string]bool{}))
}

func TestReadAsksSSHAndLetsEarlierFilesWin(t *testing.T) {
	peer.Find(t, "ssh")
	dir := t.TempDir()
	first := writeFile(t, dir, "first", "Host db\nPort 2222\n")
	second := writeFile(t, dir, "second", "Host *\nPort 2200\nHostName db.internal\n")

	host, err := Read(t.Context(), Destination{Host: "db"}, first, second)
	require.NoError(t, err)
	assert.Equal(t, 2222, host.Port)
	assert.Equal(t, "db.internal", host.HostName)
	assert.Empty(t, host.User, "ssh's own default is not reported")

	_, err = Read(t.Context(), Destination{Host: "db"}, writeFile(t, dir, "broken", "NoSuchOption yes\n"))
	assert.ErrorContains(t, err, "or set ssh.config to /dev/null")
}
