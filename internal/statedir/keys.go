package statedir

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/internal/seal"
)

// KeyPath is where the key is that secrets are sealed to.
func (d Dir) KeyPath() string { return d.path("key.txt") }

// Key returns that key, which is made on first use.
func (d Dir) Key() (seal.Key, error) {
	_, err := d.readOrCreate("key.txt", func() ([]byte, error) {
		key, err := seal.NewKey()
		if err != nil {
			return nil, err
		}
		return key.File(), nil
	})
	if err != nil {
		return seal.Key{}, err
	}
	return ReadKey(d.KeyPath())
}

// ReadKey returns a key that follows its file.
func ReadKey(path string) (seal.Key, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return seal.Key{}, fmt.Errorf("reading the workers' key: %w; make one with slipway server rotate-key", err)
	}
	key, err := seal.ParseKey(file)
	if err != nil {
		return key, fmt.Errorf("%s is not an age key (%w); restore it from a backup", path, err)
	}
	return key.Reloading(func() (seal.Key, error) { return ReadKey(path) }), nil
}

// RotateKey puts a new identity before those in a key file, or makes the file.
func RotateKey(path string) (seal.Key, error) {
	folder := Dir(filepath.Dir(path))
	// Of two rotations at once, one would lose a key that something may have been sealed to.
	lock := flock.New(string(folder), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return seal.Key{}, err
	}
	defer lock.Close()
	key, err := ReadKey(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		key, err = key.Rotated()
	}
	if err != nil {
		return key, err
	}
	return key, folder.place(filepath.Base(path), key.File(), os.Rename)
}

// Certificate is the one that the embedded server and its clients both show, and the only one that either trusts.
type Certificate struct {
	// Path is a PEM file that has the key too.
	Path string
	TLS  *tls.Config
}

// CertificatePath is where that is, once it has been made.
func (d Dir) CertificatePath() string { return d.path("tls.pem") }

// Certificate returns it, and makes it on first use.
func (d Dir) Certificate() (Certificate, error) {
	file, err := d.readOrCreate("tls.pem", newCertificate)
	if err != nil {
		return Certificate{}, err
	}
	pair, err := tls.X509KeyPair(file, file)
	if err != nil {
		return Certificate{}, fmt.Errorf("%s is damaged (%w); stop the server and delete it, to get a new one", d.CertificatePath(), err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return Certificate{Path: d.CertificatePath(), TLS: &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ServerName: "localhost", MinVersion: tls.VersionTLS13}}, nil
}

// newCertificate has no end in practice, and an early start, so that no clock locks the owner out.
func newCertificate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Slipway state directory"}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}
