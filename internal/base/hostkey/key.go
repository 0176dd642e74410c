package hostkey

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Key is a public key or a certificate in OpenSSH's text form, "TYPE BASE64".
type Key string

// KeyOf returns the text form of a key.
func KeyOf(key ssh.PublicKey) Key {
	return Key(bytes.TrimSpace(ssh.MarshalAuthorizedKey(key)))
}

// PlainKeyOf is [KeyOf], except that for a certificate it returns the key that is certified.
func PlainKeyOf(key ssh.PublicKey) Key { return KeyOf(withoutCertificate(key)) }

func withoutCertificate(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

// UnmarshalText accepts a line of a .pub file, of known_hosts, or of ssh-keyscan's output.
func (k *Key) UnmarshalText(line []byte) error {
	if len(line) == 0 {
		*k = ""
		return nil
	}
	key, err := Key(line).Parse()
	if err != nil {
		return errors.New(`not a public key; give it as "ssh-ed25519 AAAA...", ` +
			"from /etc/ssh/ssh_host_ed25519_key.pub on the host")
	}
	*k = KeyOf(key)
	return nil
}

// Parse decodes the key.
func (k Key) Parse() (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(k))
	return key, err
}

// Fingerprint returns the key's SHA-256 fingerprint as OpenSSH shows it, or "" if the key is empty or not valid base64.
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

// LegacyFingerprint returns the MD5 fingerprint by which Hetzner identifies keys, or "" if the key is not valid.
func (k Key) LegacyFingerprint() string {
	public, err := k.Parse()
	if err != nil {
		return ""
	}
	return ssh.FingerprintLegacyMD5(public)
}

// appendMissing appends those of more that keys does not have yet.
func appendMissing(keys []Key, more ...Key) []Key {
	for _, key := range more {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
