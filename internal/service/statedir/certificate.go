package statedir

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"
)

// Certificate is the self-signed certificate that the embedded server and its clients both present. It is also the
// only one that either of them trusts.
type Certificate struct {
	// Path is that of a PEM file with the certificate and its private key.
	Path string
	// TLS is the configuration for a client of the embedded server.
	TLS *tls.Config
}

// CertificatePath returns where the certificate is kept, whether or not it has been created.
func (d Dir) CertificatePath() string { return d.path(certificateFile) }

// Certificate returns the directory's certificate, and creates it on first use.
func (d Dir) Certificate() (Certificate, error) {
	content, err := d.readOrCreate(certificateFile, generateCertificate)
	if err != nil {
		return Certificate{}, err
	}
	pair, err := tls.X509KeyPair(content, content)
	if err != nil {
		return Certificate{}, fmt.Errorf("%s is damaged (%w); stop the server and delete it, to get a new one",
			d.CertificatePath(), err)
	}

	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	config := &tls.Config{
		Certificates: []tls.Certificate{pair},
		RootCAs:      roots,
		ServerName:   "localhost",
		MinVersion:   tls.VersionTLS13,
	}
	return Certificate{Path: d.CertificatePath(), TLS: config}, nil
}

// generateCertificate returns a certificate and its private key as PEM.
func generateCertificate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Slipway state directory"},
		// The validity is this wide so that a wrong clock cannot lock the owner out.
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Now().AddDate(100, 0, 0),
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}

	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return slices.Concat(certificatePEM, keyPEM), nil
}
