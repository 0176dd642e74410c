// Package hostkey decides whether an SSH host is the one that it claims to be, by the same rules as OpenSSH.
//
// The operator's known_hosts and ssh_config are on the operator's machine, but a worker elsewhere makes the
// connections. So the CLI reduces them to one [Trust] for each host, which travels in the desired state, and the
// worker calls [Trust.Check] with the key that the host presents. A host for which nothing is configured is trusted on
// first use, and its key is then pinned in the server's state.
package hostkey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Trust lists the keys that a host may present. If it has no keys or authorities, the first key seen is accepted,
// unless the policy is strict.
type Trust struct {
	// Source says where the keys come from. It completes "the key ..." in messages, as "in known_hosts" does.
	Source string `json:"source,omitempty"`
	Keys   []Key  `json:"keys,omitempty"`
	// Authorities are the keys whose host certificates are trusted.
	Authorities []Key `json:"authorities,omitempty"`
	// Revoked and KRL have keys that are refused whatever else is known of them.
	Revoked []Key `json:"revoked,omitempty"`
	KRL     KRL   `json:"krl,omitempty"`
	// KeepsPin is true if the authorities are listed only for the host's name without its port. They may be meant for
	// another machine, so a pinned key stays trusted for as long as the host presents no certificate from them.
	KeepsPin bool `json:"keeps_pin,omitempty"`
	Policy
}

// HasKeys reports whether any key or authority is listed.
func (t Trust) HasKeys() bool { return len(t.Keys) > 0 || len(t.Authorities) > 0 }

// TrustsOnFirstUse reports whether any key that the host presents would be accepted, and then pinned.
func (t Trust) TrustsOnFirstUse() bool { return !t.HasKeys() && !t.Strict }

// OrPinned adds pinned keys, unless the operator has configured keys or a strict policy. It ignores empty pins.
func (t Trust) OrPinned(pins ...Key) Trust {
	pins = slices.DeleteFunc(slices.Clone(pins), func(pin Key) bool { return pin == "" })
	acceptsPins := t.TrustsOnFirstUse() || t.KeepsPin
	if acceptsPins && len(pins) > 0 {
		t.Source = "pinned earlier"
		t.Keys = slices.Concat(pins, t.Keys)
	}
	return t
}

// AddRevocations adds the keys that other has revoked. A KRL of other's replaces that of t.
func (t *Trust) AddRevocations(other Trust) {
	t.Revoked = appendMissing(t.Revoked, other.Revoked...)
	if len(other.KRL) > 0 {
		t.KRL = other.KRL
	}
}

// MismatchError says that a host presented a key that is not trusted.
type MismatchError struct{ Reason string }

func (e *MismatchError) Error() string { return e.Reason }

func mismatchf(format string, args ...any) error {
	return &MismatchError{Reason: fmt.Sprintf(format, args...)}
}

// Check returns a *MismatchError unless the key that host has presented is trusted.
func (t Trust) Check(host string, presented ssh.PublicKey) error {
	key := PlainKeyOf(presented)
	switch {
	case t.isRevoked(presented):
		return mismatchf("host key %s is revoked, in known_hosts or by RevokedHostKeys", key.Fingerprint())
	case t.IsTooShort(presented):
		return mismatchf("host key %s is an RSA key that is shorter than RequiredRSASize allows", key.Fingerprint())
	case len(t.ExcludedAlgorithms) > 0 && len(t.Algorithms()) == 0:
		return mismatchf("HostKeyAlgorithms in the SSH configuration allows none that Slipway has")
	}

	// A listed key is enough by itself, even inside a bad certificate. With KeepsPin the key may only be a pin, which
	// must not outweigh the operator's authority.
	isListed := slices.Contains(t.Keys, key)
	certificate, isCertificate := presented.(*ssh.Certificate)
	isFromAuthority := isCertificate && slices.Contains(t.Authorities, KeyOf(certificate.SignatureKey))
	if isFromAuthority && (t.KeepsPin || !isListed) {
		return t.checkCertificate(host, certificate)
	}
	if isListed || t.TrustsOnFirstUse() {
		return nil
	}
	return t.untrustedKeyError(key)
}

func (t Trust) isRevoked(presented ssh.PublicKey) bool {
	certificate, isCertificate := presented.(*ssh.Certificate)
	if isCertificate && slices.Contains(t.Revoked, KeyOf(certificate.SignatureKey)) {
		return true
	}
	return slices.Contains(t.Revoked, PlainKeyOf(presented)) || t.KRL.Revokes(presented)
}

func (t Trust) untrustedKeyError(key Key) error {
	switch {
	case len(t.Keys) > 0:
		return mismatchf("host key changed: got %s, but the key %s is %s",
			key.Fingerprint(), t.Source, t.Keys[0].Fingerprint())
	case len(t.Authorities) > 0:
		return mismatchf("host key %s is not certified by the authority %s %s",
			key.Fingerprint(), t.Authorities[0].Fingerprint(), t.Source)
	default:
		return mismatchf("host key %s is not in known_hosts, and the SSH configuration lets no unknown key in "+
			"(StrictHostKeyChecking); check the key, and add it there", key.Fingerprint())
	}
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

	principal := cmp.Or(t.Principal, host)
	if err := new(ssh.CertChecker).CheckCert(principal, certificate); err != nil {
		return mismatchf("host certificate refused: %v", err)
	}
	return nil
}

// Algorithms returns the host key algorithms to offer, with those of the trusted keys first. A host that has several
// keys could otherwise present another of them, and look like an impostor.
func (t Trust) Algorithms() []string {
	algorithms := slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(algorithm string) bool {
		return slices.Contains(t.ExcludedAlgorithms, algorithm)
	})
	slices.SortStableFunc(algorithms, func(a, b string) int { return t.rank(a) - t.rank(b) })
	return algorithms
}

// rank is lowest for the algorithm to ask for first. The types of the listed keys come first, then Ed25519, then the
// rest. A certificate algorithm comes before all plain ones if there is a reason to see a certificate, and otherwise
// after all of them.
func (t Trust) rank(algorithm string) int {
	const listedType, ed25519Type, otherType = 1, 2, 3

	keyType, isCertificate := strings.CutSuffix(algorithm, "-cert-v01@openssh.com")
	if strings.HasPrefix(keyType, "rsa-sha2") {
		keyType = ssh.KeyAlgoRSA
	}
	isListedType := slices.ContainsFunc(t.Keys, func(key Key) bool { return strings.HasPrefix(string(key), keyType+" ") })

	rank := otherType
	if isListedType {
		rank = listedType
	} else if keyType == ssh.KeyAlgoED25519 {
		rank = ed25519Type
	}
	if !isCertificate {
		return rank
	}

	// A revoked certificate is only noticed if the host presents it.
	hasRevocations := len(t.Revoked) > 0 || len(t.KRL) > 0
	mayBeRevoked := hasRevocations && (isListedType || len(t.Keys) == 0)
	if len(t.Authorities) > 0 || mayBeRevoked {
		return rank - otherType
	}
	return rank + otherType
}
