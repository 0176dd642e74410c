package hostkey

import (
	"crypto/rsa"
	"slices"

	"golang.org/x/crypto/ssh"
)

// defaultRSABits is the least that ssh takes of an RSA key, unless RequiredRSASize asks for more.
const defaultRSABits = 1024

// Policy is where the SSH configuration is stricter than OpenSSH's defaults.
type Policy struct {
	// Strict allows no first contact, and no key that was pinned at one.
	Strict bool `json:"strict,omitempty"`
	// Principal is the name that a certificate must have, if not the host's address.
	Principal string `json:"principal,omitempty"`
	// ExcludedAlgorithms are for the host's key, and ExcludedSignatures for an authority's signature.
	ExcludedAlgorithms []string `json:"excluded_algorithms,omitempty"`
	ExcludedSignatures []string `json:"excluded_signatures,omitempty"`
	MinRSABits         int      `json:"min_rsa_bits,omitempty"`
}

// Restrict takes on the values of HostKeyAlgorithms, CASignatureAlgorithms and RequiredRSASize. A zero one says nothing.
func (p *Policy) Restrict(algorithms, signatures []string, minRSABits int) {
	p.ExcludedAlgorithms = missingFrom(algorithms, ssh.SupportedAlgorithms().HostKeys)
	p.ExcludedSignatures = missingFrom(signatures, signatureAlgorithms())
	if minRSABits > defaultRSABits {
		p.MinRSABits = minRSABits
	}
}

func missingFrom(allowed, all []string) (missing []string) {
	for _, name := range all {
		if len(allowed) > 0 && !slices.Contains(allowed, name) {
			missing = append(missing, name)
		}
	}
	return missing
}

// signatureAlgorithms are those that OpenSSH lets an authority use by default.
func signatureAlgorithms() []string {
	return []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
}

func (p Policy) allowsSignature(algorithm string) bool {
	return slices.Contains(signatureAlgorithms(), algorithm) && !slices.Contains(p.ExcludedSignatures, algorithm)
}

func (p Policy) isTooShort(key ssh.PublicKey) bool {
	if certificate, certified := key.(*ssh.Certificate); certified {
		key = certificate.Key
	}
	plain, isPlain := key.(ssh.CryptoPublicKey)
	if !isPlain {
		return false
	}
	public, isRSA := plain.CryptoPublicKey().(*rsa.PublicKey)
	return isRSA && public.N.BitLen() < max(p.MinRSABits, defaultRSABits)
}
