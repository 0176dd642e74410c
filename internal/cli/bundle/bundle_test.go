package bundle

import (
	"crypto/ed25519"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec"
)

// loadSpec loads a spec in a new working folder that has these files and the tasks app and db. The folder is also the
// home folder, so there is no SSH configuration.
func loadSpec(t *testing.T, content string, files map[string]string) *spec.Spec {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)

	all := map[string]string{
		"c.yaml":               "name: shop\n" + content,
		"tasks/app/install.sh": "echo app",
		"tasks/db/install.sh":  "echo db",
	}
	maps.Copy(all, files)
	for name, content := range all {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	loaded, err := spec.Load(spec.Options{}, "c.yaml")
	require.NoError(t, err)
	return loaded
}

// newKeyPair returns a private key in OpenSSH's format, which is encrypted unless passphrase is empty.
func newKeyPair(t *testing.T, passphrase string) (private string, public hostkey.Key) {
	t.Helper()
	rawPublic, rawPrivate, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(rawPrivate, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(rawPrivate, "", []byte(passphrase))
	}
	require.NoError(t, err)
	sshPublic, err := ssh.NewPublicKey(rawPublic)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), hostkey.KeyOf(sshPublic)
}

func TestWhereALoginKeyComesFrom(t *testing.T) {
	plain, plainPublic := newKeyPair(t, "")
	encrypted, encryptedPublic := newKeyPair(t, "sesame")
	t.Setenv("RIGHT", "sesame")
	t.Setenv("WRONG", "other")
	prompt := Operator{AskPassphrase: func(string) (string, error) { return "sesame", nil }}

	for _, c := range []struct {
		name, file, settings string
		operator             Operator
		public               hostkey.Key
		fromAgent            bool
		problem              string
	}{
		{name: "a private key", file: plain, public: plainPublic},
		{name: "saved on Windows", file: "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), public: plainPublic},
		{name: "a public key", file: string(plainPublic), public: plainPublic, fromAgent: true},
		{name: "a passphrase in the spec", file: encrypted, settings: "passphrase: {env: RIGHT}", public: encryptedPublic},
		{name: "a passphrase from the prompt", file: encrypted, operator: prompt, public: encryptedPublic},
		{name: "a passphrase but no terminal", file: encrypted, public: encryptedPublic, fromAgent: true},
		{name: "a wrong passphrase", file: encrypted, settings: "passphrase: {env: WRONG}", problem: "passphrase is wrong"},
		{name: "no key", file: "hello", problem: "is not an SSH key"},
		{name: "UTF-16 without a mark", file: "-\x00-\x00", problem: "save it as UTF-8"},
	} {
		t.Run(c.name, func(t *testing.T) {
			content := "servers: {a: {type: cx23, image: debian-12}}\nssh: {key: id, " + c.settings + "}"
			b, err := Gather(t.Context(), loadSpec(t, content, map[string]string{"id": c.file}), c.operator)
			if c.problem != "" {
				assert.ErrorContains(t, err, c.problem)
				return
			}
			require.NoError(t, err)

			login := b.Desired.Servers[0].SSH.Login
			assert.Equal(t, desired.Login{User: "root", Port: 22, Key: c.public.Fingerprint()}, login)
			assert.Equal(t, c.public, b.keys[login.Key].Public)
			assert.Equal(t, c.fromAgent, b.keys[login.Key].private == nil)
		})
	}
}

func TestABastionAmongTheServersHasThatServersLogin(t *testing.T) {
	s := loadSpec(t, `
classes: {node: {type: cx23, image: debian-12}}
servers: {a: {class: node, ssh: {bastion: {server: edge}}}, edge: {class: node, ssh: {user: jump, port: 2222}}}`, nil)
	_, err := Gather(t.Context(), s, Operator{})
	require.NoError(t, err)
	assert.Equal(t, desired.Login{User: "jump", Port: 2222}, s.Desired.Servers[0].SSH.Bastion.Login)
}

func TestAuthorizedKeysAreReadFromFilesAndFromTheSpec(t *testing.T) {
	_, inFile := newKeyPair(t, "")
	_, inSpec := newKeyPair(t, "")
	content := "servers: {a: {type: cx23, image: debian-12}}\nssh: {authorized_keys: [team, '" + string(inSpec) + "']}"

	s := loadSpec(t, content, map[string]string{"team": "# the team\r\n\r\n" + string(inFile) + "\r\n"})
	_, err := Gather(t.Context(), s, Operator{})
	require.NoError(t, err)
	set := s.Desired.KeySets[s.Desired.Servers[0].SSH.AuthorizedKeys]
	assert.Equal(t, []string{string(inFile), string(inSpec)}, set)

	s = loadSpec(t, content, map[string]string{"team": string(inFile) + "\nnonsense\n"})
	_, err = Gather(t.Context(), s, Operator{})
	assert.ErrorContains(t, err, "team:2:1: this is not a public key")
}

func TestOnlyTheSecretsOfTheSelectedServersAreRequired(t *testing.T) {
	t.Setenv("APP", "app secret")
	t.Setenv("DB", "")
	s := loadSpec(t, `
servers: {a: {address: 192.0.2.1, tasks: [app]}, b: {address: 192.0.2.2, tasks: [db]}}
tasks: {app: {params: {p: {env: APP}}}, db: {params: {p: {env: DB}}}}`, nil)

	for server, want := range []string{"", "the variable DB is empty or not set"} {
		var selected dag.Set
		selected.Add(server)
		var problems document.Problems
		values := ReadSecrets(s, selected, new(secrets.Reader), &problems)

		assert.Equal(t, map[string]string{"env:APP": "app secret"}, values, "what is available is read, to be masked")
		if want == "" {
			assert.NoError(t, problems.Err())
		} else {
			assert.ErrorContains(t, problems.Err(), want)
		}
	}
}
