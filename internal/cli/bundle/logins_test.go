package bundle

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

const configuredServer = "a: {address: target, ssh: {config: config}}"

// gatherTarget returns the way to a spec's first server, and the keyring of the operator's machine.
func gatherTarget(t *testing.T, s *spec.Spec) (sshconn.Keyring, sshtarget.Target) {
	t.Helper()
	gathered, err := Gather(t.Context(), s, Operator{})
	require.NoError(t, err)
	keyring, server := firstServer(t, gathered, Operator{})
	return keyring, server.Target()
}

// firstServer returns the state that a run would give a bundle's first server, and the keyring that opens its keys.
func firstServer(t *testing.T, b *Bundle, operator Operator) (sshconn.Keyring, *protocol.ServerState) {
	t.Helper()
	keyring, credentials, err := b.LocalCredentials(operator)
	require.NoError(t, err)
	var server protocol.ServerState
	host := b.Desired.Servers[0].Host
	server.SetHost(host, credentials.KeysFor(host))
	return keyring, &server
}

func TestAPassphraseIsAskedForOnlyIfTheOtherKeysAreRefused(t *testing.T) {
	s := newSite(t)
	s.write("known", "$NAME $KEY")
	s.write("locked", s.read("other"))
	s.keygen("-p", "-a", "1", "-N", "sesame", "-f", "locked")
	s.configure("IdentityFile $DIR/locked")
	asked := 0
	operator := Operator{AskPassphrase: func(string) (string, error) {
		asked++
		return "sesame", nil
	}}

	_, err := logInAs(t, configuredServer, operator)
	require.NoError(t, err)
	assert.Zero(t, asked)

	s.write(s.host.AuthorizedKeys(), "$OTHER")
	_, err = logInAs(t, configuredServer, operator)
	require.NoError(t, err)
	assert.Equal(t, 1, asked)

	_, err = logInAs(t, configuredServer, Operator{})
	assert.ErrorContains(t, err, "locked is skipped: it has a passphrase")
}

func TestAPassphraseOpensAKeyInEveryFormat(t *testing.T) {
	s := newSite(t)
	s.write("known", "$NAME $KEY")
	s.write(s.host.AuthorizedKeys(), "$ECDSA")
	s.configure("")
	t.Setenv("PHRASE", "sesame")
	for _, format := range []string{"RFC4716", "PEM", "PKCS8"} {
		s.write("locked", s.read("ecdsa"))
		s.keygen("-p", "-a", "1", "-m", format, "-N", "sesame", "-f", "locked")
		assert.NoError(t, s.logIn("key: locked, passphrase: {env: PHRASE}", ""), format)
	}
}

func TestARightPassphraseIsNotBlamedForAnUnsupportedCipher(t *testing.T) {
	s := newSite(t)
	s.configure("")
	t.Setenv("PHRASE", "sesame")
	s.keygen("-p", "-a", "1", "-Z", "aes256-gcm@openssh.com", "-N", "sesame", "-f", "id")
	assert.ErrorContains(t, s.logIn("key: id, passphrase: {env: PHRASE}", ""), "ssh-keygen -p -Z aes256-ctr")
}

func TestNoPassphraseIsAskedForABastionThatOnlyForwards(t *testing.T) {
	s := newSite(t)
	s.write("known", "$NAME $KEY")
	gate := sshd.Start(t, s.read("id.pub"), "MaxSessions 0")
	s.keygen("-p", "-a", "1", "-N", "sesame", "-f", "other")
	s.configure(fmt.Sprintf(`Host target
ProxyJump gate
Host gate
HostName %s
Port %d
StrictHostKeyChecking accept-new
IdentityFile $DIR/other`, gate.IP, gate.Port))
	operator := Operator{AskPassphrase: func(string) (string, error) { return "", errors.New("it was asked for") }}

	_, err := logInAs(t, configuredServer, operator)
	assert.NoError(t, err)
}

func TestAWorkerElsewhereHasTheFirstIdentityFile(t *testing.T) {
	s := newSite(t)
	s.write("known", "$NAME $KEY")
	s.configure("IdentityFile $DIR/missing")
	s.write("c.yaml", "name: shop\nservers: {"+configuredServer+"}")
	loaded, err := spec.Load(spec.Options{}, "c.yaml")
	require.NoError(t, err)
	keyring, target := gatherTarget(t, loaded)
	require.NoError(t, os.Remove("id"))

	session, err := sshconn.NewPool(sshconn.Keyring{Key: keyring.Key, IsStandalone: true}).Session(t.Context(), target)
	require.NoError(t, err)
	session.Release(true)
}

// The name is part of the desired state, whose digest must stay the same for a spec that has not changed.
func TestAConfiguredKeyIsNamedAfterTheFirstIdentityFile(t *testing.T) {
	peer.Find(t, "ssh")
	first, public := newKeyPair(t, "")
	second, _ := newKeyPair(t, "")
	for config, want := range map[string]string{
		"IdentityAgent /agent": "",
		"IdentityFile ~/none\nIdentityFile ~/first\nIdentityFile ~/second": public.Fingerprint() + " or the agent",
		"IdentityFile ~/first\nIdentitiesOnly yes":                         public.Fingerprint(),
	} {
		files := map[string]string{"config": config, "first": first, "second": second, ".ssh/id_ed25519": second}
		s := loadSpec(t, "servers: {"+configuredServer+"}", files)
		gatherTarget(t, s)
		assert.Equal(t, want, s.Desired.Servers[0].SSH.Key, config)
	}
}

func TestAHetznerServerGetsTheKeysForAllHostsButNotTheirRoute(t *testing.T) {
	peer.Find(t, "ssh")
	private, public := newKeyPair(t, "")
	files := map[string]string{".ssh/config": "IdentityFile ~/mine\nUser me\nProxyCommand false", "mine": private}
	keyring, target := gatherTarget(t, loadSpec(t, "servers: {a: {type: cx23, image: debian-12}}", files))

	first, err := keyring.FirstPublicKey(t.Context(), target.Key)
	require.NoError(t, err)
	assert.Equal(t, public, first)
	assert.Equal(t, "root", target.User)
	assert.True(t, target.IsDirect())
}

func TestAProxyCommandRunsOnlyWhereItIsAllowed(t *testing.T) {
	peer.Find(t, "ssh")
	files := map[string]string{"config": "ProxyCommand sh -c 'touch ran; echo no route to %h >&2'"}
	keyring, target := gatherTarget(t, loadSpec(t, "servers: {"+configuredServer+"}", files))

	_, err := sshconn.NewPool(sshconn.Keyring{Key: keyring.Key, IsStandalone: true}).Session(t.Context(), target)
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, "--allow-local")
	assert.NoFileExists(t, "ran")

	_, err = sshconn.NewPool(keyring).Session(t.Context(), target)
	assert.Equal(t, failure.Unreachable, failure.KindOf(err))
	assert.ErrorContains(t, err, "no route to target")
}

func TestAProxyCommandRunsInTheOperatorsFolderIfTheWorkerHasIt(t *testing.T) {
	peer.Find(t, "ssh")
	files := map[string]string{"config": "ProxyCommand sh -c 'cat note >&2'", "note": "the operator's"}
	keyring, target := gatherTarget(t, loadSpec(t, "servers: {"+configuredServer+"}", files))
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("note", []byte("the worker's"), 0o600))

	_, err := sshconn.NewPool(keyring).Session(t.Context(), target)
	require.ErrorContains(t, err, "the operator's")

	target.Key.Config.ProxyFolder += "-elsewhere"
	_, err = sshconn.NewPool(keyring).Session(t.Context(), target)
	assert.ErrorContains(t, err, "the worker's")
}

func TestJumpsInACircleAreRefused(t *testing.T) {
	peer.Find(t, "ssh")
	files := map[string]string{"config": "Host target b\nProxyJump c\nHost c\nProxyJump b"}
	_, err := Gather(t.Context(), loadSpec(t, "servers: {"+configuredServer+"}", files), Operator{})
	assert.ErrorContains(t, err, "leads in a circle")
}

func TestTheSudoPasswordOfASelectedServerMustBeOneLine(t *testing.T) {
	s := loadSpec(t, "servers: {a: {address: 192.0.2.1, ssh: {sudo: true, sudo_password: {env: SUDO}}}}", nil)
	var selected dag.Set
	selected.Add(0)
	for password, want := range map[string]string{"": "SUDO is empty or not set", "one\ntwo": "has a line break"} {
		t.Setenv("SUDO", password)
		var problems document.Problems
		ReadSecrets(s, selected, new(secrets.Reader), &problems)
		assert.ErrorContains(t, problems.Err(), want)
	}
}
