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

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/seal"
)

const (
	keyFile = "key.txt"
	// checkedKeyFile has the public half of the key that was last seen to fit the database.
	checkedKeyFile = "key.txt.checked"
)

// KeyPath is where the key is that secrets are sealed to.
func (d Dir) KeyPath() string { return d.path(keyFile) }

// Key returns that key. It makes one only while there is no database that could be sealed to another.
func (d Dir) Key() (seal.Key, error) {
	used := d.has("temporal.db")
	if !used {
		if _, err := d.readOrCreate(keyFile, newKeyFile); err != nil {
			return seal.Key{}, err
		}
	}
	key, err := ReadKey(d.KeyPath())
	switch {
	case err == nil || !used || errors.Is(err, fs.ErrPermission):
		return key, err
	case errors.Is(err, fs.ErrNotExist):
		return key, d.keyFault("is missing")
	}
	return key, d.keyFault(fmt.Sprintf("is damaged (%v)", errors.Unwrap(err)))
}

func newKeyFile() ([]byte, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	return key.File(), nil
}

// WrongKeyError returns the error for a key that does not open what is in the database.
func (d Dir) WrongKeyError() error { return d.keyFault("has been replaced by another") }

func (d Dir) keyFault(fault string) error {
	return d.damaged(fmt.Sprintf("the key %s, to which the secrets of this state are sealed, %s; if you have a copy, put it back", d.KeyPath(), fault))
}

// CheckedKey returns the key that was last seen to fit the database, or "".
func (d Dir) CheckedKey() seal.Recipient {
	content, _ := d.read(checkedKeyFile) // Without it, the key is checked again.
	return seal.Recipient(content)
}

// SetCheckedKey records that a key fits the database.
func (d Dir) SetCheckedKey(key seal.Recipient) error {
	return d.place(checkedKeyFile, []byte(key), os.Rename)
}

// ReadKey returns a key that follows its file.
func ReadKey(path string) (seal.Key, error) {
	file, err := fileio.Read(path, fileio.MaxKeyBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, fmt.Errorf("reading the key: %w; put it back or, if there has never been one, make it with slipway server rotate-key", err)
	}
	if err != nil {
		return seal.Key{}, fmt.Errorf("reading the key: %w", err)
	}
	key, err := seal.ParseKey(file)
	if err != nil {
		// The library's message can quote a line of the file.
		return key, fmt.Errorf("%s: %w; restore it from a backup", path, errors.New("it is not an age key"))
	}
	return key.WithReload(func() (seal.Key, error) { return ReadKey(path) }), nil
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
	if filepath.Base(path) == keyFile && folder.has("format") && folder.has("temporal.db") {
		if _, err := folder.Key(); err != nil {
			return seal.Key{}, err
		}
	}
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
