package sshconn

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

const certificateSuffix = "-cert-v01@openssh.com"

// restrictAlgorithms applies PubkeyAcceptedAlgorithms and RequiredRSASize. It returns false if they rule the key out,
// or if signer is nil.
func restrictAlgorithms(signer ssh.Signer, config sshtarget.Config) (ssh.Signer, bool) {
	if signer == nil || (hostkey.Policy{MinRSABits: config.MinRSABits}).IsTooShort(signer.PublicKey()) {
		return nil, false
	}
	keyType := signer.PublicKey().Type()
	if !strings.HasPrefix(keyType, ssh.KeyAlgoRSA) {
		return signer, !slices.Contains(config.ExcludedAlgorithms, keyType)
	}

	// Only an RSA key has a choice of signatures. It is either plain or certified, and so is each algorithm's name.
	suffix := strings.TrimPrefix(keyType, ssh.KeyAlgoRSA)
	algorithms := slices.DeleteFunc([]string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}, func(name string) bool {
		return slices.Contains(config.ExcludedAlgorithms, name+suffix)
	})
	// The library takes SHA-1 for a plain key only if the host has nothing better. A certificate it would offer again
	// with SHA-1, which costs a try.
	allowsSHA1 := suffix != certificateSuffix && len(algorithms) > 0
	if allowsSHA1 {
		algorithms = append(algorithms, ssh.KeyAlgoRSA)
	}

	algorithmSigner, ok := signer.(ssh.AlgorithmSigner)
	if !ok {
		return signer, true
	}
	restricted, err := ssh.NewSignerWithAlgorithms(algorithmSigner, algorithms)
	return restricted, err == nil
}

// allowLegacyAlgorithms adds the outdated algorithms that the SSH configuration has switched on. They come last, so
// they are used only with a host that has no others.
func allowLegacyAlgorithms(config *ssh.ClientConfig, allowed []string) {
	withLegacy := func(usual, legacy []string) []string {
		isLeftOut := func(name string) bool { return !slices.Contains(allowed, name) || slices.Contains(usual, name) }
		return slices.Concat(usual, slices.DeleteFunc(legacy, isLeftOut))
	}

	config.SetDefaults()
	legacy := ssh.InsecureAlgorithms()
	config.KeyExchanges = withLegacy(config.KeyExchanges, legacy.KeyExchanges)
	config.Ciphers = withLegacy(config.Ciphers, legacy.Ciphers)
	config.HostKeyAlgorithms = withLegacy(config.HostKeyAlgorithms, legacy.HostKeys)
}
