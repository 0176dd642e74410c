package hostkey

import (
	"crypto/rsa"
	"slices"

	"golang.org/x/crypto/ssh"
)

// defaultMinRSABits is the shortest RSA key that OpenSSH accepts, unless RequiredRSASize asks for more.
const defaultMinRSABits = 1024

// Policy holds the settings in which the operator's SSH configuration is stricter than OpenSSH's defaults.
type Policy struct {
	// Strict refuses an unknown key, and also a key that was pinned on first use.
	Strict bool `json:"strict,omitempty"`
	// Principal is the name that a certificate must have. If it is empty, that is the host's address.
	Principal string `json:"principal,omitempty"`
	// ExcludedAlgorithms are not accepted for the host's key.
	ExcludedAlgorithms []string `json:"excluded_algorithms,omitempty"`
	// ExcludedSignatures are not accepted for an authority's signature.
	ExcludedSignatures []string `json:"excluded_signatures,omitempty"`
	MinRSABits         int      `json:"min_rsa_bits,omitempty"`
}

// Restrict applies the values of HostKeyAlgorithms, CASignatureAlgorithms and RequiredRSASize. A zero value restricts
// nothing.
func (p *Policy) Restrict(algorithms, signatures []string, minRSABits int) {
	p.ExcludedAlgorithms = notAllowed(ssh.SupportedAlgorithms().HostKeys, algorithms)
	p.ExcludedSignatures = notAllowed(defaultSignatureAlgorithms(), signatures)
	if minRSABits > defaultMinRSABits {
		p.MinRSABits = minRSABits
	}
}

// notAllowed returns the names in all that are missing from allowed. An empty list allows everything.
func notAllowed(all, allowed []string) []string {
	if len(allowed) == 0 {
		return nil
	}
	var excluded []string
	for _, name := range all {
		if !slices.Contains(allowed, name) {
			excluded = append(excluded, name)
		}
	}
	return excluded
}

// defaultSignatureAlgorithms are those that OpenSSH lets an authority use by default.
func defaultSignatureAlgorithms() []string {
	return []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
}

func (p Policy) allowsSignature(algorithm string) bool {
	return slices.Contains(defaultSignatureAlgorithms(), algorithm) && !slices.Contains(p.ExcludedSignatures, algorithm)
}

// IsTooShort reports whether the key is an RSA key with too few bits.
func (p Policy) IsTooShort(key ssh.PublicKey) bool {
	cryptoKey, ok := withoutCertificate(key).(ssh.CryptoPublicKey)
	if !ok {
		return false
	}
	rsaKey, isRSA := cryptoKey.CryptoPublicKey().(*rsa.PublicKey)
	return isRSA && rsaKey.N.BitLen() < max(p.MinRSABits, defaultMinRSABits)
}
