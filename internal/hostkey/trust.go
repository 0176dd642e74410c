// Package hostkey decides whether a host is the one that it claims to be.
package hostkey

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Key is a public key as "TYPE BASE64".
type Key string

// KeyOf returns the text form of a key.
func KeyOf(key ssh.PublicKey) Key {
	return Key(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
}

// PlainKeyOf is KeyOf, but looks inside a certificate.
func PlainKeyOf(key ssh.PublicKey) Key {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return KeyOf(certificate.Key)
	}
	return KeyOf(key)
}

// UnmarshalText accepts a line of a .pub file, of known_hosts, or of ssh-keyscan's output.
func (k *Key) UnmarshalText(line []byte) error {
	if len(line) == 0 {
		*k = ""
		return nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(line)
	if err != nil {
		return errors.New(`not a public key; give it as "ssh-ed25519 AAAA...", from /etc/ssh/ssh_host_ed25519_key.pub on the host`)
	}
	*k = KeyOf(key)
	return nil
}

// Parse returns the key itself.
func (k Key) Parse() (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(k))
	return key, err
}

// Fingerprint returns the key's SHA-256 fingerprint, as OpenSSH shows it.
//
//workflowcheck:ignore Hashing and encoding are pure, whatever they call.
func (k Key) Fingerprint() string {
	_, encoded, _ := strings.Cut(string(k), " ")
	wire, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || k == "" {
		return ""
	}
	sum := sha256.Sum256(wire)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// Trust lists the keys that a host may present. With none, the first key seen is accepted.
type Trust struct {
	// Source ends the sentence "the key ...", for messages.
	Source      string `json:"source,omitempty"`
	Keys        []Key  `json:"keys,omitempty"`
	Authorities []Key  `json:"authorities,omitempty"`
	Revoked     []Key  `json:"revoked,omitempty"`
}

// FirstContact reports whether nothing is known of the host's key.
func (t Trust) FirstContact() bool { return len(t.Keys)+len(t.Authorities) == 0 }

// OrPinned returns t if it names keys, and otherwise trusts the pinned ones.
func (t Trust) OrPinned(pins ...Key) Trust {
	pins = slices.DeleteFunc(slices.Clone(pins), func(pin Key) bool { return pin == "" })
	if t.FirstContact() && len(pins) > 0 {
		t.Source, t.Keys = "pinned earlier", pins
	}
	return t
}

// MismatchError says that a host presented a key that is not trusted.
type MismatchError struct{ Reason string }

func (e *MismatchError) Error() string { return e.Reason }

// Check returns a *MismatchError unless the key that host presented is trusted.
func (t Trust) Check(host string, presented ssh.PublicKey) error {
	key, signer := PlainKeyOf(presented), Key("")
	certificate, certified := presented.(*ssh.Certificate)
	if certified {
		signer = KeyOf(certificate.SignatureKey)
	}
	switch {
	case slices.Contains(t.Revoked, key), slices.Contains(t.Revoked, signer):
		return &MismatchError{fmt.Sprintf("host key %s is revoked in known_hosts", key.Fingerprint())}
	case t.FirstContact(), slices.Contains(t.Keys, key):
		return nil
	case certified && certificate.CertType == ssh.HostCert && slices.Contains(t.Authorities, signer):
		if err := new(ssh.CertChecker).CheckCert(host, certificate); err != nil {
			return &MismatchError{fmt.Sprintf("host certificate refused: %v", err)}
		}
		return nil
	}
	expected := slices.Concat(t.Keys, t.Authorities)[0]
	return &MismatchError{fmt.Sprintf("host key changed: got %s, but the key %s is %s", key.Fingerprint(), t.Source, expected.Fingerprint())}
}

// Algorithms returns host key algorithms with the trusted ones first. Otherwise a host with
// several keys could present another of them, and look like an impostor.
func (t Trust) Algorithms() []string {
	algorithms := ssh.SupportedAlgorithms().HostKeys
	rank := func(algorithm string) int {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2") {
			keyType = ssh.KeyAlgoRSA
		}
		certificate := strings.Contains(algorithm, "-cert-")
		switch {
		case certificate && len(t.Authorities) > 0:
			return 0
		case certificate:
			return 4
		case slices.ContainsFunc(t.Keys, func(key Key) bool { return strings.HasPrefix(string(key), keyType+" ") }):
			return 1
		case algorithm == ssh.KeyAlgoED25519:
			return 2
		}
		return 3
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return rank(a) - rank(b) })
}

// LegacyFingerprint is the MD5 one that Hetzner knows keys by, or "" for what is no key.
func (k Key) LegacyFingerprint() string {
	public, err := k.Parse()
	if err != nil {
		return ""
	}
	return ssh.FingerprintLegacyMD5(public)
}
