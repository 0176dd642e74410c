package hostkey

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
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

// certify returns a certificate for the host "db", with the serial number 10 and the ID "db-key".
func certify(t *testing.T, host ssh.PublicKey, authority ssh.Signer) *ssh.Certificate {
	t.Helper()
	certificate := &ssh.Certificate{
		Key:             host,
		Serial:          10,
		KeyId:           "db-key",
		CertType:        ssh.HostCert,
		ValidPrincipals: []string{"db"},
		ValidBefore:     ssh.CertTimeInfinity,
	}
	require.NoError(t, certificate.SignCert(rand.Reader, authority))
	return certificate
}

func TestLookupMatchesNamesAsOpenSSHDoes(t *testing.T) {
	key := KeyOf(newSigner(t).PublicKey())
	for _, test := range []struct {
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
		file := fmt.Appendf(nil, "# comment\n\nbroken line\n%s %s a comment of several words\r\n", test.patterns, key)
		trust := ParseKnownHosts(file).Lookup(test.host, test.port, Policy{})
		assert.Equal(t, test.found, trust.HasKeys(), "%+v", test)
	}
}

func TestCheck(t *testing.T) {
	host := newSigner(t).PublicKey()
	other := newSigner(t).PublicKey()
	authority := newSigner(t)
	certificate := certify(t, host, authority)
	knownAs := func(marker string, key ssh.PublicKey) Trust {
		return ParseKnownHosts(fmt.Appendf(nil, "%s * %s", marker, KeyOf(key))).Lookup("db", 22, Policy{})
	}
	byAuthority := knownAs("@cert-authority", authority.PublicKey())
	strict := Trust{Policy: Policy{Strict: true}}

	for name, test := range map[string]struct {
		trust     Trust
		presented ssh.PublicKey
		wantErr   string
	}{
		"first use":                       {Trust{}.OrPinned(""), host, ""},
		"a pinned key in a certificate":   {Trust{}.OrPinned(KeyOf(host)), certificate, ""},
		"known_hosts wins over a pin":     {knownAs("", host).OrPinned(KeyOf(other)), host, ""},
		"a certificate from an authority": {byAuthority, certificate, ""},
		"a changed key":                   {Trust{}.OrPinned(KeyOf(other)), host, "got " + ssh.FingerprintSHA256(host)},
		"a pin under a strict policy":     {strict.OrPinned(KeyOf(host)), host, "is not in known_hosts"},
		"a key without its certificate":   {byAuthority, host, "is not certified"},
		"the authority's own key":         {byAuthority, authority.PublicKey(), "is not certified"},
		"a revoked key":                   {knownAs("@revoked", host), host, "is revoked"},
		"a revoked authority":             {knownAs("@revoked", authority.PublicKey()), certificate, "is revoked"},
	} {
		err := test.trust.Check("db", test.presented)
		if test.wantErr == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, test.wantErr, name)
		}
	}
	assert.ErrorContains(t, byAuthority.Check("web", certificate), "certificate refused", "it is for another host")
}

func TestAlgorithmsStartWithWhatCanBeChecked(t *testing.T) {
	for want, trust := range map[string]Trust{
		ssh.KeyAlgoED25519:     {},
		ssh.KeyAlgoECDSA384:    {Keys: []Key{ssh.KeyAlgoECDSA384 + " AAAA"}},
		ssh.CertAlgoED25519v01: {Authorities: []Key{"ssh-rsa AAAA"}},
	} {
		assert.Equal(t, want, trust.Algorithms()[0])
	}
}

func wireString(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

func wireNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func wireSection(kind byte, body ...[]byte) []byte {
	return append([]byte{kind}, wireString(slices.Concat(body...))...)
}

func TestWhatAKRLRevokes(t *testing.T) {
	host := newSigner(t).PublicKey()
	authority := newSigner(t)
	certificate := certify(t, host, authority)
	hash := sha256.Sum256(host.Marshal())
	// The header has the format's version, three numbers and two empty strings.
	header := slices.Concat([]byte(krlMagic), []byte{0, 0, 0, 1}, make([]byte, 3*8+2*4))
	issuedBy := func(signer ssh.Signer, kind byte, body ...[]byte) []byte {
		key := wireString(signer.PublicKey().Marshal())
		return wireSection(sectionCertificates, key, wireString(nil), wireSection(kind, body...))
	}

	for name, test := range map[string]struct {
		section []byte
		revoked bool
	}{
		"nothing":             {nil, false},
		"the key":             {wireSection(sectionKeys, wireString(host.Marshal())), true},
		"the key's hash":      {wireSection(sectionSHA256, wireString(hash[:])), true},
		"the authority":       {wireSection(sectionKeys, wireString(authority.PublicKey().Marshal())), true},
		"the ID":              {issuedBy(authority, subsectionKeyIDs, wireString([]byte("db-key"))), true},
		"the serial":          {issuedBy(authority, subsectionSerials, wireNumber(10), wireNumber(11)), true},
		"another authority":   {issuedBy(newSigner(t), subsectionSerials, wireNumber(10)), false},
		"a range with it":     {issuedBy(authority, subsectionSerialRange, wireNumber(5), wireNumber(10)), true},
		"a range without it":  {issuedBy(authority, subsectionSerialRange, wireNumber(5), wireNumber(9)), false},
		"a bitmap with it":    {issuedBy(authority, subsectionSerialBitmap, wireNumber(8), wireString([]byte{4})), true},
		"a bitmap without it": {issuedBy(authority, subsectionSerialBitmap, wireNumber(8), wireString([]byte{3})), false},
	} {
		trust, err := ParseRevoked(slices.Concat(header, test.section))
		require.NoError(t, err, name)
		assert.Equal(t, test.revoked, trust.KRL.Revokes(certificate), name)
	}

	damaged := slices.Concat(header, wireSection(99))
	_, err := ParseRevoked(damaged)
	require.ErrorIs(t, err, errBadKRL)
	assert.True(t, KRL(damaged).Revokes(host), "a damaged list revokes every key")
}
