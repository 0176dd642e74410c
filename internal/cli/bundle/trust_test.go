package bundle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// site is a real sshd, whose key an authority has certified, and the files of an operator who connects to it.
type site struct {
	t    *testing.T
	host *sshd.Server
	// placeholders fills in the addresses and keys that a case names.
	placeholders *strings.Replacer
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	s := &site{t: t}
	for _, name := range []string{"id", "ca", "other"} {
		s.keygen("-t", "ed25519", "-N", "", "-f", name)
	}
	s.keygen("-t", "ecdsa", "-N", "", "-f", "ecdsa")
	s.host = sshd.Start(t, s.read("id.pub"), "HostCertificate "+dir+"/host-cert.pub")
	s.write("host.pub", s.host.HostKey)
	s.keygen("-s", "ca", "-h", "-I", "name", "-z", "7", "-n", s.host.IP+",alias", "host.pub")
	s.host.Restart()
	name := fmt.Sprintf("[%s]:%d", s.host.IP, s.host.Port)
	s.placeholders = strings.NewReplacer(
		"$DIR", dir, "$IP", s.host.IP, "$PORT", fmt.Sprint(s.host.Port), "$USER", s.host.User, "$NAME", name,
		"$HASHED", knownhosts.HashHostname(name), "$KEY", s.host.HostKey, "$CERT", s.read("host-cert.pub"),
		"$CA", s.read("ca.pub"), "$OTHER", s.read("other.pub"), "$ECDSA", s.read("ecdsa.pub"),
	)
	return s
}

func (s *site) keygen(args ...string) {
	args = append([]string{"-q"}, args...)
	output, err := exec.CommandContext(s.t.Context(), peer.Find(s.t, "ssh-keygen"), args...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}

func (s *site) read(name string) string {
	content, err := os.ReadFile(name)
	require.NoError(s.t, err)
	return strings.TrimSpace(string(content))
}

func (s *site) write(name, content string) {
	if s.placeholders != nil {
		content = s.placeholders.Replace(content)
	}
	require.NoError(s.t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(s.t, os.WriteFile(name, []byte(content+"\n"), 0o600))
}

// configure puts a case's options before the usual ones, over which they then win.
func (s *site) configure(options string) {
	s.write("config", options+`
Host *
HostName $IP
Port $PORT
User $USER
IdentityFile $DIR/id
IdentitiesOnly yes
UpdateHostKeys no
StrictHostKeyChecking yes
UserKnownHostsFile $DIR/known
GlobalKnownHostsFile $DIR/global`)
}

func (s *site) sshLogsIn() bool {
	args := []string{"-F", "config", "-o", "BatchMode=yes", "target", "true"}
	return exec.CommandContext(s.t.Context(), peer.Find(s.t, "ssh"), args...).Run() == nil
}

// logIn connects as a worker would. settings are further keys of the spec's ssh section.
func (s *site) logIn(settings string, pin hostkey.Key) error {
	s.write("c.yaml", "name: shop\nservers: {a: {address: target, ssh: {config: config, "+settings+"}}}")
	loaded, err := spec.Load(spec.Options{}, "c.yaml")
	require.NoError(s.t, err)
	gathered, err := Gather(s.t.Context(), loaded, Operator{})
	if err != nil {
		return err
	}
	keyring, server := firstServer(s.t, gathered, Operator{})
	server.HostKey = pin
	session, err := sshconn.NewPool(sshconn.Keyring{Key: keyring.Key}).Session(s.t.Context(), server.Target())
	if err == nil {
		session.Release(true)
	}
	return err
}

func TestAHostKeyIsTrustedExactlyIfSSHTrustsIt(t *testing.T) {
	const (
		lenient = "StrictHostKeyChecking accept-new\n"
		revoked = "RevokedHostKeys $DIR/revoked\n"
		jump    = "Host target\nProxyJump gate\nHostKeyAlias alias\n"
		signed  = "@cert-authority * $CA\n"
	)
	s := newSite(t)
	s.write(".ssh/known_hosts", "$NAME $KEY")
	s.write("with space", "$NAME $KEY")
	for _, c := range []struct {
		name, options, known, global, revoked, krl string
		trusted                                    bool
	}{
		{name: "unknown, or only in a file that is not configured"},
		{name: "unknown, and new ones allowed", options: lenient, trusted: true},
		{name: "unknown, with nobody to ask", options: "StrictHostKeyChecking ask\nBatchMode yes"},
		{name: "known", known: "$NAME $KEY", trusted: true},
		{name: "hashed", known: "$HASHED $KEY", trusted: true},
		{name: "hashed, in a list", known: "x,$HASHED $KEY"},
		{name: "known without the port", known: "$IP $KEY", trusted: true},
		{name: "another key", options: lenient, known: "$NAME $OTHER"},
		{name: "another key without the port", options: lenient, known: "$IP $OTHER", trusted: true},
		{name: "a key of another type", options: lenient, known: "$NAME $ECDSA"},
		{name: "a negation", known: "*,!$NAME,!$IP $KEY"},
		{name: "an unknown marker", known: "@trusted $NAME $KEY"},
		{name: "a global file", global: "$NAME $KEY", trusted: true},
		{name: "another key in a global file", options: lenient, global: "$NAME $OTHER"},
		{name: "no user's file", options: "UserKnownHostsFile none", known: "$NAME $KEY"},
		{name: "several files", options: `UserKnownHostsFile $DIR/known "$DIR/with space"`, trusted: true},
		{name: "an alias", options: "HostKeyAlias alias", known: "alias $KEY", trusted: true},
		{name: "known, but not by its alias", options: "HostKeyAlias alias", known: "$NAME $KEY"},
		{name: "an authority", known: "@cert-authority [127.*]:* $CA", trusted: true},
		{name: "an authority without the port", known: "@cert-authority 127.* $CA", trusted: true},
		{name: "another authority", known: "@cert-authority 127.* $OTHER"},
		{name: "an authority for others", known: "@cert-authority 127.*,!$IP $CA"},
		{name: "a certified alias", options: "HostKeyAlias alias", known: signed, trusted: true},
		{name: "an alias that is not certified", options: "HostKeyAlias stranger", known: signed},
		{name: "a signature that is not allowed", options: "CASignatureAlgorithms rsa-sha2-512", known: signed},
		{name: "a type that is not allowed", options: "HostKeyAlgorithms rsa-sha2-512", known: "$NAME $KEY"},
		{name: "a revoked key", options: lenient, known: "$NAME $KEY\n@revoked [127.*]:* $KEY"},
		{name: "revoked without the port", known: "$IP $KEY\n@revoked 127.* $KEY"},
		{name: "revoked for others", known: "$NAME $KEY\n@revoked 10.* $KEY", trusted: true},
		{name: "a revoked certificate", known: signed, global: "@revoked * $CERT"},
		{name: "a revoked authority", known: signed + "$NAME $KEY\n@revoked * $CA"},
		{name: "in a list of revoked keys", options: lenient + revoked, revoked: "$OTHER\n$KEY"},
		{name: "not in that list", options: lenient + revoked, revoked: "$OTHER", trusted: true},
		{name: "a list that is missing", options: lenient + "RevokedHostKeys $DIR/none"},
		{name: "a key in a KRL", options: revoked, known: signed, krl: "key: $KEY"},
		{name: "a hash in a KRL", options: lenient + revoked, krl: "sha256: $KEY"},
		{name: "an authority in a KRL", options: revoked, known: signed, krl: "sha1: $CA"},
		{name: "a serial in a KRL", options: revoked, known: signed, krl: "serial: 7"},
		{name: "a range in a KRL", options: revoked, known: signed, krl: "serial: 2-9000"},
		{name: "a bitmap in a KRL", options: revoked, known: signed, krl: "serial: 3\nserial: 5\nserial: 7\nserial: 20"},
		{name: "an ID in a KRL", options: revoked, known: signed, krl: "id: name"},
		{
			name:    "not in a KRL",
			options: revoked,
			known:   signed,
			krl:     "serial: 4\nserial: 6\nserial: 8\nid: x\nkey: $OTHER",
			trusted: true,
		},
		{name: "a known bastion", options: jump, known: "alias,$NAME $KEY", trusted: true},
		{name: "an unknown bastion", options: jump, known: "alias $KEY"},
		{name: "unknown behind a bastion", options: jump, known: "$NAME $KEY"},
	} {
		// Since OpenSSH 9.8, sshd turns away a client that has often left without logging in, as refusing cases do.
		s.host.Restart()
		s.configure(c.options)
		s.write("known", c.known)
		s.write("global", c.global)
		s.write("revoked", c.revoked)
		if c.krl != "" {
			s.write("krl", c.krl)
			s.keygen("-k", "-f", "revoked", "-s", "ca.pub", "krl")
		}
		err := s.logIn("", "")
		assert.Equal(t, c.trusted, err == nil, "%s: %v", c.name, err)
		assert.Equal(t, c.trusted, s.sshLogsIn(), "%s: ssh itself", c.name)
	}
}

func TestHowAPinAndTheSpecsKeyCombineWithTheConfiguration(t *testing.T) {
	s := newSite(t)
	pin := hostkey.Key(s.host.HostKey)
	s.configure("")
	assert.ErrorContains(t, s.logIn("", pin), "StrictHostKeyChecking")
	assert.NoError(t, s.logIn("host_key: $KEY", ""))

	s.write("known", "@revoked * $KEY")
	assert.ErrorContains(t, s.logIn("host_key: $KEY", ""), "revoked")

	s.configure("StrictHostKeyChecking ask")
	s.write("known", "@cert-authority 127.* $OTHER")
	assert.ErrorContains(t, s.logIn("", ""), "not certified")
	assert.NoError(t, s.logIn("", pin))
}
