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
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// site is a real sshd, whose key an authority has certified, and the files of an operator who connects to it.
type site struct {
	t    *testing.T
	host *sshd.Server
	// words fills in the addresses and keys that a case names.
	words *strings.Replacer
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
	s.words = strings.NewReplacer(
		"$DIR", dir, "$IP", s.host.IP, "$PORT", fmt.Sprint(s.host.Port), "$USER", s.host.User, "$NAME", name,
		"$HASHED", knownhosts.HashHostname(name), "$KEY", s.host.HostKey, "$CERT", s.read("host-cert.pub"),
		"$CA", s.read("ca.pub"), "$OTHER", s.read("other.pub"), "$ECDSA", s.read("ecdsa.pub"),
	)
	return s
}

func (s *site) keygen(args ...string) {
	output, err := exec.CommandContext(s.t.Context(), peer.Find(s.t, "ssh-keygen"), append([]string{"-q"}, args...)...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
}

func (s *site) read(name string) string {
	content, err := os.ReadFile(name)
	require.NoError(s.t, err)
	return strings.TrimSpace(string(content))
}

func (s *site) write(name, content string) {
	if s.words != nil {
		content = s.words.Replace(content)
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
	return exec.CommandContext(s.t.Context(), peer.Find(s.t, "ssh"), "-F", "config", "-o", "BatchMode=yes", "target", "true").Run() == nil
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
	key, err := seal.NewKey()
	require.NoError(s.t, err)
	credentials, err := gathered.Credentials(SealOptions{Recipient: key.Recipient()})
	require.NoError(s.t, err)
	var state protocol.ServerState
	host := loaded.Desired.Servers[0].Host
	state.SetHost(host, credentials.KeysFor(host))
	state.HostKey = pin
	session, err := sshconn.NewPool(sshconn.Keyring{Key: key}).Session(s.t.Context(), state.Target())
	if err == nil {
		session.Release(true)
	}
	return err
}

func TestHostKeysAreJudgedAsBySSH(t *testing.T) {
	const (
		lenient = "StrictHostKeyChecking accept-new\n"
		revoked = "RevokedHostKeys $DIR/revoked\n"
		jump    = "Host target\nProxyJump gate\nHostKeyAlias alias\n"
		signed  = "@cert-authority * $CA\n"
	)
	s := newSite(t)
	s.write(".ssh/known_hosts", "$NAME $KEY")
	s.write("with space", "$NAME $KEY")
	for name, c := range map[string]struct {
		options, known, global, revoked, krl string
		trusted                              bool
	}{
		"unknown, or only in a file that is not configured": {},
		"unknown, and new ones allowed":                     {options: lenient, trusted: true},
		"unknown, with nobody to ask":                       {options: "StrictHostKeyChecking ask\nBatchMode yes"},
		"known":                                             {known: "$NAME $KEY", trusted: true},
		"hashed":                                            {known: "$HASHED $KEY", trusted: true},
		"hashed, in a list":                                 {known: "x,$HASHED $KEY"},
		"known without the port":                            {known: "$IP $KEY", trusted: true},
		"another key":                                       {options: lenient, known: "$NAME $OTHER"},
		"another key without the port":                      {options: lenient, known: "$IP $OTHER", trusted: true},
		"a key of another type":                             {options: lenient, known: "$NAME $ECDSA"},
		"a negation":                                        {known: "*,!$NAME,!$IP $KEY"},
		"an unknown marker":                                 {known: "@trusted $NAME $KEY"},
		"a global file":                                     {global: "$NAME $KEY", trusted: true},
		"another key in a global file":                      {options: lenient, global: "$NAME $OTHER"},
		"no user's file":                                    {options: "UserKnownHostsFile none", known: "$NAME $KEY"},
		"several files":                                     {options: `UserKnownHostsFile $DIR/known "$DIR/with space"`, trusted: true},
		"an alias":                                          {options: "HostKeyAlias alias", known: "alias $KEY", trusted: true},
		"known, but not by its alias":                       {options: "HostKeyAlias alias", known: "$NAME $KEY"},
		"an authority":                                      {known: "@cert-authority [127.*]:* $CA", trusted: true},
		"an authority without the port":                     {known: "@cert-authority 127.* $CA", trusted: true},
		"another authority":                                 {known: "@cert-authority 127.* $OTHER"},
		"an authority for others":                           {known: "@cert-authority 127.*,!$IP $CA"},
		"a certified alias":                                 {options: "HostKeyAlias alias", known: signed, trusted: true},
		"an alias that is not certified":                    {options: "HostKeyAlias stranger", known: signed},
		"a signature that is not allowed":                   {options: "CASignatureAlgorithms rsa-sha2-512", known: signed},
		"a type that is not allowed":                        {options: "HostKeyAlgorithms rsa-sha2-512", known: "$NAME $KEY"},
		"a revoked key":                                     {options: lenient, known: "$NAME $KEY\n@revoked [127.*]:* $KEY"},
		"revoked without the port":                          {known: "$IP $KEY\n@revoked 127.* $KEY"},
		"revoked for others":                                {known: "$NAME $KEY\n@revoked 10.* $KEY", trusted: true},
		"a revoked certificate":                             {known: signed, global: "@revoked * $CERT"},
		"a revoked authority":                               {known: signed + "$NAME $KEY\n@revoked * $CA"},
		"in a list of revoked keys":                         {options: lenient + revoked, revoked: "$OTHER\n$KEY"},
		"not in that list":                                  {options: lenient + revoked, revoked: "$OTHER", trusted: true},
		"a list that is missing":                            {options: lenient + "RevokedHostKeys $DIR/none"},
		"a key in a KRL":                                    {options: revoked, known: signed, krl: "key: $KEY"},
		"a hash in a KRL":                                   {options: lenient + revoked, krl: "sha256: $KEY"},
		"an authority in a KRL":                             {options: revoked, known: signed, krl: "sha1: $CA"},
		"a serial in a KRL":                                 {options: revoked, known: signed, krl: "serial: 7"},
		"a range in a KRL":                                  {options: revoked, known: signed, krl: "serial: 2-9000"},
		"a bitmap in a KRL":                                 {options: revoked, known: signed, krl: "serial: 3\nserial: 5\nserial: 7\nserial: 20"},
		"an ID in a KRL":                                    {options: revoked, known: signed, krl: "id: name"},
		"not in a KRL":                                      {options: revoked, known: signed, krl: "serial: 4\nserial: 6\nserial: 8\nid: x\nkey: $OTHER", trusted: true},
		"a known bastion":                                   {options: jump, known: "alias,$NAME $KEY", trusted: true},
		"an unknown bastion":                                {options: jump, known: "alias $KEY"},
		"unknown behind a bastion":                          {options: jump, known: "$NAME $KEY"},
	} {
		s.configure(c.options)
		s.write("known", c.known)
		s.write("global", c.global)
		s.write("revoked", c.revoked)
		if c.krl != "" {
			s.write("krl", c.krl)
			s.keygen("-k", "-f", "revoked", "-s", "ca.pub", "krl")
		}
		err := s.logIn("", "")
		assert.Equal(t, c.trusted, err == nil, "%s: %v", name, err)
		assert.Equal(t, c.trusted, s.sshLogsIn(), "%s: ssh itself", name)
	}
}

func TestPinsAndTheSpecsKeyBesideTheConfiguration(t *testing.T) {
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
