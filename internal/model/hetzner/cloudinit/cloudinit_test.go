package cloudinit

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// The lab's tests give the files in testdata to cloud-init itself.
func sample(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name + ".txt")
	require.NoError(t, err)
	return string(content)
}

func settingsWith(extra string) Settings {
	return Settings{User: "ops", Port: 2222, LoginKey: "login", HostPrivateKey: "private", ExtraUserData: extra}
}

// boot returns the user data for the settings, and what cloud-init makes of it.
func boot(t *testing.T, settings Settings) (string, Config) {
	t.Helper()
	require.NoError(t, Validate(settings.ExtraUserData, settings.User))
	data, err := UserData(settings)
	require.NoError(t, err)
	config, err := Merge(data)
	require.NoError(t, err)
	return data, config
}

func assertYAML(t *testing.T, want string, node *yaml.Node) {
	t.Helper()
	got, err := yaml.Marshal(node)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(got))
}

func TestUserDataSetsOnlyWhatDiffersFromHetznersDefaults(t *testing.T) {
	root, err := UserData(Settings{User: "root", Port: 22, HostPrivateKey: "private", HostPublicKey: "public"})
	require.NoError(t, err)
	const body = `{"ssh_keys":{"ed25519_private":"private","ed25519_public":"public"},"ssh_pwauth":false}`
	assert.Equal(t, "#cloud-config\n"+body+"\n", root)

	custom, err := UserData(Settings{User: "ops", Port: 2222, LoginKey: "login"})
	require.NoError(t, err)
	assert.Contains(t, custom, `"name":"ops"`)
	assert.Contains(t, custom, `"primary_group":"ops"`)
	assert.Contains(t, custom, `"ssh_authorized_keys":["login"]`)
	assert.Contains(t, custom, `Port 2222\n`)
}

func TestEveryFormIsSentUnchangedAndLetsSlipwayIn(t *testing.T) {
	for want, names := range map[string][]string{
		"login": {"no-users", "users-string", "users-null", "script", "boothook", "jinja-users"},
		"mate login": {
			"own-user", "old-spellings", "users-map", "default-user", "jinja", "archive", "multipart-replacing",
			"multipart-merging",
		},
	} {
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				data, config := boot(t, settingsWith(sample(t, name)))
				assert.Equal(t, strings.Fields(want), config.AuthorizedKeys()["ops"])
				assert.Equal(t, "private", scalarAt(valueAt(config.root, "ssh_keys"), "ed25519_private"))

				theirs, err := splitParts(sample(t, name))
				require.NoError(t, err)
				sent, err := splitParts(data)
				require.NoError(t, err)
				assert.Equal(t, theirs, sent[:len(theirs)])
			})
		}
	}
}

func TestSlipwayOnlyAddsToTheUsersSettings(t *testing.T) {
	_, config := boot(t, settingsWith(sample(t, "no-users")))

	assert.Equal(t, "true", scalarAt(config.root, "ssh_pwauth"))
	assert.Equal(t, "theirs", scalarAt(valueAt(config.root, "ssh_keys"), "rsa_public"))
	assert.Equal(t, defaultEntry, config.userEntries()[0].Value)
	assert.Len(t, valueAt(config.root, "write_files").Content, 2)
	assertYAML(t, `[[sh, -c, "`+restartSSHSocket+`"], one]`, valueAt(config.root, "runcmd"))
}

func TestTheEntryOfTheLoginUserIsCompleted(t *testing.T) {
	const own = "shell: /bin/bash, primary_group: ops, groups: ops, "
	for name, test := range map[string]struct {
		entry, want     string
		hasSudoPassword bool
	}{
		"its own values stay": {
			entry: "shell: /bin/zsh, groups: [adm], sudo: '" + sudoRule + "'",
			want:  "shell: /bin/zsh, groups: [adm], primary_group: ops, sudo: '" + sudoRule + "'",
		},
		"a user ID also decides the group": {entry: "uid: 7", want: "uid: 7, shell: /bin/bash, sudo: '" + sudoRule + "'"},
		"sudo needs no password":           {entry: "sudo: rule", want: own + "sudo: [rule, '" + sudoRule + "']"},
		"unless Slipway has one":           {entry: "sudo: rule", want: own + "sudo: rule", hasSudoPassword: true},
	} {
		t.Run(name, func(t *testing.T) {
			settings := settingsWith("#cloud-config\nusers: [{name: ops, " + test.entry + "}]")
			settings.HasSudoPassword = test.hasSudoPassword
			_, config := boot(t, settings)
			assertYAML(t, "{name: ops, ssh_authorized_keys: [login], "+test.want+"}", config.account("ops"))
		})
	}
}

func TestTheLoginKeyReachesNoOtherUserThroughAnAlias(t *testing.T) {
	_, config := boot(t, settingsWith(sample(t, "own-user")))
	want := map[string][]string{"alice": {"mate"}, "ops": {"mate", "login"}, "bob": {"mate"}}
	assert.Equal(t, want, config.AuthorizedKeys())
}

func TestACommandEnsuresTheLoginOnlyIfUsersMayBeHidden(t *testing.T) {
	const template = "## template: jinja\n#cloud-config\n"
	for extra, want := range map[string]bool{
		"#include\nhttp://127.0.0.1/users":               true,
		"#cloud-config-jsonp\n[]":                        true,
		template + "users: [{name: {{ name }}}]":         true,
		template + "{% if a %}\nusers: []\n{% endif %}":  true,
		template + "{% if a %}\nlocale: a\n{% endif %}":  false,
		template + "users: [ops]\nfqdn: {{ a }}.example": false,
	} {
		data, _ := boot(t, settingsWith(extra))
		assert.Equal(t, want, strings.Contains(data, LoginCommand), extra)
		assert.Equal(t, want, strings.Contains(data, "/etc/sudoers.d/"), extra)
	}
}

func TestRootGetsTheLoginKeyEvenIfHetznersIsIgnored(t *testing.T) {
	extra := "#cloud-config\nallow_public_ssh_keys: false\nssh_authorized_keys: [mate]\n"
	_, config := boot(t, Settings{User: "root", Port: 22, LoginKey: "login", ExtraUserData: extra})
	assertYAML(t, "[mate, login]", valueAt(config.root, keysKey))
}

func TestLargeUserDataIsCompressed(t *testing.T) {
	message := strings.Repeat("ü", 100_000)
	data, config := boot(t, settingsWith("#cloud-config\nfinal_message: "+message))
	assert.LessOrEqual(t, len(data), maxBytes)
	assert.Equal(t, message, scalarAt(config.root, "final_message"))
}

func TestUnpack(t *testing.T) {
	encoded := pack("\ufeff#!/bin/sh\r\ntrue\r\n")
	compressed, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)

	for _, saved := range []string{string(compressed), encoded, encoded[:20] + "\r\n" + encoded[20:] + "\r\n"} {
		got, err := Unpack([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, "#!/bin/sh\ntrue\n", got)
	}
	assert.True(t, IsEncoded(encoded))
	assert.False(t, IsEncoded("cloud/init"))

	_, err = Unpack(compressed[:len(compressed)-4])
	require.ErrorContains(t, err, "damaged")
	_, err = Unpack([]byte(pack(strings.Repeat("a", MaxUnpackedBytes+1))))
	require.ErrorContains(t, err, "more than 1 MiB")
}

func TestValidate(t *testing.T) {
	assert.NoError(t, Validate("#!/bin/sh\n: [\n", "root"))
	assert.NoError(t, Validate("#cloud-config\n", "root"))
	assert.NoError(t, Validate("#cloud-config\ndisable_root: true\n", "ops"))
	assert.NoError(t, Validate("## template: jinja\n#cloud-config\n- merge_how\n", "ops"))

	noise := make([]byte, maxBytes)
	_, _ = rand.Read(noise)
	const multipart = "Content-Type: multipart/mixed; boundary=B\nMIME-Version: 1.0\n\n"
	for problem, data := range map[string]string{
		"would ignore":                   "packages: [git]\n",
		"is not text":                    "#!/bin/sh\n\xff",
		"Hetzner's limit":                "#!/bin/sh\n" + base64.StdEncoding.EncodeToString(noise),
		"could not read":                 "#cloud-config\npackages: [\n",
		"must be a map":                  "#cloud-config\n- a\n",
		"its aliases expand":             "#cloud-config\na: &a [*a]\n",
		"entry 2: a cloud-config":        "#cloud-config-archive\n- 'a: b'\n- '[]'",
		"part 2: a cloud-config":         multipart + "--B\n\n#!/bin/sh\n--B\n\n#cloud-config\n[]\n--B--\n",
		"part 1: it is not valid base64": multipart + "--B\nContent-Transfer-Encoding: base64\n\n#!\n--B--\n",
		`each part with the line "--B"`:  multipart + "--b\n\n#!/bin/sh\n",
		"names no boundary":              "Content-Type: multipart/mixed\n\n",
		"sets ssh_keys.ed25519_private":  "#cloud-config\nssh_keys: {ed25519_private: a}\n",
		"sets system for the login user": "#cloud-config\nusers: [{name: ops, system: yes}]\n",
		"sets the shell /sbin/nologin":   "#cloud-config\nusers: [{name: ops, shell: /sbin/nologin}]\n",
	} {
		assert.ErrorContains(t, Validate(data, "ops"), problem)
	}
}
