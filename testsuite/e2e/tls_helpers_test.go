package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	"github.com/stretchr/testify/require"
)

// writeCertificate writes tls.crt and tls.key for a peer at an address, and returns a configuration that trusts them.
func (w *workstation) writeCertificate(ip string) *tls.Config {
	w.t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(w.t, err)
	template := &x509.Certificate{
		NotAfter:              time.Now().Add(24 * time.Hour),
		IPAddresses:           []net.IP{net.ParseIP(ip)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(w.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(w.t, err)
	w.write("tls.crt", encodePEM("CERTIFICATE", certificate))
	w.write("tls.key", encodePEM("PRIVATE KEY", key))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.read("tls.crt")))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}
}
