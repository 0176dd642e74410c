package hostkey

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newSigner(t *testing.T) ssh.Signer {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return signer
}

func TestLookup(t *testing.T) {
	key := KeyOf(newSigner(t).PublicKey())
	for _, c := range []struct {
		patterns, host string
		port           int
		found          bool
	}{
		{"other,db.example.com", "DB.example.com", 22, true},
		{"db.example.com", "db.example.com", 2222, false},
		{"[192.0.2.1]:2222", "192.0.2.1", 2222, true},
		{"[192.0.2.1]:2222", "192.0.2.1", 22, false},
		{"2001:db8::1", "2001:db8::1", 22, true},
		{"*.example.com,!db?.example.com", "web.example.com", 22, true},
		{"*.example.com,!db?.example.com", "db1.example.com", 22, false},
		{knownhosts.HashHostname("db"), "db", 22, true},
		{knownhosts.HashHostname("db"), "web", 22, false},
	} {
		known := ParseKnownHosts(fmt.Appendf(nil, "# comment\n\nbroken line\n%s %s a comment of several words\r\n", c.patterns, key))
		assert.Equal(t, !c.found, known.Lookup(c.host, c.port, Policy{}).TrustsOnFirstUse(), "%+v", c)
	}
}

func TestCheck(t *testing.T) {
	host, other, authority := newSigner(t).PublicKey(), newSigner(t).PublicKey(), newSigner(t)
	certificate := &ssh.Certificate{Key: host, CertType: ssh.HostCert, ValidPrincipals: []string{"db"}, ValidBefore: ssh.CertTimeInfinity}
	require.NoError(t, certificate.SignCert(rand.Reader, authority))
	lookup := func(marker string, key ssh.PublicKey) Trust {
		return ParseKnownHosts(fmt.Appendf(nil, "%s * %s", marker, KeyOf(key))).Lookup("db", 22, Policy{})
	}
	signed := lookup("@cert-authority", authority.PublicKey())

	assert.NoError(t, Trust{}.OrPinned("").Check("db", host))
	assert.NoError(t, Trust{}.OrPinned(KeyOf(host)).Check("db", certificate))
	assert.NoError(t, lookup("", host).OrPinned(KeyOf(other)).Check("db", host), "what the operator says wins over a pin")
	assert.NoError(t, signed.Check("db", certificate))

	assert.ErrorContains(t, Trust{}.OrPinned(KeyOf(other)).Check("db", host), "host key changed: got "+ssh.FingerprintSHA256(host))
	assert.ErrorContains(t, signed.Check("web", certificate), "certificate refused")
	assert.Error(t, signed.Check("db", host))
	assert.Error(t, signed.Check("db", authority.PublicKey()))
	assert.ErrorContains(t, lookup("@revoked", host).Check("db", host), "revoked")
}
