// Package hostkey decides whether a host is the one that it claims to be.
package hostkey

import (
	"bytes"
	"cmp"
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

// Trust lists the keys that a host may present. With none, the first key seen is accepted, unless it is Strict.
type Trust struct {
	// Source ends the sentence "the key ...", for messages.
	Source      string `json:"source,omitempty"`
	Keys        []Key  `json:"keys,omitempty"`
	Authorities []Key  `json:"authorities,omitempty"`
	Revoked     []Key  `json:"revoked,omitempty"`
	KRL         KRL    `json:"krl,omitempty"`
	// KeepsPin is true if the authorities are known only for the host's name without its port. That may
	// be another machine's, so a key that is pinned stays good for as long as none of them has certified it.
	KeepsPin bool `json:"keeps_pin,omitempty"`
	Policy
}

// HasKeys reports whether any key or authority is named.
func (t Trust) HasKeys() bool { return len(t.Keys)+len(t.Authorities) > 0 }

// TrustsOnFirstUse reports whether the host's key would be accepted unseen, and pinned.
func (t Trust) TrustsOnFirstUse() bool { return !t.HasKeys() && !t.Strict }

// OrPinned returns t if it names keys or is strict, and otherwise trusts the pinned ones.
func (t Trust) OrPinned(pins ...Key) Trust {
	pins = slices.DeleteFunc(slices.Clone(pins), func(pin Key) bool { return pin == "" })
	if (t.TrustsOnFirstUse() || t.KeepsPin) && len(pins) > 0 {
		t.Source, t.Keys = "pinned earlier", slices.Concat(pins, t.Keys)
	}
	return t
}

// AddRevocations takes on what another has revoked.
func (t *Trust) AddRevocations(other Trust) {
	for _, key := range other.Revoked {
		if !slices.Contains(t.Revoked, key) {
			t.Revoked = append(t.Revoked, key)
		}
	}
	if len(other.KRL) > 0 {
		t.KRL = other.KRL
	}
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
	byAuthority := certified && slices.Contains(t.Authorities, signer)
	switch {
	case slices.Contains(t.Revoked, key), slices.Contains(t.Revoked, signer), t.KRL.Revokes(presented):
		return mismatchf("host key %s is revoked, in known_hosts or by RevokedHostKeys", key.Fingerprint())
	case t.isTooShort(presented):
		return mismatchf("host key %s is an RSA key that is shorter than RequiredRSASize allows", key.Fingerprint())
	case len(t.ExcludedAlgorithms) > 0 && len(t.Algorithms()) == 0:
		return mismatchf("HostKeyAlgorithms in the SSH configuration allows none that Slipway has")
	case byAuthority && (t.KeepsPin || !slices.Contains(t.Keys, key)):
		return t.checkCertificate(host, certificate)
	case t.TrustsOnFirstUse(), slices.Contains(t.Keys, key):
		return nil
	case !t.HasKeys():
		return mismatchf("host key %s is not in known_hosts, and the SSH configuration lets no unknown key in "+
			"(StrictHostKeyChecking); check the key, and add it there", key.Fingerprint())
	case len(t.Keys) == 0:
		return mismatchf("host key %s is not certified by the authority %s %s", key.Fingerprint(), t.Authorities[0].Fingerprint(), t.Source)
	}
	return mismatchf("host key changed: got %s, but the key %s is %s", key.Fingerprint(), t.Source, t.Keys[0].Fingerprint())
}

func mismatchf(format string, args ...any) error {
	return &MismatchError{Reason: fmt.Sprintf(format, args...)}
}

func (t Trust) checkCertificate(host string, certificate *ssh.Certificate) error {
	switch {
	case certificate.CertType != ssh.HostCert:
		return mismatchf("host certificate refused: it is a user's certificate")
	case len(certificate.CriticalOptions) > 0:
		return mismatchf("host certificate refused: it has critical options")
	case !t.allowsSignature(certificate.Signature.Format):
		return mismatchf("host certificate refused: CASignatureAlgorithms does not allow %s", certificate.Signature.Format)
	}
	if err := new(ssh.CertChecker).CheckCert(cmp.Or(t.Principal, host), certificate); err != nil {
		return mismatchf("host certificate refused: %v", err)
	}
	return nil
}

// Algorithms returns host key algorithms with the trusted ones first. Otherwise a host with
// several keys could present another of them, and look like an impostor.
func (t Trust) Algorithms() []string {
	algorithms := slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(algorithm string) bool {
		return slices.Contains(t.ExcludedAlgorithms, algorithm)
	})
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return t.rank(a) - t.rank(b) })
}

// rank is lowest for the algorithm to ask for first.
func (t Trust) rank(algorithm string) int {
	keyType, certificate := strings.CutSuffix(algorithm, "-cert-v01@openssh.com")
	if strings.HasPrefix(keyType, "rsa-sha2") {
		keyType = ssh.KeyAlgoRSA
	}
	known := slices.ContainsFunc(t.Keys, func(key Key) bool { return strings.HasPrefix(string(key), keyType+" ") })
	rank := 3
	if known {
		rank = 1
	} else if keyType == ssh.KeyAlgoED25519 {
		rank = 2
	}
	// Only a host that shows its certificate can be seen to have a revoked one.
	mayBeRevoked := len(t.Revoked)+len(t.KRL) > 0 && (known || len(t.Keys) == 0)
	switch {
	case !certificate:
		return rank
	case len(t.Authorities) > 0, mayBeRevoked:
		return rank - 3
	}
	return rank + 3
}

// LegacyFingerprint is the MD5 one that Hetzner knows keys by, or "" for what is no key.
func (k Key) LegacyFingerprint() string {
	public, err := k.Parse()
	if err != nil {
		return ""
	}
	return ssh.FingerprintLegacyMD5(public)
}
