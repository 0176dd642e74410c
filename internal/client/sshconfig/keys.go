package sshconfig

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/model/sshtarget"
)

const agentVariable = "SSH_AUTH_SOCK"

// Keys returns what the configuration says about the keys to log in with. It fails for a path that ssh would refuse.
func (h Host) Keys() (sshtarget.Config, error) {
	if !h.usesPublicKeys() {
		return sshtarget.Config{IdentityFiles: []string{sshtarget.None}, Agent: sshtarget.None}, nil
	}

	identityFiles, err := h.expandPaths("identityfile")
	if err != nil {
		return sshtarget.Config{}, err
	}
	certificateFiles, err := h.expandPaths("certificatefile")
	return sshtarget.Config{
		IdentityFiles:      identityFiles,
		CertificateFiles:   certificateFiles,
		IdentitiesOnly:     h.options.first("identitiesonly") == "yes",
		Agent:              h.Agent(),
		ExcludedAlgorithms: h.excludedAlgorithms(),
		MinRSABits:         h.HostKeys.Policy.MinRSABits,
		LegacyAlgorithms:   h.LegacyAlgorithms(),
	}, err
}

func (h Host) usesPublicKeys() bool {
	methods := h.options.list("preferredauthentications")
	isLeftOut := len(methods) > 0 && !slices.Contains(methods, "publickey")
	return !isLeftOut && !slices.Contains([]string{"no", "false"}, h.options.first("pubkeyauthentication"))
}

func (h Host) expandPaths(option string) ([]string, error) {
	var paths []string
	for _, written := range h.options[option] {
		if strings.EqualFold(written, sshtarget.None) {
			paths = append(paths, sshtarget.None)
			continue
		}
		path, err := h.tokens.expandPath(written)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Agent returns the socket that IdentityAgent names, or sshtarget.None. It returns "" for the usual agent.
func (h Host) Agent() string {
	// ssh has expanded this option already, except for the form $VARIABLE.
	socket := cmp.Or(h.options["identityagent"]...)
	variable, isVariable := strings.CutPrefix(socket, "$")
	if socket == agentVariable || variable == agentVariable {
		return ""
	}
	if isVariable {
		socket = cmp.Or(os.Getenv(variable), sshtarget.None)
	}

	switch socket {
	case "", os.Getenv(agentVariable):
		return ""
	case sshtarget.None:
		return socket
	default:
		return h.tokens.expandIfPossible(socket)
	}
}

// excludedAlgorithms returns those of OpenSSH's usual algorithms that PubkeyAcceptedAlgorithms leaves out.
func (h Host) excludedAlgorithms() []string {
	// The option had the second name before OpenSSH 8.5.
	accepted := slices.Concat(h.options.list("pubkeyacceptedalgorithms"), h.options.list("pubkeyacceptedkeytypes"))
	if len(accepted) == 0 {
		return nil
	}
	usual := []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
		ssh.CertAlgoSKED25519v01, ssh.CertAlgoSKECDSA256v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
	return filter(usual, func(name string) bool { return !slices.Contains(accepted, name) })
}

// LegacyAlgorithms returns the outdated key exchanges, ciphers and host key algorithms that ssh would use.
func (h Host) LegacyAlgorithms() []string {
	legacy := ssh.InsecureAlgorithms()
	var enabled []string
	for _, option := range []string{"kexalgorithms", "ciphers", "hostkeyalgorithms"} {
		enabled = append(enabled, h.options.list(option)...)
	}
	isEnabled := func(name string) bool { return slices.Contains(enabled, name) }
	return filter(slices.Concat(legacy.KeyExchanges, legacy.Ciphers, legacy.HostKeys), isEnabled)
}

// filter returns nil if it keeps nothing, which is what an empty list becomes once it has been stored.
func filter(names []string, keep func(string) bool) []string {
	var kept []string
	for _, name := range names {
		if keep(name) {
			kept = append(kept, name)
		}
	}
	return kept
}
