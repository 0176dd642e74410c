package sshconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestParse(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	key := writeFile(t, home, "db.internal-root", "")
	spaced := writeFile(t, home, "known hosts", "")

	for name, test := range map[string]struct {
		output string
		want   Host
	}{
		"the fallback's values count as unset": {
			output: "user slipway-unset\nidentityfile /slipway-unset\nuserknownhostsfile /slipway-unset\n",
		},
		"a login": {
			output: "hostname db.internal\nuser deploy\nport 2222\nidentitiesonly yes\nproxyjump ops@gateway\n",
			want:   Host{HostName: "db.internal", User: "deploy", Port: 2222, IdentitiesOnly: true, ProxyJump: "ops@gateway"},
		},
		"none switches an option off": {output: "proxycommand none\nproxyjump none\n"},
		"the first key that exists, with its tokens expanded": {
			output: "hostname db.internal\nidentityfile ~/missing\nidentityfile ~/%h-%r\n",
			want:   Host{HostName: "db.internal", IdentityFile: key},
		},
		"a known_hosts file with a space in its name": {
			output: "userknownhostsfile " + spaced + " ~/other\nglobalknownhostsfile none\n",
			want:   Host{HostKeys: HostKeys{userFiles: []string{spaced, home + "/other"}, globalFiles: []string{}}},
		},
	} {
		assert.Equal(t, test.want, parse(test.output, "db"), name)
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
		assert.Equal(t, want, parse(output, "db").HostKeys.Policy.Strict, output)
	}
}

func TestOnlyADestinationWithAUserOrPortBecomesAURL(t *testing.T) {
	for destination, want := range map[string]string{
		"db":             "db",
		"2001:db8::1":    "2001:db8::1",
		"ops@gateway:22": "ssh://ops@gateway:22",
		"ssh://gateway":  "ssh://gateway",
	} {
		assert.Equal(t, want, asSSHArgument(destination))
	}
}

func TestMentionsHostKeysFollowsIncludes(t *testing.T) {
	dir := t.TempDir()
	main := writeFile(t, dir, "main.conf", "# StrictHostKeyChecking yes\nSendEnv LANG\nInclude "+dir+"/*.conf\n")
	assert.False(t, mentionsHostKeys(main, map[string]bool{}), "it includes only itself")

	writeFile(t, dir, "site.conf", "\tstrictHostKeyChecking=yes\n")
	assert.True(t, mentionsHostKeys(main, map[string]bool{}))
}

func TestReadAsksSSHAndLetsEarlierFilesWin(t *testing.T) {
	peer.Find(t, "ssh")
	dir := t.TempDir()
	first := writeFile(t, dir, "first", "Host db\nPort 2222\n")
	second := writeFile(t, dir, "second", "Host *\nPort 2200\nHostName db.internal\n")

	host, err := Read(t.Context(), "db", first, second)
	require.NoError(t, err)
	assert.Equal(t, 2222, host.Port)
	assert.Equal(t, "db.internal", host.HostName)
	assert.Empty(t, host.User, "ssh's own default is not reported")

	_, err = Read(t.Context(), "db", writeFile(t, dir, "broken", "NoSuchOption yes\n"))
	assert.ErrorContains(t, err, "or set ssh.config to /dev/null")
}
